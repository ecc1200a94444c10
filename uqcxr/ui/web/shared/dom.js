// What every component needs. Components have no sandbox, so text never passes through markup.

/** Make an element. Strings become text; null and false are left out; `on...` adds a listener. */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false || name.startsWith("aria-")) element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}

/** Replace an element's children, by the rules of `el`. */
export function fill(element, ...children) {
  const present = (child) => child !== null && child !== undefined && child !== false;
  element.replaceChildren(...children.flat(Infinity).filter(present));
}

const drawn = new WeakMap();

/** Draw a part only if its state has changed, since drawing takes a text selection or a click away. */
export function whenChanged(part, state, draw) {
  const text = JSON.stringify([state]);
  if (drawn.get(part) === text) return;
  drawn.set(part, text);
  draw();
}

/**
 * Turn a class into a component. Streamlit calls that for all new data; the instance stays.
 * It is made with its root, Streamlit's handle and a signal that ends it, and has `update(data)`.
 */
export function mounted(Component) {
  const instances = new WeakMap();
  return (streamlit) => {
    const parent = streamlit.parentElement;
    if (!instances.has(parent)) {
      const [root, ending] = [parent.appendChild(el("div", { class: "root" })), new AbortController()];
      instances.set(parent, { root, ending, instance: new Component(root, streamlit, ending.signal) });
    }
    const { root, ending, instance } = instances.get(parent);
    instance.update(streamlit.data);
    return () => {
      // Streamlit also cleans up after a call that newer data overtook, with the page still up.
      if (parent.isConnected || !instances.delete(parent)) return;
      ending.abort();
      root.remove();
    };
  };
}

/** A button that a click does not focus, so that Space and Enter keep their meaning on the page. */
export function button(attributes, ...children) {
  const onmousedown = (event) => event.preventDefault();
  return el("button", { type: "button", class: "button", onmousedown, ...attributes }, ...children);
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

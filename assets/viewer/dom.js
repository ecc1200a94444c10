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

/** Turn a class into a component. Streamlit calls that for all new data; the instance stays. */
export function mounted(Component) {
  const instances = new WeakMap();
  return (streamlit) => {
    const parent = streamlit.parentElement;
    if (!instances.has(parent)) {
      const root = parent.appendChild(el("div", { class: "root" }));
      instances.set(parent, { root, instance: new Component(root, streamlit) });
    }
    const { root, instance } = instances.get(parent);
    instance.update(streamlit.data);
    return () => {
      // Streamlit also cleans up after a call that newer data overtook, with the page still up.
      if (parent.isConnected || !instances.delete(parent)) return;
      instance.destroy();
      root.remove();
    };
  };
}

const TYPED_INTO = "textarea, select, [contenteditable], input:not([type=range], [type=checkbox])";

/** Offer the page's key presses to `handle`, which says if it took one. Returns how to stop. */
export function listenForKeys(handle) {
  const listener = (event) => {
    // Many layouts need AltGr or Option for [ and ], which arrives as Alt, or as Ctrl with Alt.
    const composed = event.altKey && "[]".includes(event.key);
    if (!composed && (event.ctrlKey || event.metaKey || event.altKey)) return;
    const [target] = event.composedPath();
    if (target.matches?.(TYPED_INTO)) return;
    if (event.key === " " && target.matches?.("button:focus-visible")) return;
    if (!handle(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  window.addEventListener("keydown", listener, true);
  return () => window.removeEventListener("keydown", listener, true);
}

/** A button that a click does not focus, so that Space and Enter keep their meaning on the page. */
export function button(attributes, ...children) {
  const onmousedown = (event) => event.preventDefault();
  return el("button", { type: "button", class: "button", onmousedown, ...attributes }, ...children);
}

export function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export function saveFile(name, base64) {
  const href = URL.createObjectURL(new Blob([fromBase64(base64)], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

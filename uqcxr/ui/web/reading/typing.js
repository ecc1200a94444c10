// The page's text fields. From the start of typing until Esc, no key is a shortcut, whatever happens to the focus.
import { el } from "../shared/dom.js";

export const joined = (...parts) => parts.filter(Boolean).join("\n");

export class Typing {
  /** The field that is being typed into. */
  field = null;

  constructor({ onStop, onSign }, signal) {
    this.onStop = onStop;
    this.onSign = onSign;
    addEventListener("pointerdown", (event) => event.composedPath()[0] === this.field || this.stop(), { signal });
  }

  newField(tag, label, attributes) {
    // Some browsers check spelling on a server.
    const usual = { dir: "auto", spellcheck: "false", autocomplete: "off", "aria-label": label };
    const field = el(tag, { ...usual, ...attributes });
    field.addEventListener("focus", () => (this.field = field), { capture: true });
    field.addEventListener("keydown", (event) => this.#handleOwnKey(event));
    return field;
  }

  /** A window that is not active sends no focus event. */
  start(field) {
    this.field = field;
    field.focus();
  }

  stop() {
    const { field } = this;
    if (!field) return;
    this.field = null;
    field.blur();
    this.onStop();
  }

  /** If something took the focus in mid-sentence, take it back for this key. Returns whether it did. */
  reclaims(key) {
    const { field } = this;
    if (key === "escape") this.stop();
    else field?.focus();
    return Boolean(field);
  }

  #handleOwnKey(event) {
    event.stopPropagation();
    const signs = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (event.key === "Tab") this.field = null;
    if (event.isComposing || !(signs || event.key === "Escape")) return;
    event.preventDefault();
    this.stop();
    if (signs) this.onSign();
  }
}

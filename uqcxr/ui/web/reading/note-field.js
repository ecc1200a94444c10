// The field for a note. From N until Esc, no key is a shortcut, whatever happens to the focus.
import { el } from "../shared/dom.js";

export const joined = (...parts) => parts.filter(Boolean).join("\n");

export class NoteField {
  #isTyping = false;
  /** While identities are hidden: the note as it was before this spell of typing. */
  #hiddenPart = "";
  #isHidden = false;

  constructor(longest, { onWrite, onSign }, signal) {
    this.longest = longest;
    this.onSign = onSign;
    this.element = el("textarea", {
      rows: 1,
      dir: "auto",
      // Some browsers check spelling on a server.
      spellcheck: "false",
      "aria-label": "Note",
      onfocus: () => (this.#isTyping = true),
      oninput: () => onWrite(this.#note),
      onkeydown: (event) => this.#handleOwnKey(event),
    });
    addEventListener("pointerdown", (event) => event.composedPath()[0] === this.element || this.stop(), { signal });
  }

  show(note, isHidden) {
    const isBeingTyped = this.#isTyping && this.#isHidden && note === this.#note;
    this.#isHidden = isHidden;
    if (!isHidden || !isBeingTyped) {
      this.#hiddenPart = isHidden ? note : "";
      const visible = isHidden ? "" : note;
      if (this.element.value !== visible) this.element.value = visible;
    }
    this.element.maxLength = Math.max(this.longest - (this.#hiddenPart ? this.#hiddenPart.length + 1 : 0), 0);
    this.element.placeholder = this.#hiddenPart ? "Your note is hidden. N adds to it" : "Note (N)";
  }

  stop() {
    if (!this.#isTyping) return;
    this.#isTyping = false;
    this.element.blur();
    this.show(this.#note, this.#isHidden);
  }

  /** If something took the focus in mid-sentence, take it back for this key. Returns whether it did. */
  reclaims(key) {
    const wasTyping = this.#isTyping;
    if (key === "escape") this.stop();
    else if (wasTyping) this.element.focus();
    return wasTyping;
  }

  get #note() {
    return joined(this.#hiddenPart, this.element.value);
  }

  #handleOwnKey(event) {
    event.stopPropagation();
    const signs = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (event.key === "Tab") this.#isTyping = false;
    if (event.isComposing || !(signs || event.key === "Escape")) return;
    event.preventDefault();
    this.stop();
    if (signs) this.onSign();
  }
}

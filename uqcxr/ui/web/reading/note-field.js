// The field for a note.
import { joined } from "./typing.js";

export class NoteField {
  /** While identities are hidden: the note as it was before this spell of typing. */
  #hiddenPart = "";
  #isHidden = false;

  constructor(typing, longest, onWrite) {
    this.typing = typing;
    this.longest = longest;
    this.element = typing.newField("textarea", "Note", { class: "note", rows: 1, oninput: () => onWrite(this.#note) });
  }

  show(note, isHidden) {
    const isBeingTyped = this.typing.field === this.element && this.#isHidden && note === this.#note;
    this.#isHidden = isHidden;
    if (!isHidden || !isBeingTyped) {
      this.#hiddenPart = isHidden ? note : "";
      const visible = isHidden ? "" : note;
      if (this.element.value !== visible) this.element.value = visible;
    }
    this.element.maxLength = Math.max(this.longest - (this.#hiddenPart ? this.#hiddenPart.length + 1 : 0), 0);
    this.element.placeholder = this.#hiddenPart ? "Your note is hidden. N adds to it" : "Note (N)";
  }

  get #note() {
    return joined(this.#hiddenPart, this.element.value);
  }
}

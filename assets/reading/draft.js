// A read that is not signed yet. The browser's storage has it after every key.
import { recall, remember } from "./preferences.js";

export class Draft {
  /** `start` is what the reader has already recorded of this case, if anything. */
  constructor(owner, stamp, start) {
    this.key = `draft.${owner}.${stamp}`;
    this.past = [];
    this.start = { marks: start?.marks ?? {}, note: start?.note ?? "" };
    Object.assign(this, recall(localStorage, this.key, this.start));
  }

  get isEmpty() {
    return !Object.keys(this.marks).length && !this.note.trim();
  }

  get isChanged() {
    const flat = ({ marks, note }) => JSON.stringify([Object.entries(marks).sort(), note]);
    return flat(this) !== flat(this.start);
  }

  /** Set some findings' marks. Null takes a mark away. */
  mark(changes) {
    this.past.push(this.marks);
    const marks = Object.entries({ ...this.marks, ...changes }).filter(([, mark]) => mark);
    this.set({ marks: Object.fromEntries(marks) });
  }

  undoMark() {
    this.set({ marks: this.past.pop() });
  }

  set(changes) {
    Object.assign(this, changes);
    remember(localStorage, this.key, { marks: this.marks, note: this.note });
  }

  discard() {
    this.past = [];
    remember(localStorage, this.key, null);
  }
}

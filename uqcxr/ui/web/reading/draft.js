// A read that is not signed yet. The browser's storage has it after every key.
import { recall, remember } from "../shared/preferences.js";

export class Draft {
  /** `start` is what the reader has already recorded of this case, if anything. */
  constructor(owner, stamp, start) {
    this.key = `draft.${owner}.${stamp}`;
    this.start = { marks: start?.marks ?? {}, note: start?.note ?? "" };
    const stored = recall(localStorage, this.key, null);
    this.isStored = Boolean(stored);
    this.marks = (stored ?? this.start).marks;
    this.note = (stored ?? this.start).note;
    /** The marks before each change, for Z. */
    this.past = stored?.past ?? [];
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
    const marks = Object.entries({ ...this.marks, ...changes }).filter(([, mark]) => mark);
    this.set({ marks: Object.fromEntries(marks), past: [...this.past, this.marks] });
  }

  undoMark() {
    this.set({ marks: this.past.at(-1), past: this.past.slice(0, -1) });
  }

  set(changes) {
    Object.assign(this, changes);
    remember(localStorage, this.key, { marks: this.marks, note: this.note, past: this.past });
  }

  discard() {
    remember(localStorage, this.key, null);
  }
}

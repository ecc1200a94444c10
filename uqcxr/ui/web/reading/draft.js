// A read that is not signed yet. The browser's storage has it after every key.
import { recall, remember } from "../shared/preferences.js";
import { asSent, canonical, claims, EMPTY_READ } from "./read.js";

const MOST_UNDONE = 50;

const contentOf = ({ marks = {}, observations = {}, note = "", report = null }) => ({
  read: { ...EMPTY_READ, ...observations, marks },
  note,
  report,
});

export class Draft {
  read;
  note;
  /** Null until the reader edits the text that is drafted for them. */
  report;

  /** `start` is what the reader has already recorded of this case, if anything. */
  constructor(owner, stamp, start) {
    this.key = `draft.${owner}.${stamp}`;
    this.start = contentOf(start ?? {});
    const stored = recall(localStorage, this.key, null);
    this.isStored = Boolean(stored);
    Object.assign(this, stored ? contentOf(stored) : this.start);
    /** The read before each change, for Z. */
    this.earlier = stored?.earlier ?? [];
    /** The claims that stood when the reader last had the report in hand. */
    this.reportedOn = stored?.reportedOn ?? claims(this.read);
    /** Whether the report holds only what was typed before its drafted text arrived. */
    this.awaitsText = stored?.awaitsText ?? false;
  }

  /** As an action carries it. */
  get content() {
    return { ...asSent(this.read), note: this.note, report: this.report };
  }

  get isEmpty() {
    const written = [this.note, this.report?.findings, this.report?.impression].join("");
    return !Object.keys(this.read.marks).length && !written.trim();
  }

  get isChanged() {
    return canonical({ read: this.read, note: this.note, report: this.report }) !== canonical(this.start);
  }

  get isReportBehind() {
    return Boolean(this.report) && this.reportedOn !== claims(this.read);
  }

  /** `edit(read)` returns the new read. */
  change(edit) {
    const read = edit(this.read);
    if (canonical(read) === canonical(this.read)) return;
    this.set({ read, earlier: [...this.earlier, this.read].slice(-MOST_UNDONE) });
  }

  undo() {
    this.set({ read: this.earlier.at(-1), earlier: this.earlier.slice(0, -1) });
  }

  /** With null, the text is drafted again. */
  setReport(report, awaitsText = false) {
    this.set({ report, awaitsText, reportedOn: claims(this.read) });
  }

  restore(verdict) {
    Object.assign(this, contentOf(verdict));
    this.setReport(this.report);
  }

  set(changes) {
    const { earlier, reportedOn, awaitsText } = Object.assign(this, changes);
    remember(localStorage, this.key, { ...this.content, earlier, reportedOn, awaitsText });
  }

  discard() {
    remember(localStorage, this.key, null);
  }
}

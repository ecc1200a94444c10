// What a reader does to a read before signing it. Keys that come while a case loads wait for it.
import { FOLD } from "./cursor.js";
import { boxed, isSeen, judged, marked, nextOutline, sided } from "./read.js";
import { joined } from "./typing.js";

const NO_SUBJECT = "Choose a finding first.";

export class Marking {
  early = { keys: [], note: "" };

  constructor(page) {
    this.page = page;
    this.open = page.open;
  }

  /** `act(cursor, draft)` may return why it did nothing. */
  whenLoaded(act) {
    const { page, open } = this;
    if (open.isLoading) this.early.keys.push(act);
    const objection = !open.isLoading && open.shown && act(open.cursor, open.draft);
    page.say(objection || "", true);
  }

  #edit(act) {
    if (this.page.client.signer) this.whenLoaded(act);
    else this.page.askReader();
  }

  applyEarly() {
    const [{ keys, note }, { open }] = [this.early, this];
    this.forgetEarly();
    if (!open.shown) return;
    for (const act of keys) act(open.cursor, open.draft);
    if (note) open.draft.set({ note: joined(open.draft.note, note) });
  }

  forgetEarly() {
    this.early = { keys: [], note: "" };
  }

  change(edit) {
    this.#edit((_, draft) => draft.change(edit));
  }

  /** On the fold's line no finding is shown, so a mark only unfolds it. */
  markChosen(mark) {
    this.#edit((cursor, draft) => {
      if (cursor.chosen === FOLD) return mark ? cursor.toggleFold() : "";
      draft.change((read) => marked(read, { [cursor.chosen]: mark }));
      if (mark) cursor.advance(isSeen(mark));
    });
  }

  markRest() {
    const unmarked = ({ marks }) => this.open.shown.findings.filter(({ name }) => !marks[name]);
    this.change((read) => marked(read, Object.fromEntries(unmarked(read).map(({ name }) => [name, "absent"]))));
  }

  setSide(side) {
    this.#edit(({ subject }, draft) => {
      const finding = this.open.shown.findings.find(({ name }) => name === subject);
      if (!finding?.hasSides) return finding ? `${finding.label} has no side.` : NO_SUBJECT;
      draft.change((read) => sided(read, subject, side));
    });
  }

  judgeNextOutline(accepted) {
    this.#edit(({ subject }, draft) => {
      const scored = this.open.scored(subject);
      const region = scored ? nextOutline(draft.read, scored) : -1;
      if (region < 0) return "This finding has no outline left to judge.";
      if (!this.page.layout.films.heat.isOn) return "The outlines are hidden. H shows them.";
      draft.change((read) => judged(read, scored, region, accepted));
    });
  }

  addBox(box) {
    this.#edit(({ subject }, draft) => (subject ? draft.change((read) => boxed(read, subject, box)) : NO_SUBJECT));
  }

  /** A new length belongs to the subject, if there is one. */
  setLengths(lengths) {
    this.#edit(({ subject }, draft) =>
      draft.change((read) => ({
        ...read,
        lengths: lengths.map((length) => ({ finding: subject || null, ...length })),
      })),
    );
  }

  /** Put the ratio on screen into the report, or take the report's out. */
  toggleRatio() {
    const { isOn, ratio } = this.page.layout.films.chest;
    this.#edit((_, draft) => {
      if (!draft.read.ratio && !(isOn && ratio)) return "There is no ratio on screen. C shows its lines.";
      draft.change((read) => ({ ...read, ratio: read.ratio ? null : ratio }));
    });
  }

  /** Choose the best match. */
  find(text) {
    this.whenLoaded((cursor) => {
      cursor.search = text.trim();
      const [first] = cursor.search ? cursor.below : [];
      if (first) cursor.choose(first);
      cursor.search = "";
      return first || !text.trim() ? "" : "No finding has that name.";
    });
  }

  writeNote(note) {
    if (this.open.shown) this.open.draft.set({ note });
    else this.early.note = note;
    this.page.draw();
  }
}

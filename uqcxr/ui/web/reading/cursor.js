// Which of a case's findings are in view, and which of them the keys act on.
import { clamp } from "../shared/dom.js";

/** Stands for the line into which the other findings are folded. No finding has this name. */
export const FOLD = "";

const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

export class Cursor {
  isUnfolded = false;
  search = "";
  /** Folded findings that stay in view, once marked or sought. */
  #pinned = new Set();

  /** `findings` are `{ name, label }`, and `open` names those that come first and are never folded. */
  constructor(findings, open) {
    this.labels = new Map(findings.map(({ name, label }) => [name, label]));
    this.open = open;
    this.others = [...this.labels.keys()].filter((name) => !open.includes(name));
    /** P, A and U act on `chosen`. Sides, outlines and drawings go to `subject`, which stays on what was just found. */
    this.chosen = open[0] ?? FOLD;
    this.subject = this.chosen;
  }

  /** The findings above the fold's line. */
  get above() {
    const pinned = this.isUnfolded ? [] : this.others.filter((name) => this.#pinned.has(name));
    return this.search ? [] : [...this.open, ...pinned];
  }

  get below() {
    if (!this.search) return this.isUnfolded ? this.others : [];
    const place = (name) => searchable(this.labels.get(name)).indexOf(searchable(this.search.trim()));
    return [...this.labels.keys()].filter((name) => place(name) >= 0).sort((a, b) => place(a) - place(b));
  }

  get folded() {
    return this.isUnfolded ? [] : this.others.filter((name) => !this.#pinned.has(name));
  }

  pin(names) {
    for (const name of names) this.#pinned.add(name);
    if (this.chosen === FOLD && !this.folded.length) this.chosen = this.above.at(-1) ?? this.below[0] ?? FOLD;
  }

  choose(name) {
    if (this.search) this.pin([name]);
    Object.assign(this, { chosen: name, subject: name, search: "" });
  }

  step(by) {
    this.search = "";
    if (this.chosen === FOLD && by > 0) return this.toggleFold();
    const rows = [...this.above, ...(this.folded.length ? [FOLD] : this.below)];
    this.choose(rows[clamp(rows.indexOf(this.chosen) + by, 0, rows.length - 1)]);
  }

  /** Go on from a finding that has just been marked. */
  advance(isFound) {
    const { chosen } = this;
    this.step(1);
    if (isFound) this.subject = chosen;
  }

  toggleFold() {
    const [first = this.others[0]] = this.folded;
    Object.assign(this, { isUnfolded: !this.isUnfolded, search: "" });
    if (this.isUnfolded) this.choose(first);
    else if (!this.above.includes(this.chosen)) this.choose(FOLD);
    else if (!this.above.includes(this.subject)) this.subject = this.chosen;
  }
}

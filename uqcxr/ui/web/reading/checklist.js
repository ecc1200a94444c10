// A case's findings: those that are open, the line into which the rest fold, and the ratio.
import { kbd } from "../shared/controls.js";
import { button, el, fill, whenChanged } from "../shared/dom.js";
import { FOLD } from "./cursor.js";
import { findingRow } from "./finding-row.js";

export class Checklist {
  lists = [0, 1].map(() => el("div", { role: "list", "aria-label": "Findings" }));
  ratio = el("div", { class: "ratio" });
  /** The case and the finding that were last drawn as chosen. */
  place = [];

  constructor(page, typing) {
    this.page = page;
    const { marking } = page;
    const onkeydown = (event) => {
      if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      const text = event.key === "Enter" ? this.search.value : "";
      this.search.value = "";
      typing.stop();
      marking.find(text);
    };
    const oninput = () => {
      page.open.cursor.search = this.search.value;
      page.draw();
    };
    this.search = typing.newField("input", "Find a finding", { placeholder: "Find (F)", oninput, onkeydown });
    this.typing = typing;
    this.toggle = button({ class: "toggle", onclick: () => marking.whenLoaded((cursor) => cursor.toggleFold()) });
    this.fold = el("div", { class: "fold" }, this.toggle, this.search);
    this.element = el("div", { class: "checklist" }, this.lists[0], this.fold, this.lists[1], this.ratio);
  }

  show(hasDetails) {
    const { shown, model, draft, cursor } = this.page.open;
    const { above, below, folded, chosen, subject } = cursor;
    if (this.typing.field !== this.search) this.search.value = cursor.search;
    const state = [shown?.stamp, shown?.findings, Boolean(model), draft?.read, hasDetails];
    whenChanged(this.element, [state, above, below, chosen, subject], () => {
      const row = (name) => findingRow(name, this.page, hasDetails);
      fill(this.lists[0], above.map(row));
      fill(this.lists[1], below.map(row));
      this.#showFold(cursor, folded.filter((name) => draft.read.marks[name] === "absent").length);
      // On a phone the whole page scrolls, and a new case must open on its film.
      const place = [shown?.stamp, chosen];
      if (place[0] === this.place[0] && chosen !== this.place[1]) {
        this.element.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
      }
      this.place = place;
    });
    this.#showRatio(draft?.read.ratio);
  }

  #showFold({ above, others, folded, chosen, isUnfolded }, absent) {
    const count = (isUnfolded ? others : folded).length;
    const words = `${count} ${above.length ? "other " : ""}finding${count === 1 ? "" : "s"}`;
    const marks = absent > 0 && `${absent === count ? "all" : absent} absent`;
    fill(this.toggle, words, marks && el("b", {}, marks));
    Object.assign(this.toggle, { hidden: !count, ariaExpanded: String(isUnfolded) });
    this.fold.ariaCurrent = String(chosen === FOLD && count > 0);
  }

  #showRatio(kept) {
    const { isOn, ratio } = this.page.layout.films.chest;
    const words = kept ? "Take the ratio out of the report" : isOn && ratio && "Add the ratio to the report";
    whenChanged(this.ratio, words, () => {
      fill(this.ratio, words && button({ onclick: () => this.page.marking.toggleRatio() }, words, kbd("V")));
    });
  }
}

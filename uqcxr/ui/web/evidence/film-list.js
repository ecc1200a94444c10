// The Errors page's list. The mark moves at once; the film follows when the server answers.
import { clamp, el, fill, mounted } from "../shared/dom.js";
import { listenForKeys } from "../shared/keys.js";

const STEPS = { j: 1, k: -1 };

class FilmList {
  constructor(root, streamlit, signal) {
    this.streamlit = streamlit;
    const attributes = { class: "film-list", role: "listbox", tabindex: 0, "aria-label": "Films" };
    this.list = el("ol", attributes);
    root.append(this.list);
    listenForKeys(root, (key) => this.step(STEPS[key]), signal);
  }

  update({ id, films, opened }) {
    if (id !== this.id) {
      this.id = id;
      this.awaited = null;
      this.rows = films.map(([row]) => row);
      fill(this.list, films.map(this.item, this));
    }
    // An answer to an earlier key press must not pull the mark back.
    if (this.awaited === opened) this.awaited = null;
    if (this.awaited === null) this.mark(opened);
  }

  item([row, finding, outcome, words, chance, details, atHand]) {
    return el(
      "li",
      { role: "option", class: atHand ? null : "away", onclick: () => this.open(row) },
      el("b", {}, finding),
      el("span", { class: `outcome ${outcome}` }, words),
      el("span", { class: "chance" }, chance),
      el("small", { title: details }, details),
    );
  }

  step(by) {
    if (!by) return false;
    this.open(this.rows[clamp(this.rows.indexOf(this.marked) + by, 0, this.rows.length - 1)]);
    return true;
  }

  open(row) {
    if (row === this.marked) return;
    this.awaited = row;
    this.mark(row);
    this.streamlit.setTriggerValue("opened", { row });
  }

  mark(row) {
    this.marked = row;
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    const item = this.list.children[this.rows.indexOf(row)];
    item.setAttribute("aria-selected", "true");
    item.scrollIntoView({ block: "nearest" });
  }
}

export default mounted(FilmList);

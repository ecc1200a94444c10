// The worklist page.
import { button, clamp, el, fill, listenForKeys, mounted } from "../viewer/dom.js";
import { kbd, menu, switches } from "./controls.js";
import { Line } from "./line.js";
import { clearFilters, isFiltered, preferences } from "./preferences.js";
import { caseRow, HEADINGS, intakeLine } from "./rows.js";

const STATES = { waiting: "To read", signed: "Signed", unflagged: "Not flagged", all: "All" };
const NOTHING = {
  waiting: "Nothing is waiting to be read.",
  signed: "No case is signed yet.",
  unflagged: "There is no unsigned film without a flag.",
};

class Board {
  constructor(root, streamlit) {
    Object.assign(this, { root, streamlit, page: 0, cursor: null, view: null, notice: null });
    this.stopKeys = listenForKeys((event) => this.handleKey(event));
  }

  update(data) {
    if (!this.line) {
      this.line = new Line(this.streamlit, data.scope, this);
      this.build(data);
      this.line.ask();
    }
    this.line.receive(data.answer);
  }

  destroy() {
    this.stopKeys();
    this.line.close();
  }

  get idleMs() {
    return this.view?.intakes.some((batch) => batch.running) ? 400 : 5000;
  }

  question() {
    return { page: this.page };
  }

  answered(answer) {
    this.notice = Object.values(answer.refused).map((why) => `A verdict was not saved. ${why}`)[0] ?? this.notice;
    if (answer.isUsable) {
      this.view = answer;
      this.isOutdated = this.line.asksAgain;
      this.render();
    }
    this.troubled();
    if (this.opensWhenCurrent && !this.isOutdated) this.openCursor();
  }

  troubled() {
    const trouble = this.line.trouble ?? this.notice;
    this.banner.hidden = !trouble;
    this.banner.textContent = trouble;
  }

  build({ findings, reasons }) {
    const choice = (name, any, options) => {
      const onchange = ({ target }) => (this.filter({ [name]: target.value }), target.blur());
      const all = Object.entries({ "": any, ...options });
      return el("select", { "aria-label": any, onchange }, all.map(([value, text]) => el("option", { value }, text)));
    };
    this.finding = choice("finding", "Any finding", findings);
    this.reason = choice("reason", "Any reason", reasons);
    this.search = el("input", {
      type: "search",
      maxlength: 200,
      autocomplete: "off",
      spellcheck: "false",
      "aria-label": "Search",
      placeholder: "Name, ID, accession or #case",
      oninput: ({ target }) => this.filter({ search: target.value }),
      onkeydown: (event) => this.handleSearchKey(event),
    });
    this.tabs = el("div", { class: "tabs", role: "tablist" });
    this.banner = el("div", { class: "banner", role: "alert", hidden: true });
    this.intakes = el("div", { class: "intakes", role: "status" });
    this.list = el("div", { class: "list" });
    this.foot = el("div", { class: "foot muted" });
    const exports = menu("Export", () => [
      ["Results and verdicts (CSV)", () => this.command({ do: "csv" })],
      ["Every read, signature and undo (CSV)", () => this.command({ do: "history" })],
    ]);
    const onSwitch = () => (fill(this.list), (this.drawn = null), this.filter({ search: "" }));
    this.root.classList.add("board");
    fill(
      this.root,
      el("div", { class: "bar" }, this.tabs, this.search, this.finding, this.reason, el("span", { class: "gap" }), switches(onSwitch), exports),
      this.banner,
      this.intakes,
      this.list,
      this.foot,
    );
    this.showFilters();
  }

  filter(change) {
    preferences.filters = { ...preferences.filters, ...change };
    this.turnTo(0);
    this.showFilters();
  }

  turnTo(page) {
    Object.assign(this, { page, cursor: null, isOutdated: true });
    this.list.scrollTop = 0;
    this.line.ask();
  }

  showFilters() {
    const { filters, readFirst } = preferences;
    for (const name of ["finding", "reason"]) {
      Object.assign(this[name], { value: readFirst ? "" : filters[name], disabled: readFirst });
    }
    if (this.search.value !== filters.search) this.search.value = filters.search;
    const tab = ([state, label]) =>
      button(
        { class: "tab", role: "tab", "aria-selected": state === filters.state, onclick: () => this.filter({ state }) },
        label,
        el("span", { class: "count" }, this.view?.counts[state].toLocaleString()),
      );
    fill(this.tabs, Object.entries(STATES).map(tab));
  }

  render() {
    const { rows, counts, start, pageSize, intakes, isEmpty } = this.view;
    fill(this.intakes, intakes.map(intakeLine));
    // Drawing the same again would take the reader's text selection or click away.
    const drawn = JSON.stringify([rows, counts, start, isEmpty, this.idleMs, preferences.filters, new Date().getMinutes()]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    this.page = start / pageSize;
    this.showFilters();
    const body = rows.map((row) => caseRow(row, () => this.open(row.id)));
    const head = el("tr", {}, HEADINGS.map((text) => el("th", { scope: "col" }, text)));
    fill(this.list, rows.length ? el("table", {}, el("thead", {}, head), el("tbody", {}, body)) : this.nothing());
    this.point(0, false);
    const total = counts[preferences.filters.state];
    const turn = (label, step, disabled) => button({ class: "button quiet", disabled, onclick: () => this.turn(step) }, label);
    this.foot.hidden = !rows.length;
    fill(
      this.foot,
      el("span", {}, kbd("↑"), kbd("↓"), " choose ", kbd("Enter"), " read ", kbd("/"), " search"),
      el("span", { class: "gap" }, preferences.readFirst && "Read first: in order of arrival, without the model's reasons"),
      `${(start + 1).toLocaleString()} to ${(start + rows.length).toLocaleString()} of ${total.toLocaleString()}`,
      total > pageSize && [turn("← Previous", -1, start === 0), turn("Next →", 1, start + pageSize >= total)],
      button({ class: "button primary", onclick: () => this.openCursor() }, "Start reading"),
    );
  }

  nothing() {
    const { isEmpty, toFetch, counts, intakes } = this.view;
    const act = (label, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, label);
    const notice = (title, words, ...actions) =>
      el("div", { class: "nothing" }, el("h2", {}, title), el("p", { class: "muted" }, words), el("div", { class: "actions" }, actions));
    if (intakes.some((batch) => batch.running)) return notice("Adding films…");
    if (isEmpty) {
      return notice(
        "The worklist is empty",
        ["Drop films above, or run ", el("code", {}, "uqcxr ingest FOLDER"), ". Flagged ones come first."],
        act("Load the examples", () => this.command({ do: "examples" }), "primary"),
        toFetch > 0 && act(`Download ${toFetch} NIH films and load them too`, () => this.command({ do: "fetch" })),
      );
    }
    const { state } = preferences.filters;
    const elsewhere = ["unflagged", "signed"].filter((other) => other !== state && counts[other]);
    return notice(
      isFiltered() ? "No case here matches." : NOTHING[state],
      null,
      elsewhere.map((other) => act(`${STATES[other]}: ${counts[other].toLocaleString()}`, () => this.filter({ state: other }))),
      isFiltered() && act("Clear the filters", () => (clearFilters(), this.filter({}))),
    );
  }

  /** Move the cursor, which follows its case when the list changes under it. */
  point(step, scrolls = true) {
    const { rows } = this.view;
    const index = clamp(Math.max(rows.findIndex((row) => row.id === this.cursor), 0) + step, 0, rows.length - 1);
    if (step) this.cursor = rows[index]?.id;
    this.pointed = rows[index]?.id;
    this.list.querySelectorAll("tbody tr").forEach((row, place) => {
      row.setAttribute("aria-current", place === index);
      if (place === index && scrolls) row.scrollIntoView({ block: "nearest" });
    });
  }

  turn(step) {
    const { start, pageSize, counts } = this.view;
    const next = start + step * pageSize;
    if (next >= 0 && next < counts[preferences.filters.state]) this.turnTo(next / pageSize);
  }

  /** After a search is typed, Enter waits for its results. */
  openCursor() {
    this.opensWhenCurrent = this.isOutdated || !this.view;
    if (!this.opensWhenCurrent && this.pointed) this.open(this.pointed);
  }

  open(id) {
    this.command({ do: "open", case: id });
  }

  async command(command) {
    this.root.setAttribute("aria-busy", true);
    this.notice = await this.line.command(command);
    this.root.removeAttribute("aria-busy");
    this.troubled();
  }

  handleSearchKey(event) {
    event.stopPropagation();
    if (event.isComposing || !["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    this.search.blur();
    if (event.key === "Enter") this.openCursor();
  }

  handleKey(event) {
    if (event.key === "/") return this.search.focus(), true;
    if (event.key === "Enter") {
      if (event.composedPath()[0].matches?.(":is(button, a):focus-visible")) return false;
      return event.repeat || (this.openCursor(), true);
    }
    const [move, turn] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
    if (!this.view || !(move || turn)) return false;
    if (move) this.point(move);
    else this.turn(turn);
    return true;
  }
}

export default mounted(Board);

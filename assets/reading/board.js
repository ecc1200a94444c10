// The worklist page.
import { button, clamp, el, fill, listenForKeys, mounted } from "../viewer/dom.js";
import { acceptDropsAnywhere } from "../viewer/drops.js";
import { Uploads } from "../viewer/uploads.js";
import { kbd, menu, notice, plainKey, switches } from "./controls.js";
import { Line } from "./line.js";
import { clearFilters, isFiltered, preferences } from "./preferences.js";
import { caseRow, HEADINGS, intakeLine } from "./rows.js";
import { noteSeen } from "./seen.js";

const STATES = { waiting: "To read", signed: "Signed", unflagged: "Not flagged", all: "All" };
const NOTHING = {
  waiting: "Nothing is waiting to be read.",
  signed: "No case is signed yet.",
  unflagged: "There is no unsigned film without a flag.",
};

// A module outlives its component, so a batch goes on while its first cases are read.
const uploads = new Uploads();

class Board {
  constructor(root, streamlit) {
    Object.assign(this, { root, streamlit, page: 0, cursor: null, view: null, fault: null });
    this.stops = [listenForKeys((event) => this.handleKey(event)), acceptDropsAnywhere(root, (files) => uploads.add(files))];
  }

  update(data) {
    if (!this.line) {
      this.user = data.user;
      noteSeen(this.signer, data.seen);
      this.line = new Line(this.streamlit, data.scope, this);
      this.build(data);
      this.line.ask();
      uploads.onChange = () => (this.showIntake(), this.line.ask());
    }
    this.line.receive(data);
    uploads.inbox = data.inbox;
  }

  destroy() {
    for (const stop of this.stops) stop();
    uploads.onChange = null;
    this.sight?.disconnect();
    this.line.close();
  }

  get signer() {
    return this.user || preferences.reader;
  }

  get isAdding() {
    return this.view?.intake.running || uploads.left > 0;
  }

  get idleMs() {
    return this.isAdding ? 500 : 5000;
  }

  question() {
    return { page: this.page };
  }

  answered(answer) {
    if (answer.isUsable) {
      this.view = answer;
      this.isOutdated = this.line.asksAgain;
      this.render();
    }
    this.troubled();
    if (this.opensWhenCurrent && !this.isOutdated) this.openCursor();
  }

  troubled() {
    const trouble = this.line.trouble ?? this.fault;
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
    this.intake = el("div", { class: "intake", role: "status" });
    this.list = el("div", { class: "list" });
    this.foot = el("div", { class: "foot muted" });
    const exports = menu("Export", () => [
      ["Results and verdicts (CSV)", () => this.command({ do: "csv" })],
      ["Every read, signature and undo (CSV)", () => this.command({ do: "history" })],
    ]);
    const picker = uploads.picker();
    const add = button({ title: "DICOM, pictures or ZIPs. Folders can be dropped on the page", onclick: () => picker.click() }, "Add films");
    const onSwitch = () => (fill(this.list), fill(this.intake), (this.drawn = null), this.filter({ search: "" }));
    this.root.classList.add("board");
    fill(
      this.root,
      el("div", { class: "head" }, this.tabs, this.search, this.finding, this.reason, el("span", { class: "gap" }), switches(this.line.closing.signal, onSwitch), exports, add, picker),
      this.banner,
      this.intake,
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

  showIntake() {
    const dismiss = () => ((uploads.failure = null), this.command({ do: "dismiss" }));
    fill(this.intake, this.view && intakeLine(this.view.intake, uploads, dismiss));
  }

  render() {
    const { rows, counts, start, pageSize, isEmpty } = this.view;
    this.showIntake();
    // Drawing the same again would take the reader's text selection or click away.
    const drawn = JSON.stringify([rows, counts, start, isEmpty, this.idleMs, preferences.filters, new Date().getMinutes()]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    this.page = start / pageSize;
    this.showFilters();
    const body = rows.map((row) => caseRow(row, () => this.open(row.id)));
    const head = el("tr", {}, HEADINGS.map((text) => el("th", { scope: "col" }, text)));
    fill(this.list, rows.length ? el("table", {}, el("thead", {}, head), el("tbody", {}, body)) : this.nothing());
    this.noteWhatIsSeen(body, rows);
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

  /** A row gives the model's reasons away once it is scrolled into view. */
  noteWhatIsSeen(lines, rows) {
    this.sight?.disconnect();
    this.sight = new IntersectionObserver((changes) => {
      const inView = changes.filter((it) => it.isIntersecting).map((it) => rows[lines.indexOf(it.target)]);
      noteSeen(this.signer, inView.filter((row) => !row.blind).map((row) => row.film));
    });
    for (const line of lines) this.sight.observe(line);
  }

  nothing() {
    const { isEmpty, toFetch, counts } = this.view;
    const act = (label, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, label);
    if (this.isAdding) return notice("Adding films…");
    if (isEmpty) {
      return notice(
        "The worklist is empty",
        ["Drop films anywhere on this page, or run ", el("code", {}, "uqcxr ingest FOLDER"), ". Flagged ones come first."],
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
    this.fault = await this.line.command(command);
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
    if (plainKey(event) === "enter") return event.repeat || (this.openCursor(), true);
    const [move, turn] = [{ ArrowUp: -1, ArrowDown: 1 }[event.key], { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
    if (!this.view || !(move || turn)) return false;
    if (move) this.point(move);
    else this.turn(turn);
    return true;
  }
}

export default mounted(Board);

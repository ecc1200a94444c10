// The Worklist page.
import { reasonOf, saveFile } from "../shared/client.js";
import { kbd, menu, notice, switches } from "../shared/controls.js";
import { button, clamp, el, fill, mounted, whenChanged } from "../shared/dom.js";
import { acceptDrops, filePicker } from "../shared/drops.js";
import { listenForKeys } from "../shared/keys.js";
import { isFiltered, onPreferences, preferences, setFilters } from "../shared/preferences.js";
import { noteSeenInView } from "../shared/seen.js";
import { WorklistClient } from "../shared/worklist-client.js";
import { Intake } from "./intake.js";
import { caseRow, HEADINGS } from "./rows.js";

const STATES = { waiting: "To read", open: "Open", signed: "Signed", unflagged: "Not flagged", all: "All" };
const NOTHING = {
  waiting: "Nothing is waiting to be read.",
  open: "No critical finding is waiting to be passed on.",
  signed: "No case is signed yet.",
  unflagged: "There is no unsigned film without a flag.",
};

// A module outlives its component, so a batch goes on while another page is shown.
const intake = new Intake();

class WorklistPage {
  page = 0;
  /** The server's last answer, or null if the preferences have changed since. */
  listing = null;
  /** Whether the filters or the page have changed since that answer. */
  isOutdated = true;
  fault = "";
  tabs = el("div", { class: "tabs", role: "tablist" });
  intake = el("div", { class: "intake", role: "status" });
  list = el("div", { class: "list" });
  paging = el("div", { class: "paging muted" });

  constructor(root, streamlit, signal) {
    this.root = root;
    this.streamlit = streamlit;
    this.client = intake.client = new WorklistClient(streamlit.data, this);
    const choice = (name, any, options) => {
      const onchange = ({ target }) => {
        this.filter({ [name]: target.value });
        target.blur();
      };
      const all = Object.entries({ "": any, ...options }).map(([value, text]) => el("option", { value }, text));
      return el("select", { "aria-label": any, onchange }, all);
    };
    this.tier = choice("tier", "Any tier", streamlit.data.tiers);
    this.finding = choice("finding", "Any finding", streamlit.data.findings);
    this.reason = choice("reason", "Any reason", streamlit.data.reasons);
    this.search = el("input", {
      type: "search",
      maxlength: 200,
      autocomplete: "off",
      spellcheck: "false",
      "aria-label": "Search",
      placeholder: "Search",
      title: "Name, ID, accession or #case",
      oninput: ({ target }) => this.filter({ search: target.value }),
      onkeydown: (event) => this.#handleSearchKey(event),
    });
    const save = (table) => () => this.#run(async () => saveFile(await this.client.call("worklist/export", { table })));
    const exports = menu("Export", () => [
      ["Results and verdicts (CSV)", save("cases")],
      ["Every read, signature and undo (CSV)", save("history")],
    ]);
    const picker = filePicker(intake.uploads);
    const title = "DICOM, pictures or ZIPs. Folders can be dropped on the page";
    const add = button({ title, onclick: () => picker.click() }, "Add films");
    const head = [
      this.tabs,
      this.search,
      this.tier,
      this.finding,
      this.reason,
      el("span", { class: "gap" }),
      exports,
      add,
    ];
    const foot = el("div", { class: "foot" }, switches(signal), this.paging);
    root.classList.add("worklist-page");
    fill(root, el("div", { class: "head" }, head, picker), this.client.banner, this.intake, this.list, foot);

    listenForKeys(root, (key, event) => this.#handleKey(key, event), signal);
    acceptDrops(root, intake.uploads, signal);
    onPreferences(() => this.#preferencesChanged(), signal);
    intake.uploads.onChange = () => {
      if (signal.aborted) return;
      this.draw();
      if (!intake.isBusy || intake.uploads.waiting.length % 10 === 1) this.client.poller.now();
    };
    signal.addEventListener("abort", () => this.client.poller.close());
    this.#turnTo(0);
  }

  update(data) {
    this.client.check(data);
  }

  get idleMs() {
    return intake.isBusy ? 500 : 5000;
  }

  refresh() {
    const take = (listing) => {
      this.listing = listing;
      this.isOutdated = this.client.poller.isDue;
      if (!this.isOutdated) this.page = listing.start / listing.pageSize;
    };
    return this.client.refresh("worklist/page", () => ({ page: this.page }), take);
  }

  filter(changed) {
    setFilters(changed);
    this.#turnTo(0);
  }

  draw() {
    // What is replaced between press and release loses its click.
    if ([this.tabs, this.list, this.paging].some((part) => part.matches(":active"))) {
      setTimeout(() => this.draw(), 50);
      return;
    }
    const [{ listing }, shown] = [this, preferences()];
    const { waiting, failures, isPaused } = intake.uploads;
    const adding = [intake.tally, intake.isBusy, waiting.length, failures.length, isPaused, shown.hideIdentities];
    this.client.drawBanner(this.fault);
    this.#drawFilters(shown);
    whenChanged(this.intake, adding, () => fill(this.intake, intake.summary()));
    // The minute is there for the time that each case has waited.
    const state = [listing, this.isOutdated && !listing?.rows.length, intake.isBusy, new Date().getMinutes()];
    whenChanged(this.list, [state, listing?.rows.length ? null : shown.filters], () => this.#drawList(shown));
    if (this.opensWhenCurrent && !this.isOutdated) this.#openCursor();
  }

  #drawFilters({ filters, readFirst, hideIdentities }) {
    for (const name of ["tier", "finding", "reason"])
      Object.assign(this[name], { value: filters[name] ?? "", disabled: readFirst });
    if (this.search.value !== filters.search) this.search.value = filters.search;
    this.search.classList.toggle("masked", hideIdentities && !/^(#\d*)?$/.test(filters.search));
    // Which tab a film is on would tell whether it is flagged.
    const isOffered = { unflagged: !readFirst, open: this.listing?.counts.open > 0 || filters.state === "open" };
    const states = Object.entries(STATES).filter(([state]) => isOffered[state] ?? true);
    const tab = ([state, label]) =>
      button(
        {
          class: `tab ${state}`,
          role: "tab",
          "aria-selected": state === filters.state,
          onclick: () => this.filter({ state }),
        },
        label,
        el("span", { class: "count" }, this.listing?.counts[state].toLocaleString()),
      );
    whenChanged(this.tabs, [this.listing?.counts, filters.state, readFirst], () => fill(this.tabs, states.map(tab)));
  }

  #drawList({ filters, readFirst }) {
    this.paging.hidden = !this.listing?.rows.length;
    if (this.paging.hidden) {
      this.pointed = null;
      return fill(this.list, this.listing && this.#nothing(filters.state));
    }
    const { rows, pinned, counts, start, pageSize } = this.listing;
    const body = rows.map((row) => caseRow(row, () => this.#open(row.id)));
    const head = el(
      "tr",
      {},
      HEADINGS.map((text) => el("th", { scope: "col" }, text)),
    );
    fill(this.list, el("table", {}, el("thead", {}, head), el("tbody", {}, body)));
    const films = rows.map((row) => !row.blind && row.film);
    this.sight?.disconnect();
    this.sight = noteSeenInView(() => this.client.signer, body, films);
    this.#point(0);
    const [total, last] = [counts[filters.state], start + rows.length - pinned];
    const turn = (label, step, disabled) =>
      button({ class: "button quiet", disabled, onclick: () => this.#turn(step) }, label);
    fill(
      this.paging,
      el("span", { class: "hints" }, kbd("↑"), kbd("↓"), " choose ", kbd("Enter"), " read ", kbd("/"), " search"),
      el("span", { class: "gap" }, readFirst && "Read first: every unsigned film, in order of arrival"),
      total > 0 && `${(start + 1).toLocaleString()} to ${last.toLocaleString()} of ${total.toLocaleString()}`,
      total > pageSize && [turn("← Previous", -1, start === 0), turn("Next →", 1, start + pageSize >= total)],
      button({ class: "button primary", onclick: () => this.#openCursor() }, "Start reading"),
    );
  }

  #nothing(state) {
    const { isEmpty, toFetch, counts } = this.listing;
    const act = (label, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, label);
    const load = (fetch) => () => this.#run(() => intake.loadExamples(fetch));
    if (intake.isBusy) return notice("Adding films…");
    if (isEmpty) {
      return notice(
        "The worklist is empty",
        [
          "Drop films anywhere on this page, or run ",
          el("code", {}, "uqcxr ingest FOLDER"),
          ". Flagged ones come first.",
        ],
        act("Load the examples", load(false), "primary"),
        toFetch > 0 && act(`Download ${toFetch} NIH films and load them too`, load(true)),
      );
    }
    const elsewhere = ["unflagged", "signed"].filter((other) => other !== state && counts[other]);
    return notice(
      isFiltered() ? "No case here matches." : NOTHING[state],
      null,
      elsewhere.map((other) =>
        act(`${STATES[other]}: ${counts[other].toLocaleString()}`, () => this.filter({ state: other })),
      ),
      isFiltered() && act("Clear the filters", () => this.filter({ tier: "", finding: "", reason: "", search: "" })),
    );
  }

  #preferencesChanged() {
    this.listing = null;
    this.#turnTo(0);
  }

  #turnTo(page) {
    this.page = page;
    this.cursor = null;
    this.isOutdated = true;
    this.list.scrollTop = 0;
    this.client.poller.now();
    this.draw();
  }

  #turn(step) {
    const { start, pageSize, counts } = this.listing;
    const next = start + step * pageSize;
    if (next >= 0 && next < counts[preferences().filters.state]) this.#turnTo(next / pageSize);
  }

  /** Move the cursor, which follows its case when the list changes under it. */
  #point(step) {
    const { rows, pinned } = this.listing;
    const place = rows.findIndex((row) => row.id === this.cursor);
    const index = clamp((place < 0 ? pinned : place) + step, 0, rows.length - 1);
    if (step) this.cursor = rows[index]?.id;
    this.pointed = rows[index]?.id;
    this.list.querySelectorAll("tbody tr").forEach((row, each) => {
      row.setAttribute("aria-current", each === index);
      if (each === index && step) row.scrollIntoView({ block: "nearest" });
    });
  }

  /** After a search is typed, Enter waits for its results. */
  #openCursor() {
    this.opensWhenCurrent = this.isOutdated;
    if (!this.opensWhenCurrent && this.pointed) this.#open(this.pointed);
  }

  #open(id) {
    this.streamlit.setTriggerValue("go", id);
  }

  async #run(work) {
    this.root.ariaBusy = "true";
    this.fault = await work().then(() => "", reasonOf);
    this.root.ariaBusy = null;
    this.client.poller.now();
  }

  #handleSearchKey(event) {
    event.stopPropagation();
    if (event.isComposing || !["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    this.search.blur();
    if (event.key === "Enter") this.#openCursor();
  }

  #handleKey(key, event) {
    const action = {
      "/": () => this.search.focus(),
      enter: () => event.repeat || this.#openCursor(),
      arrowup: () => this.listing && this.#point(-1),
      arrowdown: () => this.listing && this.#point(1),
      arrowleft: () => this.listing && this.#turn(-1),
      arrowright: () => this.listing && this.#turn(1),
    }[key];
    action?.();
    return Boolean(action);
  }
}

export default mounted(WorklistPage);

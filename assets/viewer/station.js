// The Analyse page: the list of files, the viewer, and the chosen film's result.
import { preferences } from "../reading/preferences.js";
import { briefing } from "./briefing.js";
import { button, clamp, el, fill, listenForKeys, mounted } from "./dom.js";
import { acceptDropsAnywhere } from "./drops.js";
import { Findings } from "./findings.js";
import { icon } from "./icons.js";
import { Tray } from "./tray.js";
import { Uploads } from "./uploads.js";
import { Viewer } from "./viewer.js";

const POLL_MILLISECONDS = 300;
const KEPT_BYTES = 100e6;
const KEYS = [
  ["← →", "Previous, next film"],
  ["O", "Open files"],
];

// A module outlives its component, so all of this survives a visit to another page.
const memory = { chosen: null, arrived: null, listView: "probability", serial: 0, acts: [] };
const chosenFindings = new Map();
const views = new Map();
const uploads = new Uploads(({ first, full }, batch) => {
  // The page turns to the first file of a batch, as soon as the list has it.
  if (first && !batch.first) memory.arrived = batch.first = first;
  if (full && !first) uploads.waiting = [];
});

/** Keep a film and its result. Beyond the last three, drop those seen longest ago. */
function remember(view) {
  views.delete(view.version);
  views.set(view.version, view);
  let size = 0;
  [...views.values()].reverse().forEach((kept, age) => {
    size += (kept.film?.pixels.length ?? 0) + 1e6;
    if (age > 2 && size > KEPT_BYTES) views.delete(kept.version);
  });
}

/** Heed the switch for hiding identities, which a file's name may also give away. */
function asShown(entry, index) {
  const { identity, general } = entry.captions;
  const hidden = preferences.hideIdentities;
  const name = entry.example ? "Example film" : entry.name;
  return {
    ...entry,
    name: hidden && !entry.example ? `Film ${index + 1}` : name,
    captions: general.map((line, side) => [...(hidden ? [] : identity[side]), line]),
  };
}

class Station {
  entries = [];

  constructor(root, streamlit) {
    this.streamlit = streamlit;
    const [side, stage, list] = ["side", "stage", "list"].map((name) => el("div", { class: name }));
    this.heading = el("div", { class: "heading" });
    this.summary = el("div", { class: "summary" });
    this.message = el("div", { class: "message", role: "alert" });
    const result = el("div", { class: "result" }, this.heading, this.summary, list);
    this.element = root.appendChild(el("div", { class: "station" }, side, stage, result));
    this.tray = new Tray(side, {
      uploads,
      choose: (id) => this.#choose(id),
      act: (...act) => this.#act(...act),
      redraw: () => this.#draw(),
    });
    this.viewer = new Viewer(stage, {
      moreKeys: [...Findings.KEYS, ...KEYS],
      onPlus: (finding) => this.#askForPlus(finding),
    });
    stage.append(this.message);
    this.findings = new Findings(list, {
      onChoose: (name) => {
        if (name) chosenFindings.set(memory.chosen, name);
        this.viewer.setFinding(name);
      },
      onView: (view) => (memory.listView = view),
    });
    this.findings.setView(memory.listView);
    this.stops = [
      listenForKeys((event) => this.#handleKey(event)),
      acceptDropsAnywhere(this.element, (files) => uploads.add(files)),
    ];
    uploads.onChange = () => {
      this.#draw();
      if (memory.arrived || !uploads.left) this.#ask();
    };
  }

  update({ view, ...data }) {
    const place = this.entries.findIndex(({ id }) => id === memory.chosen);
    const listed = (wanted) => data.entries.some(({ id }) => id === wanted);
    this.data = data;
    uploads.inbox = data.inbox;
    memory.acts = memory.acts.filter(({ serial }) => serial > data.heard);
    if (listed(memory.arrived)) memory.chosen = memory.arrived;
    if ([memory.chosen, data.wanted].includes(memory.arrived)) memory.arrived = null;
    if (!listed(memory.chosen)) memory.chosen = data.entries[clamp(place, 0, data.entries.length - 1)]?.id;
    if (view) remember(view);
    const versions = new Set(data.entries.map(({ version }) => version));
    for (const version of views.keys()) if (!versions.has(version)) views.delete(version);
    this.#draw();

    clearTimeout(this.poll);
    const unsettled = data.atWork.length || memory.acts.length || uploads.left;
    if (this.#wanted !== this.asked && this.#wanted) this.#ask();
    else if (unsettled || this.#wanted) this.poll = setTimeout(() => this.#ask(), POLL_MILLISECONDS);
  }

  destroy() {
    clearTimeout(this.poll);
    uploads.onChange = null;
    this.stops.forEach((stop) => stop());
    this.viewer.destroy();
  }

  get #entry() {
    return this.entries.find(({ id }) => id === memory.chosen);
  }

  /** The film to get next: a new arrival, the chosen one, or else the one after it. */
  get #wanted() {
    const lacking = (entry) => entry && !views.has(entry.version);
    const next = this.entries[this.entries.indexOf(this.#entry) + 1];
    if (memory.arrived || lacking(this.#entry)) return memory.arrived ?? memory.chosen;
    return lacking(next) && next.state !== "waiting" ? next.id : null;
  }

  #ask(want = this.#wanted) {
    clearTimeout(this.poll);
    this.asked = want;
    this.streamlit.setTriggerValue("request", { acts: memory.acts, want });
  }

  #act(kind, details = {}) {
    if (kind === "clear") uploads.waiting = [];
    if (kind === "dismiss") uploads.failure = null;
    memory.acts = [...memory.acts, { serial: ++memory.serial, kind, id: memory.chosen, ...details }];
    this.#draw();
    this.#ask(kind === "force" ? memory.chosen : undefined);
  }

  #askForPlus(finding) {
    const asked = [memory.chosen, finding].join();
    if (asked !== this.askedForPlus) this.#act("plus", { finding });
    this.askedForPlus = asked;
  }

  #choose(id) {
    memory.chosen = id;
    this.#draw();
    if (this.#wanted) this.#ask();
  }

  #handleKey(event) {
    if (this.viewer.handleKey(event) || this.findings.handleKey(event)) return true;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const next = this.entries[this.entries.indexOf(this.#entry) + step];
    if (next) this.#choose(next.id);
    else if (event.key.toLowerCase() === "o") this.tray.browse();
    else return Boolean(step);
    return true;
  }

  /** Film, name and result always change together: none is ever left over from another file. */
  #draw() {
    this.entries = this.data.entries.map(asShown);
    const entry = this.#entry;
    const view = views.get(entry?.version);
    if (view) remember(view);
    this.tray.show({ ...this.data, entries: this.entries }, memory.chosen);

    const showing = [entry?.id, view?.version, entry?.name, preferences.hideIdentities].join();
    if (showing !== this.showing) {
      this.showing = showing;
      const waiting = entry ? "Analysing…" : "Drop chest X-rays anywhere on this page.";
      this.viewer.show(view?.film ?? null, view?.noFilm ?? waiting);
      this.viewer.setCaptions(...(view ? entry.captions : []));
      this.viewer.setAnalysis(view?.analysis ?? null);
      this.findings.show(view?.analysis, chosenFindings.get(memory.chosen));
      fill(this.summary, view && this.#summarise(entry, view));
    }
    for (const each of Object.entries(entry?.plus ?? {})) this.viewer.setPlus(...each);
    this.#drawHeading(entry, view);
    this.#drawMessage(uploads.failure ?? this.data.message);
  }

  #summarise(entry, { analysis, film }) {
    if (analysis.status === "ok") return briefing(analysis, (name) => this.findings.choose(name));
    const refused = analysis.status === "refused";
    const force = ({ currentTarget }) => {
      currentTarget.disabled = true;
      this.#act("force");
    };
    return el(
      "div",
      { class: "refusal" },
      icon("blocked"),
      el("h3", {}, el("bdi", {}, entry.name), refused ? " was not scored" : " could not be read"),
      el("p", {}, analysis.reason),
      briefing(analysis),
      refused && film && entry.kept && [
        button({ onclick: force }, "Analyse anyway"),
        el("p", { class: "muted" }, "The model knows frontal chest films only. Its figures for anything else mean nothing."),
      ],
    );
  }

  #drawHeading(entry, view) {
    const sending = this.data.atWork.includes("storing") || memory.acts.some(({ kind }) => kind === "send");
    // A button that is made again between the press and the release would lose its click.
    const heading = [this.showing, entry?.case, entry?.kept, sending].join();
    if (heading === this.headed) return;
    this.headed = heading;
    const send = { onclick: () => this.#act("send"), title: "Store this film as a case" };
    const action = entry?.case
      ? button({ onclick: () => this.#act("read") }, `Open case ${entry.case}`)
      : button({ ...send, disabled: sending || !entry?.kept }, "Send to worklist");
    fill(this.heading, entry && el("h2", { title: entry.name, dir: "auto" }, entry.name), view && action);
  }

  #drawMessage(message) {
    if (message === this.said) return;
    this.said = message;
    const dismiss = { class: "button quiet", "aria-label": "Dismiss", onclick: () => this.#act("dismiss") };
    fill(this.message, message && [el("p", {}, message), button(dismiss, icon("close"))]);
  }
}

export default mounted(Station);

// The Analyse page: the list of files, the viewer, and the chosen film's result.
import { preferences } from "../reading/preferences.js";
import { briefing } from "./briefing.js";
import { button, clamp, el, fill, listenForKeys, mounted } from "./dom.js";
import { acceptDropsAnywhere } from "./drops.js";
import { Findings } from "./findings.js";
import { icon } from "./icons.js";
import { Tray } from "./tray.js";
import { Viewer } from "./viewer.js";

const POLL_MILLISECONDS = 400;
const KEPT_CHARACTERS = 100e6;

// A module outlives its component, so all of this survives a visit to another page.
const memory = { chosen: null, newest: null, listView: "probability" };
const chosenFindings = new Map();
const views = new Map();

/** Keep a film and its result, and drop those seen longest ago. */
function remember(view) {
  views.delete(view.version);
  views.set(view.version, view);
  let size = 0;
  for (const kept of [...views.values()].reverse()) {
    size += (kept.film?.pixels.length ?? 0) + 1e6;
    if (kept !== view && size > KEPT_CHARACTERS) views.delete(kept.version);
  }
}

/** Heed the reading room's switch for hiding identities, which a file's name may also give away. */
function asShown(entry, index, entries) {
  const { identity, general } = entry.captions;
  const hidden = preferences.hideIdentities;
  return {
    ...entry,
    name: hidden ? `Film ${entries.length - index}` : entry.name,
    captions: general.map((line, side) => [...(hidden ? [] : identity[side]), line]),
  };
}

class Station {
  constructor(root, streamlit) {
    this.streamlit = streamlit;
    const [side, stage, list] = ["side", "stage", "list"].map((name) => el("div", { class: name }));
    this.heading = el("div", { class: "heading" });
    this.summary = el("div", { class: "summary" });
    this.message = el("div", { class: "message", role: "alert" });
    const result = el("div", { class: "result" }, this.heading, this.summary, list);
    this.element = root.appendChild(el("div", { class: "station" }, side, stage, result));
    this.tray = new Tray(side, (id) => this.#choose(id), (...request) => this.#ask(...request));
    this.viewer = new Viewer(stage, {
      moreKeys: [...Findings.KEYS, ["← →", "Previous, next film"]],
      onPlus: (finding) => this.#ask("plus", { finding }),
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
    this.stops = [listenForKeys((event) => this.#handleKey(event)), acceptDropsAnywhere(this.element)];
  }

  update({ view, ...data }) {
    const place = this.data?.entries.findIndex(({ id }) => id === memory.chosen) ?? 0;
    this.data = data;
    data.entries = data.entries.map(asShown);
    if (data.newest !== memory.newest) memory.chosen = memory.newest = data.newest;
    if (!this.#entry) memory.chosen = data.entries[clamp(place, 0, data.entries.length - 1)]?.id;
    if (view) remember(view);
    const versions = new Set(data.entries.map(({ version }) => version));
    for (const version of views.keys()) if (!versions.has(version)) views.delete(version);

    clearTimeout(this.poll);
    if (data.busy) this.poll = setTimeout(() => this.#ask("look"), POLL_MILLISECONDS);
    const dismiss = { class: "button quiet", "aria-label": "Dismiss", onclick: () => this.#ask("dismiss") };
    if (this.said !== data.message) {
      fill(this.message, data.message && [el("p", {}, data.message), button(dismiss, icon("close"))]);
    }
    this.said = data.message;
    this.#draw();
  }

  destroy() {
    clearTimeout(this.poll);
    this.stops.forEach((stop) => stop());
    this.viewer.destroy();
  }

  get #entry() {
    return this.data.entries.find(({ id }) => id === memory.chosen);
  }

  #ask(kind, details = {}) {
    clearTimeout(this.poll);
    this.streamlit.setTriggerValue("request", { kind, id: memory.chosen, ...details });
  }

  #choose(id) {
    memory.chosen = id;
    this.#draw();
  }

  #handleKey(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return this.viewer.handleKey(event) || this.findings.handleKey(event);
    const next = this.data.entries[this.data.entries.indexOf(this.#entry) + step];
    if (next) this.#choose(next.id);
    return true;
  }

  /** Film, name and result always change together: none is ever left over from another file. */
  #draw() {
    const entry = this.#entry;
    const view = views.get(entry?.version);
    if (view) remember(view);
    else if (entry && entry.state !== "waiting") this.#ask("open");
    this.tray.show(this.data, memory.chosen);

    const showing = [entry?.id, view?.version, entry?.name].join();
    if (showing !== this.showing) {
      this.showing = showing;
      const waiting = entry ? "Analysing…" : "Drop chest X-rays anywhere on this page: DICOM, PNG, JPEG or a ZIP of them.";
      this.viewer.show(view?.film ?? null, view?.no_film ?? waiting);
      this.viewer.setCaptions(...(view ? entry.captions : []));
      this.viewer.setAnalysis(view?.analysis ?? null);
      this.findings.show(view?.analysis, chosenFindings.get(memory.chosen));
      fill(this.summary, view && this.#summarise(entry, view));
    }
    for (const each of Object.entries(entry?.plus ?? {})) this.viewer.setPlus(...each);
    this.#drawHeading(entry, view);
  }

  #summarise(entry, { analysis, film }) {
    if (analysis.status === "ok") return briefing(analysis);
    const refused = analysis.status === "refused";
    return el(
      "div",
      { class: "refusal" },
      icon("blocked"),
      el("h3", {}, el("bdi", {}, entry.name), refused ? " was not scored" : " could not be read"),
      el("p", {}, analysis.reason),
      briefing(analysis),
      refused && film && entry.kept && [
        button({ onclick: () => this.#ask("force") }, "Analyse anyway"),
        el("p", { class: "muted" }, "The model knows frontal chest films only. Its figures for anything else mean nothing."),
      ],
    );
  }

  #drawHeading(entry, view) {
    // A button that is made again between the press and the release would lose its click.
    const heading = [this.showing, entry?.case, entry?.kept, this.data.message].join();
    if (heading === this.headed) return;
    this.headed = heading;
    const send = ({ currentTarget }) => {
      currentTarget.disabled = true;
      this.#ask("send");
    };
    const action = entry?.case
      ? button({ onclick: () => this.#ask("read") }, `Open case ${entry.case}`)
      : button({ onclick: send, title: "Store this film as a case", disabled: !entry?.kept }, "Send to worklist");
    fill(this.heading, entry && el("h2", { title: entry.name, dir: "auto" }, entry.name), view && action);
  }
}

export default mounted(Station);

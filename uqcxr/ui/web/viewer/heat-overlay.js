// One finding's heatmap over the film. The server has coloured it, as it does for exports.
import { button, clamp, el, fill } from "../shared/dom.js";
import { toolButton } from "./viewer.js";

const KINDS = {
  consensus: { title: "Consensus", hint: "Where the members, on average, see the finding" },
  disagreement: { title: "Disagreement", hint: "Where the members' maps differ" },
  members: { title: "Members", hint: "Each member's own map, side by side" },
  plus: { title: "Grad-CAM++", hint: "The consensus by another method. It takes a few seconds" },
};

export class HeatOverlay {
  keys = [
    ["H", "Heatmap on, off"],
    ["M", "Next kind of map"],
    ["[ ]", "Heatmap fainter, stronger"],
  ];
  viewer;
  analysis;
  findingName = "";
  kind = "consensus";
  isOn = true;
  opacity = 0.55;
  legend = el("div");
  #images = new Map();
  #isFetching = false;

  /** With `fetchPlus(finding)`, which resolves with `{ map }` or `{ failure }`, Grad-CAM++ is offered. */
  constructor(fetchPlus) {
    this.fetchPlus = fetchPlus;
    this.toggle = toolButton("heat", "Heatmap on or off (H)", () => this.set({ isOn: !this.isOn }));
    this.kindButtons = Object.entries(KINDS).map(([kind, { title, hint }]) =>
      button(
        { class: "button quiet kind", value: kind, title: hint, onclick: () => this.set({ kind, isOn: true }) },
        title,
      ),
    );
    const range = { type: "range", min: 0.1, max: 1, step: 0.05, title: "Heatmap opacity ([ and ])" };
    const oninput = () => this.#setOpacity(Number(this.slider.value));
    // After a drag the arrows choose findings again, and only Tab gives them to the slider.
    const onpointerup = () => this.slider.blur();
    this.slider = el("input", { ...range, "aria-label": "Heatmap opacity", oninput, onpointerup });
    this.controls = el("div", { class: "map-tools" }, this.toggle, this.kindButtons, this.slider);
  }

  /** Change any of `analysis`, `findingName`, `kind`, `isOn` and `opacity`. */
  set(changes) {
    if ("analysis" in changes) this.#images.clear();
    // Loaded ahead, so that a step to the next finding shows no frame without a map.
    for (const { maps } of changes.analysis?.findings ?? []) if (maps) this.#image(maps.consensus);
    Object.assign(this, changes);
    this.viewer.refresh();
  }

  get panes() {
    return this.#shown?.kind === "members" ? this.#shown.map.length : 1;
  }

  paint(pen) {
    if (!this.#shown?.map) return;
    const { finding, kind, map } = this.#shown;
    pen.picture(this.#image(kind === "members" ? map[pen.pane] : map), this.opacity);
    if (kind === "members") pen.label(finding.member_labels[pen.pane].toReversed().join("  "), [0, 0], "#dce3ea");
  }

  update() {
    const shown = this.#shown;
    if (shown?.kind === "plus" && !shown.map && !shown.finding.maps.failure) this.#fetchPlus(shown.finding);
    fill(this.legend, shown && legendOf(shown));
    this.controls.hidden = !this.#finding;
    this.slider.value = this.opacity;
    this.toggle.setAttribute("aria-pressed", Boolean(shown));
    for (const each of this.kindButtons) {
      each.setAttribute("aria-pressed", each.value === shown?.kind);
      each.hidden = !this.#offers(each.value);
    }
  }

  handleKey(key) {
    const action = {
      h: () => this.set({ isOn: !this.isOn }),
      m: () => this.#nextKind(),
      "[": () => this.#setOpacity(this.opacity - 0.1),
      "]": () => this.#setOpacity(this.opacity + 0.1),
    }[key];
    action?.();
    return Boolean(action);
  }

  get #finding() {
    const finding = this.analysis?.findings.find((each) => each.name === this.findingName);
    return this.viewer.screen.film && finding?.maps ? finding : null;
  }

  get #shown() {
    const [finding, kind] = [this.#finding, this.#offers(this.kind) ? this.kind : "consensus"];
    return finding && this.isOn ? { finding, kind, map: finding.maps[kind] } : null;
  }

  #offers(kind) {
    return Boolean(kind === "plus" ? this.fetchPlus : this.#finding?.maps[kind]);
  }

  #image(src) {
    if (!this.#images.has(src)) this.#images.set(src, el("img", { src }));
    return this.#images.get(src);
  }

  /** One at a time, so that the findings which the reader steps past meanwhile are skipped. */
  async #fetchPlus({ name, maps }) {
    if (this.#isFetching) return;
    this.#isFetching = true;
    const { map, failure } = await this.fetchPlus(name);
    Object.assign(maps, { plus: map, failure });
    this.#isFetching = false;
    this.viewer.refresh();
  }

  #nextKind() {
    // Grad-CAM++ is slow, so a key that passes over it must not start it.
    const kinds = Object.keys(KINDS).filter((kind) => kind !== "plus" && this.#offers(kind));
    this.set({ kind: kinds[(kinds.indexOf(this.kind) + 1) % kinds.length] ?? "consensus", isOn: true });
  }

  #setOpacity(opacity) {
    this.set({ opacity: clamp(opacity, 0.1, 1), isOn: true });
  }
}

function legendOf({ finding, kind, map }) {
  const title = el("div", { class: "legend-title" }, `${finding.label} ${finding.percent}`);
  const note = (text) => el("div", { class: "muted" }, text);
  if (!map) return [title, note(finding.maps.failure ?? "Working out Grad-CAM++…")];
  if (!finding.peak) return [title, note("No region stands out")];
  const ends = kind === "disagreement" ? ["agree", "differ"] : ["weak", "strong"];
  const bar = el("span", { class: "legend-scale" });
  // Over a film's grey, which shows through at the low end as the film does.
  bar.style.background = `linear-gradient(to right, ${finding.legends[kind] ?? finding.legends.consensus}) #808080`;
  return [
    title,
    el("div", { class: "legend-bar" }, ends[0], bar, ends[1]),
    finding.strength < 0.5 && note("Faint, as the finding is improbable"),
  ];
}

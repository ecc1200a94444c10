// One finding's heatmap over the film. The server has coloured it, as it does for exports.
import { button, clamp, el, fill } from "../shared/dom.js";
import { toolButton } from "./viewer.js";

const KINDS = {
  consensus: { title: "Consensus", hint: "Where the members, on average, see the finding" },
  disagreement: { title: "Disagreement", hint: "Where the members' maps differ" },
  members: { title: "Members", hint: "Each member's own map, side by side" },
  plus: { title: "Grad-CAM++", hint: "The consensus by another method. It takes a few seconds" },
};
const TOP_EDGE = [0, 1].map((x) => [x, 0]);

export class HeatOverlay {
  keys = [
    ["H", "Hide, show outlines and heatmap"],
    ["M", "Next kind of map, or none"],
    ["[ ]", "Heatmap fainter, stronger"],
  ];
  viewer;
  analysis;
  findingName = "";
  /** Null for no map. */
  kind = "consensus";
  /** Whether more than the consensus is offered. */
  isDetailed = true;
  isOn = true;
  opacity = 0.5;
  legend = el("div");
  #images = new Map();
  #isFetching = false;

  /** With `fetchPlus(finding)`, which resolves with `{ map }` or `{ failure }`, Grad-CAM++ is offered. */
  constructor(fetchPlus) {
    this.fetchPlus = fetchPlus;
    this.controls = [
      toolButton("eye", "Hide or show outlines and heatmap (H)", () => this.set({ isOn: !this.isOn })),
      toolButton("heat", "Heatmap (M)", () => this.#toggle(this.#shown?.kind ?? "consensus")),
    ];
    this.kindButtons = Object.entries(KINDS).map(([kind, { title, hint }]) =>
      button({ class: "button quiet kind", value: kind, title: hint, onclick: () => this.#toggle(kind) }, title),
    );
    const range = { type: "range", min: 0.1, max: 1, step: 0.05, title: "Heatmap opacity ([ and ])" };
    const oninput = () => this.#setOpacity(Number(this.slider.value));
    // After a drag the arrows choose findings again, and only Tab gives them to the slider.
    const onpointerup = () => this.slider.blur();
    this.slider = el("input", { ...range, "aria-label": "Heatmap opacity", oninput, onpointerup });
    this.bar = el("div", { class: "map-tools" }, this.kindButtons, this.slider);
  }

  /** Change any of `analysis`, `findingName`, `kind`, `isDetailed`, `isOn` and `opacity`. */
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
    if (kind === "members") pen.label(finding.member_labels[pen.pane].toReversed().join("  "), TOP_EDGE, "text");
  }

  update() {
    const shown = this.#shown;
    if (shown?.kind === "plus" && !shown.map && !shown.finding.maps.failure) this.#fetchPlus(shown.finding);
    fill(this.legend, shown && legendOf(shown));
    this.bar.hidden = !(this.#finding && this.isDetailed);
    this.slider.value = this.opacity;
    const [eye, heat] = this.controls;
    Object.assign(eye, { ariaPressed: String(this.isOn), hidden: !this.analysis?.findings.length });
    Object.assign(heat, { ariaPressed: String(Boolean(shown)), hidden: !this.#finding });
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
    return finding && this.isOn && this.kind ? { finding, kind, map: finding.maps[kind] } : null;
  }

  #offers(kind) {
    if (!this.isDetailed && kind !== "consensus") return false;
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
    this.set({ kind: kinds[kinds.indexOf(this.#shown?.kind) + 1] ?? null, isOn: true });
  }

  #toggle(kind) {
    this.set({ kind: kind === this.#shown?.kind ? null : kind, isOn: true });
  }

  #setOpacity(opacity) {
    if (this.#shown) this.set({ opacity: clamp(opacity, 0.1, 1) });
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

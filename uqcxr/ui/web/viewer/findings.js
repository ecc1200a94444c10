// The list of findings, and the chosen one in plain words.
import { button, clamp, el, fill } from "../shared/dom.js";

const VIEWS = { probability: "Probability", uncertainty: "Uncertainty" };
const TICKS = [0.01, 0.1, 0.5, 0.9];
// Epistemic uncertainty is a small part of the total, and would not be seen on the same scale.
const FULL_BAR = { aleatoric: Math.LN2, epistemic: Math.LN2 / 10 };

const logit = (p) => Math.log(p / (1 - p));
const [LEAST, MOST] = [0.001, 0.97];

/** A probability's place on the bar. Log-odds give a 3% finding as much room as a 60% one. */
function place(probability) {
  return (logit(clamp(probability, LEAST, MOST)) - logit(LEAST)) / (logit(MOST) - logit(LEAST));
}

function mark(name, from, to = from, ...children) {
  const element = el("span", { class: name }, ...children);
  element.style.left = `${from * 100}%`;
  if (to !== from) element.style.width = `${(to - from) * 100}%`;
  return element;
}

export class Findings {
  static KEYS = [
    ["↑ ↓", "Previous, next finding"],
    ["V", "Probability or uncertainty"],
  ];

  view = "probability";
  analysis = null;
  chosen = null;

  constructor(parent, { onChoose = (_name) => {}, onView = (_view) => {} } = {}) {
    this.onChoose = onChoose;
    this.onView = onView;
    this.tabs = el("div", { class: "findings-views" });
    this.head = el("div", { class: "findings-head" });
    this.list = el("div", { class: "findings-list", role: "listbox", "aria-label": "Findings" });
    this.detail = el("div", { class: "finding-detail" });
    const parts = [this.tabs, this.head, this.list, this.detail];
    this.element = parent.appendChild(el("div", { class: "findings", hidden: true }, parts));
  }

  /** Show an analysis, with `name` chosen, or else the first. */
  show(analysis, name) {
    const findings = analysis?.findings ?? [];
    this.analysis = analysis;
    this.element.hidden = !findings.length;
    this.#draw();
    this.choose((findings.find((each) => each.name === name) ?? findings[0])?.name ?? null);
  }

  choose(name) {
    this.chosen = name;
    for (const row of this.list.querySelectorAll("[role=option]")) {
      row.setAttribute("aria-selected", row.dataset.finding === name);
    }
    this.#describe();
    this.onChoose(name);
  }

  setView(view) {
    this.view = view;
    this.show(this.analysis, this.chosen);
    this.onView(view);
  }

  handleKey(key) {
    if (!this.chosen) return false;
    const step = { arrowup: -1, arrowdown: 1 }[key];
    if (step) {
      const names = this.analysis.findings.map((each) => each.name);
      this.choose(names[clamp(names.indexOf(this.chosen) + step, 0, names.length - 1)]);
      this.list.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
    } else if (key === "v") {
      this.setView(this.view === "probability" ? "uncertainty" : "probability");
    } else return false;
    return true;
  }

  #draw() {
    const split = this.view === "uncertainty";
    const tab = ([view, title]) =>
      button(
        { class: "button quiet", "aria-pressed": view === this.view, onclick: () => this.setView(view) },
        title,
      );
    fill(this.tabs, Object.entries(VIEWS).map(tab), split ? splitKey() : probabilityKey(this.analysis));
    fill(this.head, el("span", {}, "Finding"), el("span", {}, "Call"), split ? splitHead() : axis());
    fill(
      this.list,
      this.analysis?.findings.map((finding) => this.#row(finding, split)),
      this.analysis?.unlearned.map((label) =>
        el("div", { class: "finding unlearned" }, el("span", {}, label), el("span", {}, "not learned by this model")),
      ),
    );
  }

  #row(finding, split) {
    const attributes = {
      class: `finding ${finding.call}`,
      role: "option",
      "data-finding": finding.name,
      onclick: () => this.choose(finding.name),
    };
    return el(
      "div",
      attributes,
      el("span", { class: "finding-name" }, finding.label),
      el("span", { class: "finding-call" }, finding.word),
      split ? splitBars(finding) : [findingBar(finding), el("span", { class: "finding-percent" }, finding.percent)],
    );
  }

  #describe() {
    const finding = this.analysis?.findings.find((each) => each.name === this.chosen);
    fill(this.detail, finding && findingWords(finding, this.analysis.targets)[this.view]);
  }
}

/** A finding in plain words, for each of the two views. */
export function findingWords(finding, targets) {
  const part = (name, title) => el("p", {}, el("b", { class: name }, `${title}. `), finding[`${name}_words`]);
  return {
    probability: [
      el("p", {}, finding.record, " ", finding.spread),
      el("p", { class: "muted" }, finding.thresholds, " ", finding.caveat ?? targets),
    ],
    uncertainty: [part("aleatoric", "Aleatoric"), part("epistemic", "Epistemic")],
  };
}

export function findingBar(finding) {
  const { probability, low, high, negative_below: below, positive_above: above } = finding;
  return el(
    "span",
    { class: "track", title: [finding.spread, finding.thresholds].filter(Boolean).join(" ") },
    mark("bar", 0, Math.max(place(probability), 0.01)),
    [below, above].map((limit) => limit !== null && mark("threshold", place(limit))),
    finding.spread && mark("spread", place(low), place(high)),
  );
}

function axis() {
  const ticks = TICKS.map((tick) => mark("tick", place(tick), place(tick), `${tick * 100}%`));
  return el("span", { class: "axis" }, ticks);
}

function probabilityKey(analysis) {
  const entry = (name, text) => [el("span", { class: `sample ${name}` }), text];
  const several = analysis?.findings.some((finding) => finding.spread);
  return el("span", { class: "findings-key" }, several && entry("spread", "members"), entry("threshold", "thresholds"));
}

const splitKey = () => el("span", { class: "findings-key" }, "nats; epistemic bars magnified 10×");

const splitHead = () =>
  el("span", { class: "split" }, el("span", {}, "Aleatoric"), el("span", {}, "Epistemic"));

function splitBars(finding) {
  const bar = (name, digits) =>
    el(
      "span",
      { class: `part ${name}` },
      el("span", { class: "track" }, mark("bar", 0, clamp(finding[name] / FULL_BAR[name], 0.01, 1))),
      finding[name].toFixed(digits),
    );
  const epistemic = finding.spread ? bar("epistemic", 3) : el("span", { class: "muted" }, "unknown");
  const title = `Total ${finding.total.toFixed(3)} nats`;
  return el("span", { class: "split", title }, bar("aleatoric", 2), epistemic);
}

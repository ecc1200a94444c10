// A case's findings with the reader's marks: beside the model's answer, or without it.
import { button, clamp, el, fill } from "../shared/dom.js";
import { Findings } from "../viewer/findings.js";

export const MARK_KEYS = { p: "present", a: "absent", u: "unsure" };

export class Checklist {
  marks = {};
  order = [];

  constructor({ onChoose, onMark }) {
    this.onChoose = onChoose;
    this.onMark = onMark;
    this.plain = el("div", { class: "findings plain" });
    this.element = el("div", { class: "checklist" });
    this.scored = new Findings(this.element, {
      onChoose: (name) => name && this.#chosen(name),
      trailing: (name) => this.#marker(name),
    });
    this.element.append(this.plain);
  }

  /** Without a model the order is the alphabet's, which tells nothing. */
  show(findings, model) {
    const scored = model?.findings.map(({ name }) => name) ?? [];
    const rest = findings.filter(({ name }) => !scored.includes(name));
    this.order = [...scored, ...rest.map(({ name }) => name)];
    const row = ({ name, label }) =>
      el(
        "div",
        { class: "finding", role: "option", "data-finding": name, onclick: () => this.choose(name) },
        el("span", {}, label),
        el("span", { class: "muted" }, model && "not learned by this model"),
        this.#marker(name),
      );
    this.plain.hidden = !rest.length;
    fill(this.plain, el("div", { class: "findings-list", role: "listbox", "aria-label": "Findings" }, rest.map(row)));
    this.scored.show(model && { ...model, unlearned: [] });
    if (this.order.length) this.choose(this.order[0]);
  }

  setMarks(marks) {
    this.marks = marks;
    for (const control of this.element.querySelectorAll(".marker button")) {
      const { finding } = control.closest(".finding").dataset;
      control.setAttribute("aria-pressed", marks[finding] === control.value);
    }
  }

  choose(name) {
    this.scored.choose(name);
    this.element.querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest" });
  }

  step(by) {
    this.choose(this.order[clamp(this.order.indexOf(this.chosen) + by, 0, this.order.length - 1)]);
  }

  /** The arrows are the page's, which keeps them while a case loads. */
  handleKey(key) {
    return key === "v" && Boolean(this.scored.analysis) && this.scored.handleKey(key);
  }

  #chosen(name) {
    this.chosen = name;
    for (const row of this.plain.querySelectorAll(".finding")) {
      row.setAttribute("aria-selected", row.dataset.finding === name);
    }
    this.onChoose(name);
  }

  #marker(name) {
    const control = ([key, mark]) => {
      const title = `${mark[0].toUpperCase()}${mark.slice(1)}`;
      const onclick = () => this.onMark(name, this.marks[name] === mark ? null : mark);
      const named = { title: `${title} (${key.toUpperCase()})`, "aria-label": title, value: mark };
      const state = { tabindex: -1, "aria-pressed": this.marks[name] === mark };
      return button({ class: mark, ...named, ...state, onclick }, key.toUpperCase());
    };
    return el("span", { class: "marker" }, Object.entries(MARK_KEYS).map(control));
  }
}

// The Analyse page's list of files.
import { button, el, fill } from "./dom.js";
import { icon } from "./icons.js";

export class Tray {
  rows = new Map();

  constructor(parent, choose, ask) {
    Object.assign(this, { choose, ask });
    this.count = el("span", { role: "status" });
    this.clear = button({ class: "button quiet", onclick: () => ask("clear") }, "Clear");
    this.list = el("div", { class: "tray", role: "listbox", "aria-label": "Films" });
    this.examples = button({ onclick: () => ask("examples") });
    parent.append(
      el("div", { class: "tray-head" }, this.count, this.clear),
      this.list,
      el("div", { class: "tray-foot" }, this.examples, el("p", {}, "Films here are not stored.")),
    );
  }

  show({ entries, fetching, missing_examples: missing }, chosen) {
    this.count.textContent = tally(entries);
    this.clear.hidden = !entries.length;
    this.examples.disabled = fetching;
    this.examples.title = missing ? `Downloads ${missing} public films from the internet` : "";
    const offer = missing ? `Fetch ${missing} NIH examples` : "Open the examples";
    this.examples.textContent = fetching ? "Fetching…" : offer;

    this.rows = new Map(entries.map((entry) => [entry.id, this.#row(entry)]));
    const elements = [...this.rows.values()].map(({ element }) => element);
    // Rows that are left in place keep a click that is under way.
    if (elements.length !== this.list.children.length) fill(this.list, elements);
    elements.forEach((element, index) => {
      if (this.list.children[index] !== element) this.list.children[index].replaceWith(element);
    });
    for (const [id, { element }] of this.rows) element.setAttribute("aria-selected", id === chosen);
    if (chosen !== this.chosen) this.rows.get(chosen)?.element.scrollIntoView({ block: "nearest" });
    this.chosen = chosen;
  }

  #row({ id, name, thumbnail, state, summary }) {
    const content = [name, state, summary].join();
    if (this.rows.get(id)?.content === content) return this.rows.get(id);
    const remove = (event) => {
      event.stopPropagation();
      this.ask("remove", { id });
    };
    const picture = thumbnail ? el("img", { src: thumbnail, alt: "" }) : state !== "waiting" && icon("blocked");
    const element = el(
      "div",
      { class: `film ${state}`, role: "option", title: name, onclick: () => this.choose(id) },
      el("div", { class: "thumbnail" }, picture, state === "flagged" && icon("flag")),
      el("div", { class: "film-name", dir: "auto" }, name.split("/").at(-1)),
      el("div", { class: "film-summary" }, summary),
      button({ class: "button quiet remove", "aria-label": "Remove", onclick: remove }, icon("close")),
    );
    return { content, element };
  }
}

function tally(entries) {
  const count = (...states) => entries.filter(({ state }) => states.includes(state)).length;
  const [waiting, unscored] = [count("waiting"), count("error", "refused")];
  if (waiting) return `Analysed ${entries.length - waiting} of ${entries.length}`;
  const files = `${entries.length} ${entries.length === 1 ? "file" : "files"}`;
  return unscored ? `${files}, ${unscored} not read` : files;
}

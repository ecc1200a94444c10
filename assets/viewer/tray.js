// The Analyse page's drop zone and list of files.
import { preferences } from "../reading/preferences.js";
import { button, el, fill } from "./dom.js";
import { icon } from "./icons.js";

export class Tray {
  rows = new Map();

  constructor(parent, { uploads, choose, act, redraw }) {
    Object.assign(this, { uploads, choose, act });
    const hide = ({ target }) => {
      preferences.hideIdentities = target.checked;
      target.blur();
      redraw();
    };
    this.picker = uploads.picker();
    this.count = el("span", { role: "status" });
    this.progress = el("progress", { "aria-label": "Files analysed" });
    this.clear = button({ class: "button quiet", onclick: () => act("clear") }, "Clear");
    this.list = el("div", { class: "tray", role: "listbox", "aria-label": "Films" });
    this.examples = button({ onclick: () => act("examples") });
    const hiding = el("input", { type: "checkbox", checked: preferences.hideIdentities, onchange: hide });
    parent.append(
      this.picker,
      button(
        { class: "drop-zone", title: "Choose files (O)", onclick: () => this.browse() },
        icon("upload"),
        el("b", {}, "Drop films or browse"),
        el("span", {}, "DICOM, PNG, JPEG, ZIP"),
      ),
      el("div", { class: "tray-head" }, this.count, this.clear, this.progress),
      this.list,
      el(
        "div",
        { class: "tray-foot" },
        this.examples,
        el("label", {}, hiding, "Hide identities"),
        el("p", {}, "Films here are not stored."),
      ),
    );
  }

  browse() {
    this.picker.click();
  }

  show({ entries, atWork, toFetch }, chosen) {
    const count = (...states) => entries.filter(({ state }) => states.includes(state)).length;
    const left = count("waiting") + this.uploads.left;
    this.most = left && Math.max(this.most ?? 0, left);
    Object.assign(this.progress, { hidden: !left, max: this.most || 1, value: this.most - left });
    this.count.textContent = left ? `Analysing, ${left} to go` : tally(entries.length, count("error", "refused"));
    this.clear.hidden = !entries.length;
    this.examples.disabled = atWork.includes("fetching");
    this.examples.title = toFetch ? `Downloads ${toFetch} public films of the NIH Clinical Center from the internet` : "";
    const offer = toFetch ? `Fetch ${toFetch} NIH examples` : "Open the NIH examples";
    this.examples.textContent = this.examples.disabled ? "Fetching…" : offer;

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
      this.act("remove", { id });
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

function tally(files, unscored) {
  const words = `${files || "No"} ${files === 1 ? "file" : "files"}`;
  return unscored ? `${words}, ${unscored} not scored` : words;
}

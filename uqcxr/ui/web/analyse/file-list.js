// The Analyse page's drop zone and list of files.
import { shortened } from "../shared/controls.js";
import { button, el, fill } from "../shared/dom.js";
import { filePicker } from "../shared/drops.js";
import { icon } from "../shared/icons.js";
import { preferences, setPreference } from "../shared/preferences.js";

export class FileList {
  rows = new Map();
  count = el("span", { role: "status" });
  progress = el("progress", { "aria-label": "Files analysed" });
  list = el("div", { class: "file-list", role: "listbox", "aria-label": "Films" });
  most = 0;

  constructor(parent, tab) {
    this.tab = tab;
    this.picker = filePicker(tab.uploads);
    this.clear = button({ class: "button quiet", onclick: () => tab.clear() }, "Clear");
    this.examples = button({ onclick: () => tab.act("fetch_examples") });
    this.hiding = el("input", {
      type: "checkbox",
      onchange: () => setPreference("hideIdentities", this.hiding.checked),
    });
    // After a click Space resets the viewer again, and only Tab gives it to the box.
    const hiding = el(
      "label",
      { onclick: ({ detail }) => detail && setTimeout(() => this.hiding.blur()) },
      this.hiding,
      "Hide identities",
    );
    const dropZone = [icon("upload"), el("b", {}, "Drop films or browse"), el("span", {}, "DICOM, PNG, JPEG, ZIP")];
    parent.append(
      this.picker,
      button({ class: "drop-zone", title: "Choose files (O)", onclick: () => this.picker.click() }, dropZone),
      el("div", { class: "file-list-head" }, this.count, this.clear, this.progress),
      this.list,
      el("div", { class: "file-list-foot" }, this.examples, hiding, el("p", {}, "Films here are not stored.")),
    );
  }

  show(files) {
    const { uploads, underWay, toFetch, chosen } = this.tab;
    const count = (...states) => files.filter(({ state }) => states.includes(state)).length;
    const left = count("waiting") + uploads.waiting.length;
    this.most = left && Math.max(this.most, left);
    Object.assign(this.progress, { hidden: !left, max: this.most || 1, value: this.most - left });
    const doing = `${uploads.isPaused ? "Waiting" : "Analysing"}, ${left} to go`;
    this.count.textContent = left ? doing : tally(files.length, count("error", "refused"));
    this.clear.hidden = !files.length;
    this.hiding.checked = preferences().hideIdentities;
    this.examples.disabled = underWay.has("fetch_examples");
    this.examples.title = toFetch
      ? `Downloads ${toFetch} public films of the NIH Clinical Center from the internet`
      : "";
    const offer = toFetch ? `Fetch ${toFetch} NIH examples` : "Open the NIH examples";
    this.examples.textContent = this.examples.disabled ? "Fetching…" : offer;

    this.rows = new Map(files.map((file) => [file.id, this.#row(file)]));
    const elements = [...this.rows.values()].map(({ element }) => element);
    // Rows that are left in place keep a click that is under way.
    if (elements.length !== this.list.children.length) fill(this.list, elements);
    elements.forEach((element, index) => {
      if (this.list.children[index] !== element) this.list.children[index].replaceWith(element);
    });
    for (const [id, { element }] of this.rows) element.setAttribute("aria-selected", id === chosen);
    if (chosen !== this.chosen) this.rows.get(chosen)?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.chosen = chosen;
  }

  #row({ id, name, thumbnail, state, tone, summary }) {
    const content = [name, state, summary].join();
    if (this.rows.get(id)?.content === content) return this.rows.get(id);
    const remove = (event) => {
      event.stopPropagation();
      this.tab.remove([id]);
    };
    const picture = thumbnail ? el("img", { src: thumbnail, alt: "" }) : state !== "waiting" && icon("blocked");
    const element = el(
      "div",
      { class: `film tone-${tone}`, role: "option", title: name, onclick: () => this.tab.choose(id) },
      el("div", { class: "thumbnail" }, picture),
      el("div", { class: "film-name" }, shortened(name.split("/").at(-1))),
      el("div", { class: "film-summary" }, summary),
      button({ class: "button quiet remove", "aria-label": "Remove", onclick: remove }, icon("close")),
    );
    return { content, element };
  }
}

function tally(files, unscored) {
  const words = `${files || "No"} ${files === 1 ? "file" : "files"}`;
  return unscored ? `${words}, ${unscored} not analysed` : words;
}

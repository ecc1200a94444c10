// A case's film with all that is drawn on it, and beside it an earlier film or the lateral.
import { kbd } from "../shared/controls.js";
import { button, el, fill, whenChanged } from "../shared/dom.js";
import { BoxOverlay } from "../viewer/box-overlay.js";
import { ChestOverlay } from "../viewer/chest-overlay.js";
import { HeatOverlay } from "../viewer/heat-overlay.js";
import { OutlineOverlay } from "../viewer/outline-overlay.js";
import { RulerOverlay } from "../viewer/ruler-overlay.js";
import { Viewer } from "../viewer/viewer.js";
import { EMPTY_READ, isSeen, judgement, nextOutline } from "./read.js";

export class FilmPanes {
  heat = new HeatOverlay();
  outlines = new OutlineOverlay(this.heat);
  panes = ["current", "other"].map((name) => el("div", { class: `pane ${name}` }));
  otherChoices = el("div", { class: "other-choices" });
  strip = el("div", { class: "strip" }, this.otherChoices);
  element = el("div", { class: "films" }, el("div", { class: "panes" }, this.panes), this.strip);
  #contents = [];

  constructor(page, moreKeys, signal) {
    this.page = page;
    const { marking } = page;
    this.chest = new ChestOverlay((ratio) => marking.change((read) => ({ ...read, ratio })));
    this.boxes = new BoxOverlay((box) => marking.addBox(box));
    this.ruler = new RulerOverlay((lengths) => marking.setLengths(lengths));
    const overlays = [this.heat, this.outlines, this.chest, this.ruler, this.boxes];
    this.viewer = new Viewer(this.panes[0], { signal, moreKeys, overlays });
    this.otherViewer = new Viewer(this.panes[1], { signal, leader: this.viewer });
    // Under both films, so that they stay level with each other.
    this.strip.append(this.heat.bar);
    this.chest.onToggle = () => page.draw();
  }

  show(hasDetails) {
    const { shown, model } = this.page.open;
    this.#showFilms(shown, this.page.cache.films, this.page.otherIndex);
    const kind = hasDetails ? (this.heat.kind ?? "consensus") : null;
    whenChanged(this.heat, [shown?.stamp, Boolean(model), hasDetails], () =>
      this.heat.set({ analysis: model, isOn: true, isDetailed: hasDetails, kind }),
    );
    whenChanged(this.element, [shown?.stamp, Boolean(model)], () =>
      this.chest.set({ isOn: false, anatomy: model?.anatomy, isAP: shown?.particulars.View === "AP" }),
    );
    this.#showRead();
  }

  /** The viewer's keys go to the film under the pointer, or else to the case's own. */
  handleKey(key, event) {
    const isForOther = key !== "?" && this.panes[1].matches(":hover");
    return (isForOther && this.otherViewer.handleKey(key, event)) || this.viewer.handleKey(key, event);
  }

  #showRead() {
    const { open } = this.page;
    const [{ chosen, subject, labels }, read] = [open.cursor, open.draft?.read ?? EMPTY_READ];
    whenChanged(this.chest, [open.shown?.stamp, read.ratio], () => this.chest.set({ moved: read.ratio ?? {} }));
    whenChanged(this.outlines, [open.shown?.stamp, Boolean(open.model), read, chosen, subject], () => {
      this.outlines.stateOf = (name, region) => {
        const accepted = judgement(read, name, region);
        if (accepted !== undefined) return accepted ? "accepted" : "rejected";
        if (name === subject && region === nextOutline(read, open.scored(name))) return "next";
        return isSeen(read.marks[name]) ? "found" : "";
      };
      this.boxes.boxes = read.boxes.map((box) => ({ ...box, label: labels.get(box.finding) }));
      this.ruler.lengths = read.lengths;
      this.ruler.nameOf = ({ finding = subject }) => labels.get(finding) ?? "";
      this.heat.set({ findingName: chosen || subject || open.model?.findings[0]?.name });
    });
  }

  /** `otherIndex` is an index into the case's other films, or null. */
  #showFilms(shown, films, otherIndex) {
    const others = shown?.others ?? [];
    const other = others[otherIndex];
    this.panes[1].hidden = !other;
    const noFilm = shown?.hasFilm === false && { fault: "This case has no picture that can be shown here." };
    [noFilm || films.get(shown?.stamp), films.get(other?.stamp)].forEach((fetched, index) => {
      const message = fetched?.fault ?? "Loading the film…";
      const content = fetched?.film ?? message;
      if (this.#contents[index] !== content) (index ? this.otherViewer : this.viewer).show(fetched?.film, message);
      this.#contents[index] = content;
    });
    this.viewer.setCaptions([other && "This case"]);
    this.otherViewer.setCaptions([other?.relation], [other?.particulars.join(" · ")]);
    this.otherChoices.hidden = !others.length;
    const chip = ({ relation }, index) => {
      const onclick = () => this.page.openOtherFilm(index === otherIndex ? null : index);
      return button({ class: "button quiet", "aria-pressed": index === otherIndex, onclick }, relation);
    };
    const title = el("span", { class: "muted" }, "Beside ", kbd("B"));
    whenChanged(this.otherChoices, [others, otherIndex], () => fill(this.otherChoices, title, others.map(chip)));
  }
}

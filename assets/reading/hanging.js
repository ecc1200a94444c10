// A case's film, and beside it an earlier film or the lateral.
import { button, el, fill } from "../viewer/dom.js";
import { Viewer } from "../viewer/viewer.js";
import { kbd, particulars } from "./controls.js";

export class Hanging {
  constructor(moreKeys, onChoose) {
    this.onChoose = onChoose;
    this.panes = ["current", "other"].map((name) => el("div", { class: `pane ${name}` }));
    this.viewers = this.panes.map((pane) => new Viewer(pane, { moreKeys }));
    [this.viewer] = this.viewers;
    this.shown = [];
    this.strip = el("div", { class: "strip" });
    this.element = el("div", { class: "hanging" }, el("div", { class: "panes" }, this.panes), this.strip);
  }

  /** `beside` is an index into the sheet's other films, or null. */
  show(sheet, films, beside) {
    const others = sheet?.others ?? [];
    const other = others[beside];
    this.panes[1].hidden = !other;
    const noFilm = sheet?.hasFilm === false && "This file has no picture that can be shown here.";
    this.#hang(0, films.get(sheet?.stamp), noFilm);
    this.#hang(1, films.get(other?.stamp));
    const { patient, study } = particulars(sheet?.particulars ?? {});
    this.viewer.setCaptions([sheet?.heading, patient.join(" · ")], [other && "This case", study.join(" · ")]);
    this.viewers[1].setCaptions([other?.relation], [other?.particulars.join(" · ")]);
    const drawn = JSON.stringify([others, beside]);
    if (drawn === this.drawn) return;
    this.drawn = drawn;
    const chip = ({ relation }, index) => {
      const onclick = () => this.onChoose(index === beside ? null : index);
      return button({ class: "button quiet", "aria-pressed": index === beside, onclick }, relation);
    };
    this.strip.hidden = !others.length;
    fill(this.strip, el("span", { class: "muted" }, kbd("B"), " Beside"), others.map(chip));
  }

  /** The viewer's keys go to the film under the pointer, or else to the case's own. */
  handleKey(event) {
    return this.viewers[Number(this.panes[1].matches(":hover"))].handleKey(event);
  }

  destroy() {
    for (const viewer of this.viewers) viewer.destroy();
  }

  #hang(index, film, noFilm = false) {
    const message = noFilm || film?.fault || "Loading the film…";
    const wanted = film?.payload ?? message;
    if (this.shown[index] !== wanted) this.viewers[index].show(film?.payload ?? null, message);
    this.shown[index] = wanted;
  }
}

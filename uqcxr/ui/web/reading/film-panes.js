// A case's film, and beside it an earlier film or the lateral.
import { kbd, particulars } from "../shared/controls.js";
import { button, el, fill, whenChanged } from "../shared/dom.js";
import { HeatOverlay } from "../viewer/heat-overlay.js";
import { Viewer } from "../viewer/viewer.js";

export class FilmPanes {
  heat = new HeatOverlay();
  panes = ["current", "other"].map((name) => el("div", { class: `pane ${name}` }));
  strip = el("div", { class: "strip" });
  element = el("div", { class: "films" }, el("div", { class: "panes" }, this.panes), this.strip);
  #contents = [];

  constructor(moreKeys, onChoose, signal) {
    this.onChoose = onChoose;
    this.viewer = new Viewer(this.panes[0], { signal, moreKeys, overlays: [this.heat] });
    this.otherViewer = new Viewer(this.panes[1], { signal });
  }

  /** `beside` is an index into the case's other films, or null. */
  show(shown, films, beside) {
    const others = shown?.others ?? [];
    const other = others[beside];
    this.panes[1].hidden = !other;
    const noFilm = shown?.hasFilm === false && { fault: "This file has no picture that can be shown here." };
    [noFilm || films.get(shown?.stamp), films.get(other?.stamp)].forEach((fetched, index) => {
      const message = fetched?.fault ?? "Loading the film…";
      const content = fetched?.film ?? message;
      if (this.#contents[index] !== content) (index ? this.otherViewer : this.viewer).show(fetched?.film, message);
      this.#contents[index] = content;
    });
    const { patient, study } = particulars(shown?.particulars ?? {});
    this.viewer.setCaptions([shown?.heading, patient.join(" · ")], [other && "This case", study.join(" · ")]);
    this.otherViewer.setCaptions([other?.relation], [other?.particulars.join(" · ")]);
    this.strip.hidden = !others.length;
    const chip = ({ relation }, index) => {
      const onclick = () => this.onChoose(index === beside ? null : index);
      return button({ class: "button quiet", "aria-pressed": index === beside, onclick }, relation);
    };
    const title = el("span", { class: "muted" }, kbd("B"), " Beside");
    whenChanged(this.strip, [others, beside], () => fill(this.strip, title, others.map(chip)));
  }

  /** The viewer's keys go to the film under the pointer, or else to the case's own. */
  handleKey(key, event) {
    const isForOther = key !== "?" && this.panes[1].matches(":hover");
    return (isForOther && this.otherViewer.handleKey(key, event)) || this.viewer.handleKey(key, event);
  }
}

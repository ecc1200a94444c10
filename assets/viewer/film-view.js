import { el, listenForKeys, mounted } from "./dom.js";
import { Findings } from "./findings.js";
import { Viewer } from "./viewer.js";

class FilmView {
  constructor(root) {
    this.stage = el("div", { class: "stage" });
    this.side = el("div", { class: "side" });
    this.frame = root.appendChild(el("div", { class: "film-view" }, this.stage, this.side));
    this.viewer = new Viewer(this.stage, { moreKeys: Findings.KEYS });
    this.findings = new Findings(this.side, { onChoose: (name) => this.viewer.setFinding(name) });
    // The rest of the page has its own uses for Space and the arrows.
    this.stopKeys = listenForKeys(
      (event) =>
        this.frame.matches(":hover, :focus-within") &&
        (this.viewer.handleKey(event) || this.findings.handleKey(event)),
    );
  }

  update({ id, name, film, analysis, finding, boxes, height }) {
    this.frame.style.height = height;
    this.side.hidden = !analysis;
    if (this.id !== String(id)) {
      this.id = String(id);
      this.viewer.show(film);
      this.viewer.setCaptions([name]);
      this.viewer.setAnalysis(analysis);
      this.findings.show(analysis, finding);
    }
    this.viewer.setBoxes(
      boxes.map(([label, left, top, width, height]) => ({ label, left, top, width, height })),
    );
  }

  destroy() {
    this.stopKeys();
    this.viewer.destroy();
  }
}

export default mounted(FilmView);

// One film with its findings, for a page that Python draws. The other end is film_view.py.
import { asFilm, call, reasonOf } from "../shared/client.js";
import { el, mounted } from "../shared/dom.js";
import { listenForKeys } from "../shared/keys.js";
import { preferences } from "../shared/preferences.js";
import { noteSeen } from "../shared/seen.js";
import { BoxOverlay } from "../viewer/box-overlay.js";
import { Findings } from "../viewer/findings.js";
import { HeatOverlay } from "../viewer/heat-overlay.js";
import { OutlineOverlay } from "../viewer/outline-overlay.js";
import { Viewer } from "../viewer/viewer.js";

class FilmView {
  heat = new HeatOverlay();
  boxes = new BoxOverlay();
  side = el("div", { class: "side" });

  constructor(root, _streamlit, signal) {
    const stage = el("div", { class: "stage" });
    this.frame = root.appendChild(el("div", { class: "film-view" }, stage, this.side));
    const overlays = [this.heat, new OutlineOverlay(this.heat), this.boxes];
    this.viewer = new Viewer(stage, { signal, overlays, moreKeys: Findings.KEYS });
    this.findings = new Findings(this.side, { onChoose: (findingName) => this.heat.set({ findingName }) });
    // The rest of the page has its own uses for Space and the arrows.
    const handleKey = (key, event) =>
      this.frame.matches(":hover, :focus-within") &&
      (this.viewer.handleKey(key, event) || this.findings.handleKey(key));
    listenForKeys(root, handleKey, signal);
  }

  async update({ id, name, film: token, analysis, seen, account, finding, boxes, height }) {
    noteSeen(account || preferences().reader, [seen]);
    this.frame.style.height = height;
    this.side.hidden = !analysis;
    this.boxes.boxes = boxes.map(([label, x, y, w, h]) => ({ label, x, y, w, h }));
    this.viewer.refresh();
    if (this.id !== String(id)) {
      this.id = String(id);
      this.viewer.show(null, "Loading the film…");
      this.viewer.setCaptions([name]);
      this.heat.set({ analysis });
      this.findings.show(analysis, finding);
    }
    if (this.viewer.screen.film || token === this.token) return;
    // Each run offers the film anew, and withdraws the offer before.
    this.token = token;
    const film = await call("downloads/offered", { token }).then(asFilm, reasonOf);
    if (token !== this.token) return;
    if (typeof film === "string") this.viewer.show(null, film);
    else this.viewer.show(film);
  }
}

export default mounted(FilmView);

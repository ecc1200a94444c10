// The Analyse page: the list of files, the viewer, and the chosen film's result.
import { Expired, reasonOf } from "../shared/client.js";
import { dismissButton, shortened } from "../shared/controls.js";
import { button, el, fill, mounted, whenChanged } from "../shared/dom.js";
import { acceptDrops, failureList } from "../shared/drops.js";
import { listenForKeys } from "../shared/keys.js";
import { Poller } from "../shared/poller.js";
import { onPreferences, preferences } from "../shared/preferences.js";
import { noteSeen } from "../shared/seen.js";
import { answer, figures, headline, notices } from "../viewer/briefing.js";
import { ChestOverlay } from "../viewer/chest-overlay.js";
import { Findings } from "../viewer/findings.js";
import { HeatOverlay } from "../viewer/heat-overlay.js";
import { OutlineOverlay } from "../viewer/outline-overlay.js";
import { RulerOverlay } from "../viewer/ruler-overlay.js";
import { Viewer } from "../viewer/viewer.js";
import { FileList } from "./file-list.js";
import { TabFiles } from "./tab-files.js";

const RUN_AGAIN_MS = 3000;
const KEYS = [...Findings.KEYS, ["← →", "Previous, next film"], ["O", "Open files"]];

// A module outlives its component, so these survive a visit to another page.
const tab = new TabFiles();
const chosenFindings = new Map();
let listView = "probability";

class AnalysePage {
  heading = el("div", { class: "heading" });
  summary = el("div", { class: "summary" });
  message = el("div", { class: "message", role: "alert" });
  heat = new HeatOverlay((finding) => this.#fetchPlus(finding));
  chest = new ChestOverlay();
  poller = new Poller(this);
  nextRunAt = 0;

  constructor(root, streamlit, signal) {
    this.streamlit = streamlit;
    const [side, stage, list] = ["side", "stage", "list"].map((name) => el("div", { class: name }));
    const result = el("div", { class: "result" }, this.heading, this.summary, list);
    const element = root.appendChild(el("div", { class: "analyse-page" }, side, stage, result));
    this.fileList = new FileList(side, tab);
    const overlays = [this.heat, new OutlineOverlay(this.heat), this.chest, new RulerOverlay()];
    this.viewer = new Viewer(stage, { signal, overlays, moreKeys: KEYS });
    stage.append(this.message);
    this.findings = new Findings(list, {
      onChoose: (findingName) => {
        if (findingName) chosenFindings.set(tab.chosen, findingName);
        this.heat.set({ findingName });
      },
      onView: (view) => (listView = view),
    });
    this.findings.setView(listView);
    listenForKeys(root, (key, event) => this.#handleKey(key, event), signal);
    acceptDrops(element, tab.uploads, signal);
    onPreferences(() => this.draw(), signal);
    tab.addEventListener("change", () => this.draw(), { signal });
    tab.addEventListener("outdated", () => this.poller.now(), { signal });
    signal.addEventListener("abort", () => this.poller.close());
  }

  update({ token, account }) {
    this.account = account;
    tab.useList(token);
    this.draw();
    this.poller.now();
  }

  get idleMs() {
    return tab.isBusy ? 300 : 5000;
  }

  async refresh() {
    try {
      await tab.refresh();
    } catch (error) {
      // Only a run of the page's script makes a new list, and Streamlit starts none when it reconnects.
      if (error instanceof Expired && Date.now() > this.nextRunAt) {
        this.nextRunAt = Date.now() + RUN_AGAIN_MS;
        this.streamlit.setTriggerValue("go", 0);
      }
      throw error;
    }
  }

  /** Film, name and result always change together: none is ever left over from another file. */
  draw() {
    const { hideIdentities, reader } = preferences();
    const files = tab.files.map((file, index) => asShown(file, index, hideIdentities));
    const file = files.find(({ id }) => id === tab.chosen);
    const result = tab.results.get(file?.version);
    noteSeen(
      this.account || reader,
      files.map(({ film }) => film),
    );
    this.fileList.show(files);
    whenChanged(this.summary, [file?.version, file?.name, Boolean(result), hideIdentities], () => {
      this.viewer.show(
        result?.film,
        result?.noFilm ?? (file ? "Analysing…" : "Drop chest X-rays anywhere on this page."),
      );
      this.heat.set({ analysis: result?.analysis });
      this.chest.set({ anatomy: result?.analysis.anatomy, isAP: file?.view === "AP", moved: {} });
      this.findings.show(result?.analysis, chosenFindings.get(tab.chosen));
      fill(this.summary, result && this.#summarise(file, result));
    });
    this.viewer.setCaptions(...(result ? file.captions : []));
    const isSending = tab.underWay.has("send_to_worklist");
    whenChanged(this.heading, [file?.id, file?.name, file?.case, file?.kept, Boolean(result), isSending], () => {
      const send = { onclick: () => tab.sendToWorklist(file.id), title: "Store this film as a case" };
      const action = file?.case
        ? button({ onclick: () => this.streamlit.setTriggerValue("go", file.case) }, `Open case ${file.case}`)
        : button({ ...send, disabled: isSending || !file?.kept }, "Send to worklist");
      fill(this.heading, file && el("h2", {}, shortened(file.name)), result && action);
    });
    this.#drawMessage(hideIdentities);
  }

  #drawMessage(hideIdentities) {
    const { failures } = tab.uploads;
    const lines = [this.poller.trouble, tab.message].filter(Boolean);
    whenChanged(this.message, [lines, failures.length, hideIdentities], () => {
      const parts = [...lines.map((line) => el("p", {}, line)), ...failureList(failures)];
      fill(this.message, parts.length > 0 && [el("div", {}, parts), dismissButton(() => tab.dismiss())]);
    });
  }

  #summarise(file, { analysis, film }) {
    const told = notices(analysis.notices, analysis.forced);
    if (analysis.status === "ok") {
      const tier = answer(analysis.answer, (name) => this.findings.choose(name));
      return el("div", { class: "briefing" }, tier, told, figures(analysis));
    }
    const isRefused = analysis.status === "refused";
    const anyway = [
      el(
        "p",
        { class: "muted" },
        "The model knows frontal chest films only. Its figures for anything else mean nothing.",
      ),
      button({ onclick: () => tab.act("force", { id: file.id }) }, "Analyse anyway"),
    ];
    const title = headline("unscored", isRefused ? "Not analysed" : "Could not be read", analysis.reason);
    return el("div", { class: "briefing refusal" }, title, told, isRefused && film && file.kept && anyway);
  }

  #fetchPlus(finding) {
    return tab.call("grad_cam_plus_plus", { id: tab.chosen, finding }).catch((error) => ({ failure: reasonOf(error) }));
  }

  #handleKey(key, event) {
    if (this.viewer.handleKey(key, event) || this.findings.handleKey(key)) return true;
    const step = { arrowleft: -1, arrowright: 1 }[key];
    if (step) tab.step(step);
    else if (key === "o") this.fileList.picker.click();
    return Boolean(step) || key === "o";
  }
}

/** Heed the switch for hiding identities, which a file's name may also give away. */
function asShown(file, index, hidden) {
  return {
    ...file,
    name: file.example ? "Example film" : hidden ? `Film ${index + 1}` : file.name,
    captions: file.general.map((line, side) => [...(hidden ? [] : file.identity[side]), line]),
  };
}

export default mounted(AnalysePage);

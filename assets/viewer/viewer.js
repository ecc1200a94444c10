// The film viewer: its tools, keys and captions. It knows nothing of Streamlit.
import { button, clamp, el, fill } from "./dom.js";
import { icon } from "./icons.js";
import { KINDS, legendOf, panesOf } from "./maps.js";
import { Raster } from "./raster.js";
import { Screen } from "./screen.js";

const ZOOM_STEP = 1.25;
// A key does as much as a drag of so many pixels.
const KEY_STEP = 30;
const KEYS = [
  ["Drag", "Window and level"],
  ["Right-drag", "Pan (or Shift and drag)"],
  ["Wheel", "Zoom at the pointer"],
  ["+ -", "Zoom in, out"],
  ["Shift Arrows", "Pan"],
  [", .", "Darker, lighter"],
  ["< >", "Less, more contrast"],
  ["=", "Fit to the window"],
  ["I", "Invert"],
  ["Space", "Reset"],
  ["H", "Heatmap on, off"],
  ["M", "Next kind of map"],
  ["[ ]", "Heatmap fainter, stronger"],
  ["?", "This list"],
];

export class Viewer {
  tool = "window";
  kind = "consensus";
  heatOn = true;
  analysis = null;

  /** Decode a film ahead of time, so that `show` is quick. */
  static prepare(film) {
    Raster.of(film).level(Math.max(film.width, film.height) > 1400 ? 1 : 0);
  }

  /** With `onPlus(finding)`, Grad-CAM++ is offered; answer with `setPlus`. */
  constructor(parent, { moreKeys = [], onPlus = null } = {}) {
    this.onPlus = onPlus;
    this.screen = new Screen((state) => this.#showState(state));
    this.corners = ["top left", "top right", "bottom left", "bottom right legend"].map((place) =>
      el("div", { class: `corner ${place}` }),
    );
    this.message = el("div", { class: "viewer-message" });
    this.help = keyList([...KEYS, ...moreKeys]);
    const stage = [this.screen.canvas, this.corners, this.message];
    this.element = el(
      "div",
      { class: "viewer" },
      this.#toolbar(),
      el("div", { class: "viewer-stage" }, stage),
      this.help,
    );
    parent.append(this.element);
    this.#followPointer(this.screen.canvas);
    this.show(null);
  }

  /** Show a film, or without one a message. Boxes go; the analysis and captions stay. */
  show(film, message = "") {
    this.screen.boxes = [];
    this.screen.show(film);
    fill(this.message, !film && message);
    this.#refresh();
  }

  setAnalysis(analysis) {
    this.analysis = analysis;
    this.#refresh();
  }

  setFinding(name) {
    this.findingName = name;
    this.#refresh();
  }

  /** Supply a finding's Grad-CAM++, or the reason why there is none. */
  setPlus(name, { map, failure }) {
    const maps = this.analysis?.findings.find((each) => each.name === name)?.maps;
    if (!maps || maps.plus || maps.failure) return;
    Object.assign(maps, { plus: map, failure });
    this.#refresh();
  }

  setBoxes(boxes) {
    this.screen.boxes = boxes;
    this.screen.repaint();
  }

  setCaptions(left = [], right = []) {
    [left, right].forEach((lines, index) =>
      fill(this.corners[index], lines.filter(Boolean).map((line) => el("div", { dir: "auto" }, line))),
    );
  }

  handleKey({ key, shiftKey }) {
    if (key === "Escape" && !this.help.matches(":popover-open")) return false;
    const pan = (right, down) => shiftKey && (() => this.screen.pan(right * KEY_STEP, down * KEY_STEP));
    const action = {
      arrowleft: pan(2, 0),
      arrowright: pan(-2, 0),
      arrowup: pan(0, 2),
      arrowdown: pan(0, -2),
      ",": () => this.screen.dragWindow(0, KEY_STEP),
      ".": () => this.screen.dragWindow(0, -KEY_STEP),
      "<": () => this.screen.dragWindow(KEY_STEP, 0),
      ">": () => this.screen.dragWindow(-KEY_STEP, 0),
      "+": () => this.screen.zoom(ZOOM_STEP),
      "-": () => this.screen.zoom(1 / ZOOM_STEP),
      "=": () => this.screen.fit(),
      " ": () => this.screen.reset(),
      i: () => this.screen.invert(),
      h: () => this.#set({ heatOn: !this.heatOn }),
      m: () => this.#nextKind(),
      "[": () => this.#setOpacity(this.screen.opacity - 0.1),
      "]": () => this.#setOpacity(this.screen.opacity + 0.1),
      "?": () => this.help.togglePopover(),
      escape: () => this.help.hidePopover(),
    }[key.toLowerCase()];
    if (action) action();
    return Boolean(action);
  }

  destroy() {
    this.screen.destroy();
    this.element.remove();
  }

  get #finding() {
    const finding = this.analysis?.findings.find((each) => each.name === this.findingName);
    return this.screen.film && finding?.maps ? finding : null;
  }

  #offers(kind) {
    return Boolean(kind === "plus" ? this.onPlus : this.#finding?.maps[kind]);
  }

  #set(changes) {
    Object.assign(this, changes);
    this.#refresh();
  }

  #nextKind() {
    // Grad-CAM++ is slow, so a key that passes over it must not start it.
    const kinds = Object.keys(KINDS).filter((kind) => kind !== "plus" && this.#offers(kind));
    const next = kinds[(kinds.indexOf(this.kind) + 1) % kinds.length];
    this.#set({ kind: next ?? "consensus", heatOn: true });
  }

  #setOpacity(opacity) {
    this.screen.opacity = clamp(opacity, 0.1, 1);
    this.#set({ heatOn: true });
  }

  /** Bring the toolbar, legend and panes into line with the choices, once for many changes. */
  #refresh() {
    if (this.refreshing) return;
    this.refreshing = true;
    queueMicrotask(() => {
      this.refreshing = false;
      const finding = this.#finding;
      const kind = this.#offers(this.kind) ? this.kind : "consensus";
      const shown = finding && this.heatOn;
      if (shown && kind === "plus" && !finding.maps.plus && !finding.maps.failure) {
        this.onPlus(finding.name);
      }
      this.screen.panes = shown ? panesOf(finding, kind) : [{}];
      this.screen.repaint();
      fill(this.corners[3], shown && legendOf(finding, kind));
      this.element.classList.toggle("tiled", this.screen.panes.length > 1);
      this.element.dataset.tool = this.tool;
      this.mapTools.hidden = !finding;
      this.slider.value = this.screen.opacity;
      const pressed = [this.tool, shown && "heat", shown && kind];
      for (const [name, toggle] of Object.entries(this.toggles)) {
        toggle.setAttribute("aria-pressed", pressed.includes(name));
        toggle.hidden = name in KINDS && !this.#offers(name);
      }
    });
  }

  #showState(state) {
    this.invertButton.setAttribute("aria-pressed", Boolean(state?.inverted));
    this.element.classList.toggle("painted", Boolean(state));
    if (!state) return fill(this.corners[2]);
    const { film } = this.screen;
    // In shares of the film's own window, which is then 100% wide and has its level at 50%.
    const [black, white] = film.window;
    const share = (value) => `${Number(((value * 100) / (white - black)).toPrecision(3))}%`;
    fill(
      this.corners[2],
      el("div", {}, `W ${share(state.width)}  L ${share(state.level - black)}`),
      el("div", {}, `Zoom ${Math.round(state.scale * 100)}%`),
      el("div", {}, `${film.width} × ${film.height}`),
    );
  }

  #toolbar() {
    const tool = (name, title, onclick) =>
      button({ class: `button quiet tool ${name}`, title, "aria-label": title, onclick }, icon(name));
    const kinds = Object.entries(KINDS).map(([kind, { title, hint }]) => {
      const onclick = () => this.#set({ kind, heatOn: true });
      return [kind, button({ class: "button quiet kind", title: hint, onclick }, title)];
    });
    this.toggles = {
      window: tool("window", "Drag to window and level", () => this.#set({ tool: "window" })),
      pan: tool("pan", "Drag to pan", () => this.#set({ tool: "pan" })),
      heat: tool("heat", "Heatmap on or off (H)", () => this.#set({ heatOn: !this.heatOn })),
      ...Object.fromEntries(kinds),
    };
    this.slider = el("input", {
      type: "range",
      min: 0.1,
      max: 1,
      step: 0.05,
      title: "Heatmap opacity ([ and ])",
      "aria-label": "Heatmap opacity",
      oninput: () => this.#setOpacity(Number(this.slider.value)),
    });
    this.invertButton = tool("invert", "Invert (I)", () => this.screen.invert());
    const kindButtons = kinds.map(([, each]) => each);
    this.mapTools = el("div", { class: "map-tools" }, this.toggles.heat, kindButtons, this.slider);
    return el(
      "div",
      { class: "toolbar", role: "toolbar" },
      this.toggles.window,
      this.toggles.pan,
      tool("zoomOut", "Zoom out (-)", () => this.screen.zoom(1 / ZOOM_STEP)),
      tool("zoomIn", "Zoom in (+)", () => this.screen.zoom(ZOOM_STEP)),
      this.invertButton,
      tool("reset", "Reset (Space)", () => this.screen.reset()),
      this.mapTools,
      tool("keys", "Keys (?)", () => this.help.showPopover()),
    );
  }

  #followPointer(canvas) {
    let last = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      last = event;
    };
    canvas.onlostpointercapture = () => (last = null);
    canvas.onpointermove = (event) => {
      if (last?.pointerId !== event.pointerId) return;
      const move = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (this.tool === "pan" || event.shiftKey || event.buttons > 1) this.screen.pan(...move);
      else this.screen.dragWindow(...move);
      last = event;
    };
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.ondblclick = () => this.screen.fit();
    const onWheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.screen.zoom(Math.exp(-clamp(pixels, -200, 200) / 500), { x: event.offsetX, y: event.offsetY });
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }
}

function keyList(keys) {
  const row = ([names, meaning]) =>
    el(
      "div",
      {},
      el("dt", {}, names.split(" ").map((name) => el("kbd", {}, name))),
      el("dd", {}, meaning),
    );
  const attributes = { class: "key-list", popover: "auto", role: "dialog", "aria-label": "Keys" };
  return el("div", attributes, el("h2", {}, "Keys"), el("dl", {}, keys.map(row)));
}

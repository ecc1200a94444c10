// The film viewer: its toolbar, keys and captions. It knows nothing of Streamlit or of findings.
import { button, el, fill } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { keyName } from "../shared/keys.js";
import { Raster } from "./raster.js";
import { Screen } from "./screen.js";
import { followPointer, panTool, windowTool } from "./tools.js";
import { Viewport } from "./viewport.js";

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
  ["?", "This list"],
];

export const toolButton = (name, title, onclick) =>
  button({ class: `button quiet tool ${name}`, title, "aria-label": title, onclick }, icon(name));

export class Viewer {
  #isRefreshing = false;
  /** A stray touch should not change a film's greys. */
  #usualTool = matchMedia("(pointer: coarse)").matches ? panTool : windowTool;
  #drawingTool = null;

  /** Decode a film ahead of time, so that `show` is quick. */
  static prepare(film) {
    Raster.of(film).level(Math.max(film.width, film.height) > 1400 ? 1 : 0);
  }

  /**
   * Later overlays lie over earlier ones. `signal` ends the viewer.
   * With a `leader` it has no toolbar, and zooms, pans, inverts and resets with that viewer.
   * @param {Element} parent
   * @param {{ signal: AbortSignal, overlays?: import("./types.js").Overlay[], moreKeys?: string[][],
   *   leader?: Viewer }} options
   */
  constructor(parent, { signal, overlays = [], moreKeys = [], leader }) {
    this.overlays = overlays;
    this.leader = leader;
    this.viewport = leader?.viewport ?? new Viewport();
    this.screen = new Screen(this.viewport, overlays, (state) => this.#showState(state), signal);
    this.screens = leader?.screens ?? [];
    this.screens.push(this.screen);
    for (const overlay of overlays) overlay.viewer = this;
    this.corners = ["top left", "top right", "bottom left", "bottom right legend"].map((place) =>
      el("div", { class: `corner ${place}` }),
    );
    this.message = el("div", { class: "viewer-message" });
    this.tools = [windowTool, panTool, ...overlays.flatMap(({ tool }) => tool ?? [])];
    const toolKeys = this.tools.filter(({ key }) => key).map(({ key, title }) => [key.toUpperCase(), title]);
    this.help = keyList([...moreKeys, ...overlays.flatMap(({ keys }) => keys ?? []), ...toolKeys, ...KEYS]);
    this.toolButtons = this.tools.map((tool) =>
      toolButton(tool.name, tool.title + (tool.key ? ` (${tool.key.toUpperCase()})` : ""), () => this.#takeUp(tool)),
    );
    this.invertButton = toolButton("invert", "Invert (I)", () => this.#invert());
    const groups = [
      this.toolButtons,
      [
        toolButton("zoomIn", "Zoom in (+)", () => this.viewport.zoomBy(ZOOM_STEP)),
        toolButton("zoomOut", "Zoom out (-)", () => this.viewport.zoomBy(1 / ZOOM_STEP)),
        this.invertButton,
        toolButton("reset", "Reset (Space)", () => this.#reset()),
      ],
      overlays.map(({ controls }) => controls),
      toolButton("keys", "Keys (?)", () => this.help.showModal()),
    ];
    const toolbar = groups.map((group) => el("div", {}, group));
    const stage = el("div", { class: "viewer-stage" }, this.screen.canvas, this.corners, this.message);
    const bars = overlays.map(({ bar }) => bar);
    const parts = leader ? stage : [el("div", { class: "toolbar", role: "toolbar" }, toolbar), stage, bars, this.help];
    this.element = parent.appendChild(el("div", { class: "viewer" }, parts));
    followPointer(this);
    this.show(null);
  }

  get tool() {
    return this.leader ? this.leader.#usualTool : (this.#drawingTool ?? this.#usualTool);
  }

  /** Show a film, or without one a message. */
  show(film, message = "") {
    this.screen.show(film);
    this.#drawingTool = null;
    if (!this.leader) this.#reset();
    fill(this.message, !film && message);
    this.refresh();
  }

  setCaptions(left = [], right = []) {
    const line = (text) => el("div", { dir: "auto" }, text);
    fill(this.corners[0], left.filter(Boolean).map(line));
    fill(this.corners[1], right.filter(Boolean).map(line));
  }

  handleKey(key, { shiftKey }) {
    if (this.overlays.some((overlay) => overlay.handleKey?.(key))) return true;
    const { screen, viewport } = this;
    const tool = this.tools.find((each) => each.key === key);
    const pan = (right, down) => shiftKey && (() => this.#pan(right * KEY_STEP, down * KEY_STEP));
    const action = {
      arrowleft: pan(2, 0),
      arrowright: pan(-2, 0),
      arrowup: pan(0, 2),
      arrowdown: pan(0, -2),
      ",": () => screen.dragWindow(0, KEY_STEP),
      ".": () => screen.dragWindow(0, -KEY_STEP),
      "<": () => screen.dragWindow(KEY_STEP, 0),
      ">": () => screen.dragWindow(-KEY_STEP, 0),
      "+": () => viewport.zoomBy(ZOOM_STEP),
      "-": () => viewport.zoomBy(1 / ZOOM_STEP),
      "=": () => viewport.fit(),
      " ": () => this.#reset(),
      i: () => this.#invert(),
      escape: this.#drawingTool && (() => this.#takeUp(this.#drawingTool)),
      "?": () => this.help.showModal(),
    }[key];
    if (tool) this.#takeUp(tool);
    else if (action) action();
    return Boolean(tool || action);
  }

  /** Bring the toolbar, legend and canvas up to date, once for many changes. */
  refresh() {
    if (this.#isRefreshing) return;
    this.#isRefreshing = true;
    queueMicrotask(() => {
      this.#isRefreshing = false;
      for (const overlay of this.overlays) overlay.update?.();
      fill(
        this.corners[3],
        this.overlays.map(({ legend }) => legend?.hasChildNodes() && legend),
      );
      this.element.classList.toggle("tiled", this.screen.panes > 1);
      this.screen.canvas.style.cursor = this.tool.cursor;
      for (const [index, each] of this.toolButtons.entries())
        each.ariaPressed = String(this.tools[index] === this.tool);
      this.screen.repaint();
    });
  }

  #takeUp(tool) {
    if (!tool.key) this.#usualTool = tool;
    this.#drawingTool = tool.key && tool !== this.#drawingTool ? tool : null;
    this.refresh();
  }

  #invert() {
    const inverted = !this.screen.window.inverted;
    for (const screen of this.screens) screen.setWindow({ inverted });
  }

  #reset() {
    for (const screen of this.screens) screen.resetWindow();
    for (const overlay of this.overlays) overlay.reset?.();
    this.viewport.fit();
    this.refresh();
  }

  #pan(right, down) {
    if (!this.screen.film) return;
    const { pixel } = this.screen.locate([0, 0]);
    this.viewport.pan([right * pixel[0], down * pixel[1]]);
  }

  #showState(state) {
    this.invertButton.setAttribute("aria-pressed", Boolean(state?.inverted));
    this.element.classList.toggle("painted", Boolean(state));
    if (!state) return fill(this.corners[2]);
    const { film } = this.screen;
    // In shares of the film's own window, which is then 100% wide and has its level at 50%.
    const [black, white] = film.window;
    const share = (value) => `${Number(((value * 100) / (white - black)).toPrecision(3))}%`;
    const window = `W ${share(state.width)}  L ${share(state.level - black)}`;
    const zoom = `${film.width} × ${film.height} at ${Math.round(state.scale * 100)}%`;
    fill(this.corners[2], el("div", {}, window), el("div", {}, zoom));
  }
}

/** A modal dialog, so that no key reaches the page behind it. */
function keyList(keys) {
  const kbd = (name) => el("kbd", {}, name);
  const row = ([names, meaning]) => el("div", {}, el("dt", {}, names.split(" ").map(kbd)), el("dd", {}, meaning));
  const closing = { onclick: () => list.close(), onkeydown: (event) => keyName(event) === "?" && list.close() };
  const list = el(
    "dialog",
    { class: "key-list", "aria-label": "Keys", ...closing },
    el("h2", {}, "Keys"),
    el("dl", {}, keys.map(row)),
  );
  return list;
}

// The lungs and the heart, and the two lines of the cardiothoracic ratio.
import { el, fill } from "../shared/dom.js";
import { endUnder, levelLine, ratioOf } from "./geometry.js";
import { toolButton } from "./viewer.js";

const LINES = { heart_line: "Heart", chest_line: "Chest" };
const level = (left, right, y) => [left, right].map((x) => [x, y]);
/** Where the lines lie on a film without outlines. They measure nothing until both have been moved. */
const UNPLACED = { heart_line: level(0.38, 0.66, 0.6), chest_line: level(0.15, 0.85, 0.72) };

export class ChestOverlay {
  keys = [["C", "Lungs, heart and their ratio"]];
  viewer;
  isOn = false;
  anatomy = null;
  isAP = false;
  /** The lines that the reader has moved. */
  moved = {};
  legend = el("div");
  controls = toolButton("chest", "Lungs, heart and cardiothoracic ratio (C)", () => this.#toggle());
  onToggle = () => {};
  #dragged = {};

  /** `onChange(ratio)` follows a drag that leaves both lines placed. */
  constructor(onChange = (_ratio) => {}) {
    this.onChange = onChange;
  }

  /** Change any of `isOn`, `anatomy`, `isAP` and `moved`. */
  set(changes) {
    Object.assign(this, changes);
    this.viewer.refresh();
  }

  /** Both lines, or null while one of them is not placed. */
  get ratio() {
    const { heart_line, chest_line } = { ...this.anatomy, ...this.moved, ...this.#dragged };
    return heart_line && chest_line ? { heart_line, chest_line } : null;
  }

  get #lines() {
    return { ...UNPLACED, ...this.anatomy, ...this.moved, ...this.#dragged };
  }

  grab(pointer) {
    const [names, lines] = [Object.keys(LINES), this.#lines];
    const shown = this.isOn ? names.map((name) => lines[name]) : [];
    const [index, end] = endUnder(shown, pointer) ?? [];
    if (index === undefined) return undefined;
    const show = (dragged) => {
      this.#dragged = dragged;
      this.viewer.refresh();
    };
    const release = () => {
      const isMoved = names[index] in this.#dragged;
      this.moved = { ...this.moved, ...this.#dragged };
      show({});
      if (isMoved && this.ratio) this.onChange(this.ratio);
    };
    const move = ({ point }) => show({ [names[index]]: levelLine(shown[index], end, point) });
    return { move, release, cancel: () => show({}) };
  }

  paint(pen) {
    if (!this.isOn) return;
    for (const part of ["right_lung", "left_lung", "heart"]) {
      if (this.anatomy) pen.outline(this.anatomy[part], "uncertain", { width: 1, isRounded: true });
    }
    for (const [name, label] of Object.entries(LINES)) {
      pen.measure(this.#lines[name], name in this.moved ? "drawn" : "accent");
      if (!this.anatomy) pen.label(label, this.#lines[name], "text");
    }
  }

  update() {
    const { ratio } = this;
    const title = ratio && `Cardiothoracic ratio ${ratioOf(ratio).toFixed(2)}`;
    const lines = [
      title && el("div", { class: "legend-title" }, title),
      !ratio && el("div", {}, "No outlines here. Drag both lines into place."),
      this.isAP && el("div", {}, "An AP view magnifies the heart"),
    ];
    fill(this.legend, this.isOn && this.viewer.screen.film && lines);
    this.controls.ariaPressed = String(this.isOn);
  }

  handleKey(key) {
    if (key === "c") this.#toggle();
    return key === "c";
  }

  #toggle() {
    this.set({ isOn: !this.isOn });
    this.onToggle();
  }
}

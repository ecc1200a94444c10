// What plugs into a Viewer. heat-overlay.js, box-overlay.js and tools.js are the examples.
import type { Pen } from "./pen.js";
import type { Viewer } from "./viewer.js";

/** Pairs are [x, y], as fractions of the upright film's width and height. */
export interface Pointer {
  point: number[];
  /** How far a CSS pixel reaches on the film. */
  pixel: number[];
  /** CSS pixels to the right and down, since the last move. */
  moved: number[];
}

export interface Drag {
  move(pointer: Pointer): void;
  release?(): void;
}

/** What a drag does while the tool's button is pressed. `name` is also its icon's. */
export interface Tool {
  name: string;
  title: string;
  cursor: string;
  grab(pointer: Pointer, viewer: Viewer): Drag;
}

/** Something drawn over the film. It calls `viewer.refresh()` when it changes. */
export interface Overlay {
  paint(pen: Pen): void;
  /** Set by the viewer that takes it. */
  viewer?: Viewer;
  /** Take a drag that starts on a part of it, before the tool does. */
  grab?(pointer: Pointer): Drag | undefined;
  handleKey?(key: string): boolean;
  /** Bring `controls` and `legend` up to date. */
  update?(): void;
  /** How many times the film is shown side by side. */
  panes?: number;
  /** Rows of the key list: the keys, and what they do. */
  keys?: string[][];
  controls?: Element;
  legend?: Element;
}

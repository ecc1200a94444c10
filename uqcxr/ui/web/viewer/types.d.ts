// What plugs into a Viewer. ruler-overlay.js is an example of it all.
import type { Pen } from "./pen.js";
import type { Viewer } from "./viewer.js";

/** Pairs are [x, y], as fractions of the upright film's width and height. */
export interface Pointer {
  point: number[];
  /** How far a CSS pixel reaches on the film. */
  pixel: number[];
  /** CSS pixels to the right and down, since the last move. */
  moved: number[];
  /** How many CSS pixels from a handle still count as on it. */
  reach: number;
}

export interface Drag {
  move(pointer: Pointer): void;
  release?(): void;
  /** Take back what it has done, as when a second finger joins. */
  cancel?(): void;
}

/** What a drag does while the tool's button is pressed. `name` is also its icon's. */
export interface Tool {
  name: string;
  title: string;
  /** Takes the tool up, and puts it down again. */
  key?: string;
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
  tool?: Tool;
  /** Called for a new film, and when the reader resets the viewer. */
  reset?(): void;
  handleKey?(key: string): boolean;
  /** Bring `controls` and `legend` up to date. */
  update?(): void;
  /** How many times the film is shown side by side. */
  panes?: number;
  /** Rows of the key list: the keys, and what they do. */
  keys?: string[][];
  /** For the toolbar. */
  controls?: Element | Element[];
  /** For the strip under the film. */
  bar?: Element;
  legend?: Element;
}

// Which part of the film is in view. Points are [x, y], as fractions of the upright film's size.
import { clamp } from "../shared/dom.js";

const [LEAST_ZOOM, MOST_ZOOM] = [0.5, 40];

/** Viewers that are given the same one zoom and pan together. */
export class Viewport extends EventTarget {
  zoom = 1;
  /** The point at the middle of a pane. */
  centre = [0.5, 0.5];

  fit() {
    this.#set(1, [0.5, 0.5]);
  }

  /** Move the film by fractions of its size. */
  pan([right, down]) {
    this.#set(this.zoom, [this.centre[0] - right, this.centre[1] - down]);
  }

  /** Zoom, leaving this point where it is on screen. */
  zoomBy(factor, point = this.centre) {
    const zoom = clamp(this.zoom * factor, LEAST_ZOOM, MOST_ZOOM);
    const centre = point.map((at, axis) => at + ((this.centre[axis] - at) * this.zoom) / zoom);
    this.#set(zoom, centre);
  }

  #set(zoom, centre) {
    this.zoom = zoom;
    this.centre = centre.map((at) => clamp(at, 0, 1));
    this.dispatchEvent(new Event("change"));
  }
}

/** Where the film lies in each of the panes that tile a canvas, in the canvas's pixels. */
export class Placement {
  constructor(canvas, film, panes, { zoom, centre }) {
    const grids = Array.from({ length: panes }, (_, index) => {
      const columns = index + 1;
      const width = Math.floor(canvas.width / columns);
      const height = Math.floor(canvas.height / Math.ceil(panes / columns));
      return { columns, width, height, fit: Math.min(width / film.width, height / film.height) };
    });
    this.panes = panes;
    this.pane = grids.reduce((best, grid) => (grid.fit > best.fit ? grid : best));
    /** Canvas pixels to one of the film's. */
    this.scale = this.pane.fit * zoom;
    this.width = film.width * this.scale;
    this.height = film.height * this.scale;
    this.left = this.pane.width / 2 - centre[0] * this.width;
    this.top = this.pane.height / 2 - centre[1] * this.height;
  }

  /** @returns {[number, number]} */
  toPane([x, y]) {
    return [this.left + x * this.width, this.top + y * this.height];
  }

  /** Return the film's point under a point of the canvas, in whichever pane that is. */
  toFilm([x, y]) {
    const [across, down] = this.panes > 1 ? [x % this.pane.width, y % this.pane.height] : [x, y];
    return [(across - this.left) / this.width, (down - this.top) / this.height];
  }
}

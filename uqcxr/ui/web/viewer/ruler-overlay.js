// Measured lines, and the tool that draws one.
import { el, fill } from "../shared/dom.js";
import { endUnder, lengthInWords, lengthOf, onFilm, pixelsBetween } from "./geometry.js";

const LEAST_PIXELS = 3;

export class RulerOverlay {
  viewer;
  lengths = [];
  legend = el("div");
  /** What stands before a length on the film. */
  nameOf = (_length) => "";
  tool = {
    name: "ruler",
    key: "l",
    title: "Measure a length",
    cursor: "cell",
    grab: ({ point }) => this.#drag(this.lengths.length, [onFilm(point), onFilm(point)], 1),
  };
  /** All the lengths, while one of them is being dragged. */
  #moving = null;

  /** `onChange(lengths)` keeps them. Without it, they last until the viewer is reset. */
  constructor(onChange) {
    this.onChange = onChange;
  }

  reset() {
    if (!this.onChange) this.lengths = [];
  }

  grab(pointer) {
    const lines = this.lengths.map(({ line }) => line);
    const found = endUnder(lines, pointer);
    return found && this.#drag(found[0], lines[found[0]], found[1]);
  }

  paint(pen) {
    for (const length of this.#moving ?? this.lengths) {
      pen.measure(length.line, "drawn");
      pen.label(`${this.nameOf(length)} ${lengthInWords(length)}`.trim(), length.line, "drawn");
    }
  }

  update() {
    const { film } = this.viewer.screen;
    const caveat = film?.spacing ? "Millimetres at the detector, which magnifies" : "No scale: lengths are in pixels";
    const isInUse = this.lengths.length > 0 || this.viewer.tool === this.tool;
    fill(this.legend, film && isInUse && !film.spacing?.calibrated && caveat);
  }

  /** A line whose ends meet is taken away. */
  #drag(index, line, end) {
    const show = (lengths) => {
      this.#moving = lengths;
      this.viewer.refresh();
    };
    const move = ({ point, pixel }) => {
      const moved = line.with(end, onFilm(point));
      const length = { ...this.lengths[index], ...lengthOf(moved, this.viewer.screen.film) };
      const isKept = pixelsBetween(moved[0], moved[1], pixel) >= LEAST_PIXELS;
      show(this.lengths.toSpliced(index, 1, ...(isKept ? [length] : [])));
    };
    const release = () => {
      const lengths = this.#moving;
      show(null);
      if (lengths && this.onChange) this.onChange(lengths);
      else if (lengths) this.lengths = lengths;
    };
    return { move, release, cancel: () => show(null) };
  }
}

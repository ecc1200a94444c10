// Labelled boxes over the film.

const COLOUR = "#ff9ad5";

export class BoxOverlay {
  /** `[label, left, top, width, height]` each. */
  boxes = [];

  paint(pen) {
    for (const [label, left, top, width, height] of this.boxes) {
      const [right, bottom] = [left + width, top + height];
      const corners = [
        [left, top],
        [right, top],
        [right, bottom],
        [left, bottom],
      ];
      pen.outline(corners, COLOUR);
      pen.label(label, corners[0], COLOUR);
    }
  }
}

// Labelled boxes over the film, and the tool that draws one.
import { boxBetween } from "./geometry.js";

const LEAST_PIXELS = 5;

export class BoxOverlay {
  viewer;
  /** `{ label, x, y, w, h }` each. */
  boxes = [];
  #drawn = null;

  /** With `onDraw(box)` it has a tool. */
  constructor(onDraw) {
    const grab = ({ point: start }) => ({
      move: ({ point, pixel }) => {
        const box = boxBetween(start, point);
        this.#show(Math.min(box.w / pixel[0], box.h / pixel[1]) < LEAST_PIXELS ? null : box);
      },
      release: () => {
        if (this.#drawn) onDraw(this.#drawn);
        this.#show(null);
      },
      cancel: () => this.#show(null),
    });
    this.tool = onDraw && { name: "box", key: "o", title: "Draw a box round the finding", cursor: "cell", grab };
  }

  paint(pen) {
    for (const { label, x, y, w, h } of [...this.boxes, this.#drawn].filter(Boolean)) {
      const corners = [
        [x, y],
        [x + w, y],
        [x + w, y + h],
        [x, y + h],
      ];
      pen.outline(corners, "drawn");
      if (label) pen.label(label, corners, "drawn");
    }
  }

  #show(box) {
    this.#drawn = box;
    this.viewer.refresh();
  }
}

// What an overlay draws with, in the film's coordinates. Lines and text keep their size at any zoom.
import { clamp } from "../shared/dom.js";

const LABEL_HEIGHT = 20;
/** How far from a corner its rounding begins, as a share of the film's width. */
const ROUNDING = 0.015;
const SHADE = "rgb(0 0 0 / 75%)";

const overlap = (a, b) =>
  a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height && b.top < a.top + a.height;

export class Pen {
  #labels = [];

  /** `pane` counts from 0. `repaint` is called when a picture that was not ready has loaded. */
  constructor(context, placement, pane, repaint) {
    this.context = context;
    this.placement = placement;
    this.pane = pane;
    this.repaint = repaint;
    this.style = getComputedStyle(context.canvas);
  }

  /** Stretch a picture over the whole film. */
  picture(image, opacity) {
    const { context, placement } = this;
    if (!image.complete) {
      context.canvas.ariaBusy = "true";
      image.onload = this.repaint;
      return;
    }
    context.globalAlpha = opacity;
    context.drawImage(image, placement.left, placement.top, placement.width, placement.height);
    context.globalAlpha = 1;
  }

  /** Join points, and the last to the first. A `tone` is the name of one of the palette's colours. */
  outline(points, tone, { width = 1.5, isDashed = false, isRounded = false } = {}) {
    const { context } = this;
    const corners = points.map((point) => this.placement.toPane(point));
    const reach = isRounded ? this.placement.width * ROUNDING : 0;
    const towards = ([x, y], [toX, toY]) => {
      const share = Math.min(reach / (Math.hypot(toX - x, toY - y) || 1), 0.5);
      return [x + (toX - x) * share, y + (toY - y) * share];
    };
    context.beginPath();
    for (const [index, corner] of corners.entries()) {
      context.lineTo(...towards(corner, corners.at(index - 1)));
      context.quadraticCurveTo(...corner, ...towards(corner, corners[(index + 1) % corners.length]));
    }
    context.closePath();
    this.#stroke(tone, width, isDashed);
  }

  /** Draw a line with a ring at each end, by which it can be dragged. */
  measure(line, tone) {
    this.outline(line, tone);
    for (const end of line) {
      this.context.beginPath();
      this.context.arc(...this.placement.toPane(end), 4 * devicePixelRatio, 0, 2 * Math.PI);
      this.#stroke(tone, 1.5, false);
    }
  }

  /** Name a shape, unless it is out of view. Nothing is written until `writeLabels`. */
  label(text, points, tone) {
    const { placement } = this;
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => placement.toPane(point)[axis]));
    const [left, top] = [Math.min(...xs), Math.min(...ys)];
    const shape = { left, top, width: Math.max(...xs) - left, height: Math.max(...ys) - top + 1 };
    if (overlap(shape, { left: 0, top: 0, ...placement.pane })) this.#labels.push({ text, tone, shape });
  }

  /** Put each label above, below or beside its shape, where it hides no other shape or label if that can be. */
  writeLabels() {
    const [{ context }, { pane }, unit] = [this, this.placement, devicePixelRatio];
    const taken = this.#labels.map(({ shape }) => shape);
    context.font = `${13 * unit}px ${this.style.fontFamily}`;
    for (const { text, tone, shape } of this.#labels) {
      const [width, height] = [context.measureText(text).width + 10 * unit, LABEL_HEIGHT * unit];
      const left = shape.left + (shape.width - width) / 2;
      const [above, below] = [shape.top - height - 5 * unit, shape.top + shape.height + 5 * unit];
      const stacked = [0, 0.5, 1, 1.5, 2].flatMap((rows) => [above - rows * height, below + rows * height]);
      const beside = [shape.left + shape.width + 12 * unit, shape.left - width - 12 * unit];
      const level = shape.top + (shape.height - height) / 2;
      const places = [...stacked.map((top) => [left, top]), ...beside.map((x) => [x, level])].map(([x, y]) => ({
        left: clamp(x, 0, pane.width - width),
        top: clamp(y, 0, pane.height - height),
        width,
        height,
      }));
      const place = places.find((each) => !taken.some((other) => overlap(each, other))) ?? places[0];
      taken.push(place);
      context.fillStyle = SHADE;
      context.fillRect(place.left, place.top, width, height);
      context.fillStyle = this.#colour(tone);
      context.fillText(text, place.left + 5 * unit, place.top + 14 * unit);
    }
  }

  #colour(tone) {
    return this.style.getPropertyValue(`--${tone}`);
  }

  /** A dark edge keeps a thin line visible on white anatomy. */
  #stroke(tone, width, isDashed) {
    const [{ context }, unit] = [this, devicePixelRatio];
    context.setLineDash(isDashed ? [6 * unit, 5 * unit] : []);
    Object.assign(context, { lineJoin: "round", strokeStyle: "rgb(0 0 0 / 45%)", lineWidth: (width + 1.5) * unit });
    context.stroke();
    Object.assign(context, { strokeStyle: this.#colour(tone), lineWidth: width * unit });
    context.stroke();
  }
}

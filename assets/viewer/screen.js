// The canvas: where the film lies on it, how it is windowed, and what is drawn over it.
import { clamp, el } from "./dom.js";
import { Raster, windowed } from "./raster.js";

const MOST_ZOOM = 40;
const BOX_COLOUR = "#ff9ad5";

export class Screen {
  /** One pane a picture: `{ heat, label }`. All panes show the same part of the film. */
  panes = [{}];
  boxes = [];
  opacity = 0.55;
  film = null;

  constructor(onPaint) {
    this.canvas = el("canvas", { role: "img", "aria-label": "The film" });
    this.greys = el("canvas");
    this.onPaint = onPaint;
    this.resizing = new ResizeObserver(() => this.paint());
    this.resizing.observe(this.canvas);
  }

  show(film) {
    this.film = film;
    this.sampledAs = null;
    this.reset();
  }

  reset() {
    const [low, high] = this.film?.window ?? [0, 1];
    this.window = { width: high - low, level: (low + high) / 2, inverted: false };
    this.fit();
  }

  fit() {
    // `x` and `y` are the film's point at the middle of a pane, as shares of its size.
    this.view = { zoom: 1, x: 0.5, y: 0.5 };
    this.repaint();
  }

  invert() {
    this.window.inverted = !this.window.inverted;
    this.repaint();
  }

  /** Right widens and down darkens, as in OHIF. Steps shrink with the window, to reach any depth. */
  dragWindow(right, down) {
    const { width, level } = this.window;
    this.window.width = clamp(width * Math.exp(right / 250), 1 / 4096, 4);
    this.window.level = clamp(level + (down / 600) * Math.max(width, 0.02), -0.5, 1.5);
    this.repaint();
  }

  pan(right, down) {
    if (!this.film) return;
    const { width, height } = this.layout().film;
    this.view.x = clamp(this.view.x - (right * devicePixelRatio) / width, 0, 1);
    this.view.y = clamp(this.view.y - (down * devicePixelRatio) / height, 0, 1);
    this.repaint();
  }

  /** Zoom about a point on the canvas, in CSS pixels, or else about the middle. */
  zoom(factor, point) {
    if (!this.film) return;
    const zoom = clamp(this.view.zoom * factor, 0.5, MOST_ZOOM);
    const growth = zoom / this.view.zoom - 1;
    this.view.zoom = zoom;
    const { pane } = this.layout();
    const fromMiddle = (at, size) => (at % (size / devicePixelRatio)) - size / devicePixelRatio / 2;
    const [x, y] = point ? [fromMiddle(point.x, pane.width), fromMiddle(point.y, pane.height)] : [0, 0];
    this.pan(-x * growth, -y * growth);
  }

  /** In device pixels: a pane's size, and the film's place in it. */
  layout() {
    const { width, height } = this.film;
    const grids = this.panes.map((_, index) => {
      const columns = index + 1;
      const pane = {
        width: Math.floor(this.canvas.width / columns),
        height: Math.floor(this.canvas.height / Math.ceil(this.panes.length / columns)),
      };
      return { columns, pane, fit: Math.min(pane.width / width, pane.height / height) };
    });
    const { columns, pane, fit } = grids.reduce((best, grid) => (grid.fit > best.fit ? grid : best));
    const scale = fit * this.view.zoom;
    const film = { scale, width: width * scale, height: height * scale };
    film.left = pane.width / 2 - this.view.x * film.width;
    film.top = pane.height / 2 - this.view.y * film.height;
    return { columns, pane, film };
  }

  repaint() {
    this.frame ??= requestAnimationFrame(() => this.paint());
  }

  paint() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const { canvas } = this;
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (!this.film || Math.min(canvas.width, canvas.height) < 32) return this.onPaint(null);
    const { columns, pane, film } = this.layout();
    const area = this.paintGreys(pane, film);
    const context = canvas.getContext("2d");
    this.panes.forEach(({ heat, label }, index) => {
      context.save();
      context.translate((index % columns) * pane.width, Math.floor(index / columns) * pane.height);
      const gap = this.panes.length > 1 ? devicePixelRatio : 0;
      context.beginPath();
      context.rect(gap, gap, pane.width - 2 * gap, pane.height - 2 * gap);
      context.clip();
      context.drawImage(this.greys, area.left, area.top);
      context.globalAlpha = this.opacity;
      if (heat) context.drawImage(heat, film.left, film.top, film.width, film.height);
      context.globalAlpha = 1;
      for (const box of this.boxes) paintBox(context, box, film);
      if (label) paintLabel(context, label, area.left, area.top, "#dce3ea");
      context.restore();
    });
    this.onPaint({ ...this.window, scale: film.scale });
  }

  /** Bring `greys` up to date, redoing only the steps that changed, and return where it lies. */
  paintGreys(pane, film) {
    const left = Math.max(Math.round(film.left), 0);
    const top = Math.max(Math.round(film.top), 0);
    const width = Math.max(Math.min(Math.round(film.left + film.width), pane.width) - left, 1);
    const height = Math.max(Math.min(Math.round(film.top + film.height), pane.height) - top, 1);
    const area = { left, top, width, height };
    const [sampledAs, windowedAs] = [JSON.stringify([area, film]), JSON.stringify(this.window)];
    if (sampledAs !== this.sampledAs) this.sampled = Raster.of(this.film).sample(film, area);
    if (sampledAs !== this.sampledAs || windowedAs !== this.windowedAs) {
      Object.assign(this.greys, { width, height });
      this.greys.getContext("2d").putImageData(windowed(this.sampled, area, this.window), 0, 0);
    }
    Object.assign(this, { sampledAs, windowedAs });
    return area;
  }

  destroy() {
    cancelAnimationFrame(this.frame);
    this.resizing.disconnect();
  }
}

function paintBox(context, box, film) {
  const [left, top] = [film.left + box.left * film.width, film.top + box.top * film.height];
  context.strokeStyle = BOX_COLOUR;
  context.lineWidth = 2 * devicePixelRatio;
  context.strokeRect(left, top, box.width * film.width, box.height * film.height);
  paintLabel(context, box.label, left, Math.max(top - 21 * devicePixelRatio, 0), BOX_COLOUR);
}

function paintLabel(context, text, left, top, colour) {
  const unit = devicePixelRatio;
  context.font = `${13 * unit}px ${getComputedStyle(context.canvas).fontFamily}`;
  context.fillStyle = "rgb(0 0 0 / 65%)";
  context.fillRect(left, top, context.measureText(text).width + 10 * unit, 20 * unit);
  context.fillStyle = colour;
  context.fillText(text, left + 5 * unit, top + 14 * unit);
}

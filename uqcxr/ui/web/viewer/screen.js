// The canvas: the film in its window, and the overlays on top.
import { clamp, el } from "../shared/dom.js";
import { Pen } from "./pen.js";
import { Raster, windowed } from "./raster.js";
import { Placement } from "./viewport.js";

/** It sends "film" when it is given another. */
export class Screen extends EventTarget {
  film = null;
  window = { width: 1, level: 0.5, inverted: false };
  canvas = el("canvas", { role: "img", "aria-label": "The film" });
  greys = el("canvas");

  constructor(viewport, overlays, onPaint, signal) {
    super();
    this.viewport = viewport;
    this.overlays = overlays;
    this.onPaint = onPaint;
    viewport.addEventListener("change", () => this.repaint(), { signal });
    const resizing = new ResizeObserver(() => this.paint());
    resizing.observe(this.canvas);
    signal.addEventListener("abort", () => resizing.disconnect());
  }

  /** All panes show the same part of the film. */
  get panes() {
    return Math.max(1, ...this.overlays.map(({ panes }) => panes ?? 1));
  }

  get placement() {
    return new Placement(this.canvas, this.film, this.panes, this.viewport);
  }

  show(film) {
    this.film = film;
    this.sampledAs = "";
    // Until the next frame, the canvas holds another film.
    this.onPaint(null);
    this.resetWindow();
    this.dispatchEvent(new Event("film"));
  }

  resetWindow() {
    const [low, high] = this.film?.window ?? [0, 1];
    this.setWindow({ width: high - low, level: (low + high) / 2, inverted: false });
  }

  setWindow(changes) {
    Object.assign(this.window, changes);
    this.repaint();
  }

  /** Right widens and down darkens, as in OHIF. Steps shrink with the window, to reach any depth. */
  dragWindow(right, down) {
    const { width, level } = this.window;
    this.window.width = clamp(width * Math.exp(right / 250), 1 / 4096, 4);
    this.window.level = clamp(level + (down / 600) * Math.max(width, 0.02), -0.5, 1.5);
    this.repaint();
  }

  /** For a place on the canvas in CSS pixels: the film's point there, and the reach of one pixel. */
  locate(place) {
    const [{ placement }, [x, y], unit] = [this, place, devicePixelRatio];
    return { point: placement.toFilm([x * unit, y * unit]), pixel: [unit / placement.width, unit / placement.height] };
  }

  repaint() {
    this.frame ||= requestAnimationFrame(() => this.paint());
  }

  paint() {
    cancelAnimationFrame(this.frame ?? 0);
    this.frame = 0;
    const { canvas, panes } = this;
    canvas.ariaBusy = "false";
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    if (!this.film || Math.min(canvas.width, canvas.height) < 32) return this.onPaint(null);
    const { placement } = this;
    const { columns, width, height } = placement.pane;
    const area = this.#paintGreys(placement);
    const context = canvas.getContext("2d");
    const gap = panes > 1 ? devicePixelRatio : 0;
    for (let pane = 0; pane < panes; pane++) {
      context.save();
      context.translate((pane % columns) * width, Math.floor(pane / columns) * height);
      context.beginPath();
      context.rect(gap, gap, width - 2 * gap, height - 2 * gap);
      context.clip();
      context.drawImage(this.greys, area.left, area.top);
      const pen = new Pen(context, placement, pane, () => this.repaint());
      for (const overlay of this.overlays) overlay.paint(pen);
      pen.writeLabels();
      context.restore();
    }
    this.onPaint({ ...this.window, scale: placement.scale });
  }

  /** Bring `greys` up to date, redoing only the steps that changed, and return where it lies. */
  #paintGreys(placement) {
    const [left, top] = placement.toPane([0, 0]).map((at) => Math.max(Math.round(at), 0));
    const [right, bottom] = placement.toPane([1, 1]).map(Math.round);
    const width = Math.max(Math.min(right, placement.pane.width) - left, 1);
    const height = Math.max(Math.min(bottom, placement.pane.height) - top, 1);
    const area = { left, top, width, height };
    const [sampledAs, windowedAs] = [JSON.stringify(placement), JSON.stringify(this.window)];
    if (sampledAs !== this.sampledAs) this.sampled = Raster.of(this.film).sample(placement, area);
    if (sampledAs !== this.sampledAs || windowedAs !== this.windowedAs) {
      Object.assign(this.greys, { width, height });
      this.greys.getContext("2d").putImageData(windowed(this.sampled, area, this.window), 0, 0);
    }
    this.sampledAs = sampledAs;
    this.windowedAs = windowedAs;
    return area;
  }
}

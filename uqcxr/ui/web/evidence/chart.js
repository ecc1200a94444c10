// A Plotly figure that reports the point or the lasso chosen on it. The other end is panels.py.
import { el, mounted } from "../shared/dom.js";

let loading = null;

function plotly() {
  loading ??= new Promise((resolve) => {
    const src = new URL("../vendor/plotly-basic.min.js", import.meta.url);
    const onerror = () => {
      loading = null;
      setTimeout(() => resolve(plotly()), 1000);
    };
    document.head.append(el("script", { src, onerror, onload: () => resolve(Reflect.get(window, "Plotly")) }));
  });
  return loading;
}

class Chart {
  /** @type {any} */
  plot = el("div", { class: "plot", role: "figure" });
  sizes = new ResizeObserver(() => this.fit());

  constructor(root, streamlit, signal) {
    this.choose = (chosen) => streamlit.setTriggerValue("chosen", chosen);
    // Plotly's styles are the page's, so the figure lies outside the shadow root, and shows through a slot.
    root.append(el("slot"));
    root.getRootNode().host.append(this.plot);
    signal.addEventListener("abort", () => {
      this.sizes.disconnect();
      this.library?.purge(this.plot);
    });
  }

  async update({ figure, reading }) {
    this.plot.setAttribute("aria-label", reading);
    if (figure === this.figure) return;
    this.figure = figure;
    this.library = await plotly();
    // Each chart gets a task of its own, so that the first is painted before the next is drawn.
    await new Promise((resolve) => setTimeout(resolve));
    if (figure !== this.figure || !this.plot.isConnected) return;
    await this.library.newPlot(this.plot, JSON.parse(figure));
    this.plot.on("plotly_click", ({ points: [{ customdata: target }] }) => {
      if (target !== undefined) this.choose({ target });
    });
    this.plot.on("plotly_selected", (event) => event?.lassoPoints && this.choose(event.lassoPoints));
    this.sizes.observe(this.plot);
  }

  fit() {
    const [drawn, { clientWidth, clientHeight }] = [this.plot.querySelector(".main-svg"), this.plot];
    if (clientWidth && (drawn.clientWidth !== clientWidth || drawn.clientHeight !== clientHeight)) {
      this.library.Plots.resize(this.plot);
    }
  }
}

export default mounted(Chart);

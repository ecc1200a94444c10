// The demo's banner and its tour. The other end is ui/demo.py.
import { badge, dismissButton } from "../shared/controls.js";
import { button, el, fill, mounted, whenChanged } from "../shared/dom.js";
import { recall, remember } from "../shared/preferences.js";

/** What stands between backticks is a command. */
const withCommands = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

class Banner {
  constructor(root, streamlit, signal) {
    this.root = root;
    this.streamlit = streamlit;
    const { style } = document.documentElement;
    const sizes = new ResizeObserver(() => style.setProperty("--demo-height", `${root.offsetHeight}px`));
    sizes.observe(root);
    signal.addEventListener("abort", () => sizes.disconnect());
    addEventListener("storage", ({ key }) => key === "uqcxr.tour" && this.#draw(), { signal });
  }

  update(data) {
    this.data = data;
    this.#draw();
  }

  /** The step on screen, or null once the tour is closed. Each run of the demo begins it anew. */
  get #place() {
    const { run, place } = recall(localStorage, "tour", {});
    if (run !== this.data.run) return 0;
    return place === null ? null : Math.min(place, this.data.steps.length - 1);
  }

  #move(place) {
    remember(localStorage, "tour", { run: this.data.run, place });
    this.#draw();
    if (place !== null) this.#open(this.data.steps[place]);
  }

  #open({ page, query }) {
    const target = new URL(`${page}?${new URLSearchParams(query)}`, document.baseURI);
    if (target.pathname !== location.pathname) this.streamlit.setTriggerValue("go", { page, query });
    // The Reading page looks at its address only when it opens.
    else if (query.case && target.search !== location.search) location.assign(target);
  }

  #draw() {
    const [{ statement, shortfall }, place] = [this.data, this.#place];
    whenChanged(this.root, [this.data, place], () => {
      const start = button({ class: "button quiet", onclick: () => this.#move(0) }, "Take the tour");
      const words = el("p", { class: "muted" }, statement, shortfall && [" ", el("b", {}, withCommands(shortfall))]);
      const line = el("div", { class: "statement" }, badge("accent", "Demo"), words, place === null && start);
      fill(this.root, place !== null && this.#step(place), line);
    });
  }

  #step(place) {
    const { steps } = this.data;
    const isLast = place === steps.length - 1;
    const next = () => this.#move(isLast ? null : place + 1);
    return el(
      "section",
      { class: "tour", "aria-label": "Tour" },
      el("div", {}, el("h2", {}, steps[place].title), el("p", { class: "muted" }, `${place + 1} of ${steps.length}`)),
      el("p", { class: "words", role: "status" }, withCommands(steps[place].words)),
      button({ disabled: place === 0, onclick: () => this.#move(place - 1) }, "Back"),
      button({ class: "button primary", onclick: next }, isLast ? "Finish" : "Next"),
      dismissButton(() => this.#move(null)),
    );
  }
}

export default mounted(Banner);

// Reports the film that is clicked on the Errors map. Streamlit ignores clicks in lasso mode.

/** @param {{ data: { chart: string }, setTriggerValue: (name: string, value: number) => void }} given */
export default function ({ data, setTriggerValue }) {
  /** @param {MouseEvent} event */
  const report = ({ target }) => {
    /** @type {any} */
    const plot = target instanceof Element && target.closest(`.st-key-${data.chart} .js-plotly-plot`);
    if (!plot || plot.reportsClicks) return;
    plot.reportsClicks = true;
    plot.on("plotly_click", (/** @type {any} */ { points }) => setTriggerValue("row", points[0].customdata));
  };
  // The chart may be drawn after this runs, so it is looked for when it is pressed.
  document.addEventListener("pointerdown", report, true);
  return () => document.removeEventListener("pointerdown", report, true);
}

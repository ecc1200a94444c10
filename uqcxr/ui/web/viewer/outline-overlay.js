// Thin, labelled outlines of the suspected findings, and dashed ones of a doubtful finding while it is chosen.

export class OutlineOverlay {
  /** What the reader has made of an outline: "accepted", "rejected", "found", "next" to be judged, or nothing. */
  stateOf = (_finding, _region) => "";

  /** It follows a HeatOverlay's analysis and choice, and is hidden with it. */
  constructor(heat) {
    this.heat = heat;
  }

  paint(pen) {
    const { analysis, findingName, isOn } = this.heat;
    if (!isOn || !analysis || pen.placement.panes > 1) return;
    for (const { name, label, call, outlines } of analysis.findings) {
      const isSuspected = call === "positive";
      for (const [region, { points, number }] of (outlines ?? []).entries()) {
        const state = this.stateOf(name, region);
        if (state === "rejected" || !(isSuspected || state || name === findingName)) continue;
        const tone = state === "accepted" ? "drawn" : call;
        pen.outline(points, tone, { width: state === "next" ? 2 : 1.5, isDashed: !isSuspected, isRounded: true });
        pen.label(`${label}${isSuspected ? "" : "?"} ${number}`.trim(), points, tone);
      }
    }
  }
}

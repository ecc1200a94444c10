// The kinds of map that the viewer can lay over a film.
import { el } from "./dom.js";
import { heatPicture } from "./heat.js";

export const KINDS = {
  consensus: { title: "Consensus", hint: "Where the members, on average, see the finding" },
  disagreement: { title: "Disagreement", hint: "Where the members' maps differ" },
  members: { title: "Members", hint: "Each member's own map, side by side" },
  plus: { title: "Grad-CAM++", hint: "The consensus by another method. It takes a few seconds" },
};

/** Return the screen's panes for one finding's map. */
export function panesOf(finding, kind) {
  const map = finding.maps[kind];
  if (!map) return [{}];
  const picture = (cells) => heatPicture(cells, shadingOf(finding, kind).colours);
  if (kind !== "members") return [{ heat: picture(map) }];
  return map.map((cells, index) => ({
    heat: picture(cells),
    label: finding.member_labels[index].toReversed().join("  "),
  }));
}

export function legendOf(finding, kind) {
  const title = el("div", { class: "legend-title" }, `${finding.label} ${finding.percent}`);
  const note = (text) => el("div", { class: "muted" }, text);
  if (!finding.maps[kind]) return [title, note(finding.maps.failure ?? "Working out Grad-CAM++…")];
  if (!finding.peak) return [title, note("No region stands out")];
  const ends = kind === "disagreement" ? ["agree", "differ"] : ["weak", "strong"];
  const bar = el("span", { class: "legend-scale" });
  const stops = shadingOf(finding, kind).scale.map((colour) => `rgb(${colour})`);
  bar.style.background = `linear-gradient(to right, ${stops})`;
  return [
    title,
    el("div", { class: "legend-bar" }, ends[0], bar, ends[1]),
    finding.strength < 0.5 && note("Faint, as the finding is improbable"),
  ];
}

const shadingOf = ({ shading }, kind) => shading[kind] ?? shading.evidence;

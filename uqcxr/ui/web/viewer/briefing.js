import { button, el } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

/**
 * What to know before the findings: how the film was read, why it is flagged, and its age.
 * With `choose(finding)`, a reason that names a finding leads to it.
 */
export function briefing(analysis, choose) {
  const line = (kind, picture, ...text) => el("div", { class: `brief ${kind}` }, icon(picture), el("div", {}, text));
  const reason = ({ text, finding }) =>
    el("li", {}, choose && finding ? button({ class: "link", onclick: () => choose(finding) }, text) : text);
  const priority = el(
    "span",
    { class: "priority", title: "From 0 to 1. The worklist puts the highest first." },
    `priority ${analysis.priority.toFixed(2)}`,
  );
  const triage = analysis.flags.length
    ? line("flagged", "flag", priority, el("b", {}, "Flagged for review"), el("ul", {}, analysis.flags.map(reason)))
    : line("unflagged", "flag", el("b", {}, "Not flagged for review. "), "That rules nothing out.");
  return el(
    "div",
    { class: "briefing" },
    analysis.notices.map((text) => line(analysis.forced ? "notice forced" : "notice", "notice", text)),
    analysis.status === "ok" && triage,
    [analysis.age, ...analysis.limits].map((text) => text && el("p", { class: "muted" }, text)),
  );
}

import { el } from "./dom.js";
import { icon } from "./icons.js";

/** What to know before the findings: how the film was read, why it is flagged, and its age. */
export function briefing(analysis) {
  const line = (kind, picture, text) => el("div", { class: `brief ${kind}` }, icon(picture), text);
  const reasons = analysis.flags.map(({ text }) => text).join(" · ");
  const triage = reasons
    ? line("flagged", "flag", el("p", {}, el("b", {}, "Flagged for review. "), reasons))
    : line("unflagged", "flag", el("p", {}, el("b", {}, "Not flagged. "), "That rules nothing out."));
  return el(
    "div",
    { class: "briefing" },
    analysis.notices.map((text) =>
      line(analysis.forced ? "notice forced" : "notice", "notice", el("p", {}, text)),
    ),
    analysis.status === "ok" && triage,
    [analysis.age, ...analysis.limits].map((text) => text && el("p", { class: "muted" }, text)),
  );
}

// What to know of a film before its findings: its one answer, and how it was read.
import { button, el } from "../shared/dom.js";
import { icon } from "../shared/icons.js";

export const headline = (tone, title, ...lines) =>
  el(
    "div",
    { class: `answer tone-${tone}` },
    el("h3", {}, title),
    lines.map((line) => line && el("p", {}, line)),
  );

export const brief = (tone, ...words) => el("div", { class: `brief tone-${tone}` }, icon("notice"), el("p", {}, words));

/** With `choose(finding)` it names the findings, for a page whose rows do not give their sides. */
export function answer({ tone, title, meaning, named, reasons }, choose) {
  const link = ({ name, words }) => button({ class: "link", onclick: () => choose(name) }, words);
  // "No finding is suspected" must not head a film that is queued for a possible pneumothorax.
  return headline(tone, title, named.length > 0 ? choose && named.map(link) : meaning, ...reasons);
}

export const notices = (texts, isGrave = false) => texts.map((text) => brief(isGrave ? "alert" : "accent", text));

/** The model's other figures, and what it cannot show. */
export const figures = (analysis) => el("p", { class: "muted figures" }, analysis.figures.join(" "));

// A case's row in the worklist.
import { badge, changeBadge, dotted, moment, particulars, shortened, since } from "../shared/controls.js";
import { el } from "../shared/dom.js";

export const HEADINGS = ["Film", "Tier", "Model's answer", "Patient", "Study", "State", "Case"];

const cell = (name, first, second) =>
  el("td", { class: name }, el("div", { class: "first" }, first), el("div", { class: "muted" }, second));

export function caseRow(shown, open) {
  const { patient, study } = particulars(shown.particulars);
  const isAccession = (part) => part.startsWith("Acc. ");
  const picture = shown.thumbnail && el("img", { src: shown.thumbnail, alt: "" });
  const onclick = (event) => {
    // With a modifier, the link opens in a new tab as any other would.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open();
  };
  return el(
    "tr",
    { "data-case": shown.id, onclick },
    el("td", { class: "film" }, el("div", { class: "thumbnail" }, picture)),
    el("td", { class: "tier" }, tierOf(shown)),
    cell("reason", ...reasonsOf(shown)),
    cell("patient", shortened(shown.heading), dotted(patient)),
    cell("study", dotted(study.filter((part) => !isAccession(part))), dotted(study.filter(isAccession))),
    cell("status", ...stateOf(shown)),
    el(
      "td",
      { class: "number" },
      el("a", { href: `reading?case=${shown.id}`, title: "A link to this case" }, `#${shown.id}`),
    ),
  );
}

function tierOf({ blind, answer }) {
  if (blind) return null;
  return answer ? badge(answer.tone, answer.title) : badge("unscored", "Not analysed");
}

function reasonsOf({ blind, answer, reason, queue, changes, reference }) {
  if (!answer) return [null, blind ? "Hidden until you have read it" : reason];
  const finding = ({ name, words }) => el("span", {}, words, " ", changes[name] && changeBadge(changes[name]));
  const others = [...answer.reasons, queue === "audit" && "Drawn at random as an audit"].filter(Boolean);
  if (!answer.named.length && !others.length) others.push("None suspected");
  return [answer.named.map(finding), dotted(reference ? [...others, reference.labels] : others)];
}

function stateOf({ signed, received, openSince, disputed, verdicts }) {
  if (!signed) return [el("span", { title: `Arrived ${moment(received)}` }, `Waiting ${since(received)}`)];
  const isAgreed = new Set(verdicts.map(({ words }) => words)).size === 1;
  const marks = isAgreed ? [verdicts[0].words] : verdicts.map(({ reader, words }) => `${reader}: ${words}`);
  const states = [
    openSince && badge("alert", `Open ${since(openSince)}`),
    disputed.length > 0 && badge("alert", "Disagreement"),
    !openSince && !disputed.length && badge("clear", "Signed"),
  ];
  return [
    [states, " ", isAgreed && dotted(verdicts.map(({ reader }) => reader))],
    el("span", { title: marks.join("\n") }, dotted(marks)),
  ];
}

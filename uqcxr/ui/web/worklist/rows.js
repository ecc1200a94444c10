// A case's row in the worklist.

import { dotted, moment, particulars, since } from "../shared/controls.js";
import { el } from "../shared/dom.js";

export const HEADINGS = ["Film", "Patient", "Study", "Reason", "Waiting", "State", "Case"];
const QUEUES = { flagged: "Flagged", manual: "Read manually", audit: "Audit", unflagged: "Not flagged" };

const cell = (name, first, second) =>
  el("td", { class: name }, el("div", { class: "first" }, first), el("div", { class: "muted" }, second));

export function caseRow(shown, open) {
  const { patient, study } = particulars(shown.particulars);
  const [reason, ...more] = shown.blind ? ["Hidden until you have read it"] : shown.reasons;
  const picture = shown.thumbnail && el("img", { src: shown.thumbnail, alt: "" });
  const isDisputed = shown.disputed.length > 0;
  const isAgreed = new Set(shown.verdicts.map(({ words }) => words)).size === 1;
  const verdicts = isAgreed
    ? [shown.verdicts[0].words]
    : shown.verdicts.map(({ reader, words }) => `${reader}: ${words}`);
  const lead = isDisputed ? `Readers disagree on ${shown.disputed.join(", ").toLowerCase()}` : reason;
  const onclick = (event) => {
    // With a modifier, the link opens in a new tab as any other would.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open();
  };
  const signed = isDisputed ? ["disputed", "Disagreement"] : ["signed", "Signed"];
  const [kind, word] = shown.signed ? signed : [shown.queue, QUEUES[shown.queue] ?? "Unread"];
  const state = el("span", { class: `state ${kind}` }, word);
  const readers = shown.verdicts.map((verdict) => verdict.reader);
  const row = el(
    "tr",
    { "data-case": shown.id, class: shown.queue ?? "blind", onclick },
    el("td", {}, el("div", { class: "thumbnail" }, picture)),
    cell("patient", el("bdi", {}, shown.heading), dotted(patient)),
    cell(
      "study",
      dotted(study.filter((part) => !part.startsWith("Acc. "))),
      dotted(study.filter((part) => part.startsWith("Acc. "))),
    ),
    cell("reason", lead, dotted(verdicts.length ? verdicts : more)),
    el("td", { title: `Arrived ${moment(shown.received)}` }, !shown.signed && since(shown.received)),
    cell("status", state, dotted(readers)),
    el("td", {}, el("a", { href: `reading?case=${shown.id}`, title: "A link to this case" }, `#${shown.id}`)),
  );
  row.querySelector(".reason").title = [...shown.reasons, ...verdicts].join("\n");
  return row;
}

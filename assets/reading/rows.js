// The lines of the worklist: a case, and a batch of films on its way in.
import { button, el } from "../viewer/dom.js";
import { icon } from "../viewer/icons.js";
import { dotted, moment, particulars, since } from "./controls.js";

export const HEADINGS = ["Film", "Patient", "Study", "Reason", "Waiting", "State", "Case"];
const QUEUES = { flagged: "Flagged", manual: "Read manually", audit: "Audit", unflagged: "Not flagged" };

const cell = (name, first, second) =>
  el("td", { class: name }, el("div", { class: "first" }, first), el("div", { class: "muted" }, second));

export function caseRow(sheet, open) {
  const { patient, study } = particulars(sheet.particulars);
  const [reason, ...more] = sheet.blind ? ["Hidden until you have read it"] : sheet.reasons;
  const picture = sheet.thumbnail && el("img", { src: `data:image/jpeg;base64,${sheet.thumbnail}`, alt: "" });
  const last = sheet.verdicts.at(-1);
  const onclick = (event) => {
    // With a modifier, the link opens in a new tab as any other would.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open();
  };
  const state = el("span", { class: `state ${sheet.signed ? "signed" : sheet.queue}` }, sheet.signed ? "Signed" : (QUEUES[sheet.queue] ?? "Unread"));
  const readers = sheet.verdicts.map((verdict) => verdict.reader);
  const row = el(
    "tr",
    { "data-case": sheet.id, class: sheet.queue ?? "blind", onclick },
    el("td", {}, el("div", { class: "thumbnail" }, picture)),
    cell("patient", el("bdi", {}, sheet.heading), dotted(patient)),
    cell("study", dotted(study.filter((part) => !part.startsWith("Acc. "))), dotted(study.filter((part) => part.startsWith("Acc. ")))),
    cell("reason", reason, last ? last.words : more.join(" · ")),
    el("td", { title: `Arrived ${moment(sheet.received)}` }, !sheet.signed && since(sheet.received)),
    cell("status", state, dotted(readers)),
    el("td", {}, el("a", { href: `reading?case=${sheet.id}`, title: "A link to this case" }, `#${sheet.id}`)),
  );
  row.querySelector(".reason").title = sheet.reasons.join("\n");
  return row;
}

export function intakeLine({ running, tally, fault }, { left, failure }, dismiss) {
  const done = Object.values(tally).reduce((sum, count) => sum + count, 0);
  const counts = Object.entries(tally).map(([word, count]) => `${count} ${word}`).join(", ");
  const isBusy = running || left > 0;
  if (!(isBusy || done || fault || failure)) return null;
  return el(
    "p",
    {},
    isBusy && [el("progress", left > 1 ? { max: done + left, value: done } : {}), left ? `Adding films, ${left} to go.` : "Loading the examples…"],
    done > 0 && el("span", {}, `${done === 1 ? "1 file" : `${done} files`}: ${counts}.`),
    el("span", { class: "fault gap" }, failure ?? fault),
    !isBusy && button({ class: "button quiet", "aria-label": "Dismiss", onclick: dismiss }, icon("close")),
  );
}

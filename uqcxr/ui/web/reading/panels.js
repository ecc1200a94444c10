// The Reading page's words: what to know of a case, and what stands in place of one.

import { askInDialog, kbd, moment, notice, since } from "../shared/controls.js";
import { button, el } from "../shared/dom.js";
import { isFiltered } from "../shared/preferences.js";
import { answer, brief, figures, headline, notices } from "../viewer/briefing.js";
import { reportInWords } from "./report-pane.js";

const LONGEST_TOLD = 200;

export function caseBriefing({ shown, model, isUnblinded, awaitsTelling }, hasDetails, tell) {
  const seen = isUnblinded && "You have already seen its answer on this film, so the read is recorded as not blind.";
  const title = shown.firstRead?.wasBlind ? "Your first read. " : "Your first read, not blind. ";
  return el(
    "div",
    { class: "briefing" },
    shown.blind && headline("accent", "Read first", "The model appears once you commit your own read.", seen),
    !shown.blind && !shown.analysed && headline("unscored", "Not analysed", shown.reason, "Read it yourself."),
    model && [answer(model.answer), hasDetails && figures(model)],
    shown.reference && brief("routine", shown.reference.labels, ". ", shown.reference.comparison),
    shown.queue === "audit" && brief("accent", "Drawn at random as an audit."),
    notices(model?.notices.length > shown.notices.length ? model.notices : shown.notices),
    awaitsTelling && brief("alert", `Open for ${since(shown.openSince)}. `, act("Record who was told", "K", tell)),
    shown.disputed.length > 0 && brief("alert", `Readers disagree on ${shown.disputed.join(", ").toLowerCase()}.`),
    shown.firstRead && el("p", { class: "verdict" }, el("b", {}, title), shown.firstRead.words),
    shown.verdicts.map(verdictLine),
    shown.told.map(toldLine),
  );
}

const quoted = (note) => note && [" ", el("q", { dir: "auto" }, note)];
const byWhom = ({ reader, mine, signed }) => [el("bdi", {}, mine ? "you" : reader), `, ${moment(signed)}. `];

/** The reader's own marks and report are in the list and the fields. */
function verdictLine(verdict) {
  const { mine, words, note, text } = verdict;
  const report = text && el("details", {}, el("summary", {}, "Report"), el("p", { dir: "auto" }, reportInWords(text)));
  return el(
    "div",
    { class: "verdict" },
    el("b", {}, "Signed by ", byWhom(verdict)),
    !mine && [words, quoted(note), report],
  );
}

const toldLine = (told) => el("p", { class: "verdict" }, el("b", {}, "Passed on by ", byWhom(told)), quoted(told.note));

/** Resolve with the name, or with "" if that is left for later. */
export async function askWhoWasTold(root, id, labels) {
  // A key or two that were meant for the next case must not pass for a name.
  const rules = { required: "", pattern: "(\\s*\\S){3}.*", maxlength: LONGEST_TOLD, spellcheck: "false" };
  const input = el("input", { "aria-label": "Who was told", placeholder: "Name, and how", dir: "auto", ...rules });
  const why = `Case ${id}: ${labels.join(", ").toLowerCase()}. It stays open on the worklist until this is recorded.`;
  const choices = [
    act("Later", "Esc", ({ currentTarget }) => currentTarget.closest("dialog").close()),
    el("button", { class: "button primary", value: "yes" }, "Record"),
  ];
  const parts = [el("p", { class: "muted" }, why), input, el("div", { class: "actions" }, choices)];
  return (await askInDialog(root, "Who was told?", parts)) ? input.value.trim() : "";
}

const act = (label, key, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, label, kbd(key));

export function ending({ signed, skipped, revisit, leave }) {
  const cases = (count) => (count === 1 ? "1 case" : `${count} cases`);
  const words = [
    signed > 0 && `You signed ${cases(signed)}.`,
    skipped ? `You skipped ${cases(skipped)}.` : "New cases open here as they arrive.",
  ];
  return notice(
    skipped ? "That was the last case" : isFiltered() ? "No further case matches your filters" : "Nothing more to read",
    words.filter(Boolean).join(" "),
    skipped > 0 && act("Read the skipped", "Enter", revisit, "primary"),
    act("Worklist", "W", leave),
  );
}

export const absence = (why, { next, leave }) =>
  notice(why, null, act("Next case", "→", next, "primary"), act("Worklist", "W", leave));

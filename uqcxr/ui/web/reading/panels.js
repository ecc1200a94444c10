// The Reading page's words: what to know of a case, and what stands in place of one.

import { kbd, moment, notice } from "../shared/controls.js";
import { button, el } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { isFiltered } from "../shared/preferences.js";
import { briefing } from "../viewer/briefing.js";

const brief = (kind, picture, title, ...words) =>
  el("div", { class: `brief ${kind}` }, icon(picture), el("p", {}, title && el("b", {}, `${title}. `), words));

export function caseBriefing(shown, model, isUnblinded, choose) {
  const notices = shown.notices.map((text) => brief("notice", "notice", null, text));
  const lines = [];
  if (shown.blind) {
    const caveat =
      isUnblinded && " You have already seen its answer on this film, so the read is recorded as not blind.";
    lines.push(
      notices,
      brief("notice", "heat", "Read first", "The model appears once you commit your own read.", caveat),
    );
  } else if (!shown.analysed) {
    lines.push(notices, brief("forced", "blocked", ...shown.reasons));
  } else if (model) {
    lines.push(
      shown.queue === "audit" && brief("notice", "notice", "Audit", "Drawn at random."),
      briefing(model, choose),
    );
  }
  const title = shown.firstRead?.wasBlind ? "Your first read. " : "Your first read, not blind. ";
  const first = shown.firstRead && el("p", { class: "verdict" }, el("b", {}, title), shown.firstRead.words);
  const dispute =
    shown.disputed.length > 0 &&
    brief("forced", "notice", `Readers disagree on ${shown.disputed.join(", ").toLowerCase()}`);
  return el("div", { class: "briefing" }, lines, first, dispute, shown.verdicts.map(verdictLine));
}

function verdictLine({ reader, mine, signed, words, note }) {
  const signature = el("b", {}, "Signed by ", el("bdi", {}, mine ? "you" : reader), `, ${moment(signed)}. `);
  return el("p", { class: "verdict" }, signature, words, note && [" ", el("q", { dir: "auto" }, note)]);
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

// The Reading page's keys.
import { Findings } from "../viewer/findings.js";
import { MARK_KEYS } from "./checklist.js";

export const KEYS = [
  ...Findings.KEYS,
  ["P A U", "Present, absent, unsure"],
  ["Backspace", "Take the mark away"],
  ["R", "Mark the rest absent"],
  ["N", "Write a note; Esc leaves it"],
  ["Enter", "Sign, and open the next case"],
  ["Z", "Undo a mark, then a signature"],
  ["← →", "Previous case, skip to the next"],
  ["B", "Earlier film or lateral beside"],
  ["W", "Back to the worklist"],
];

/** Do what a key means on the page, and return whether it means anything. */
export function handleKey(page, key, event) {
  const { note, films, checklist } = page.layout;
  if (note.reclaims(key)) return false;
  if (films.handleKey(key, event) || checklist.handleKey(key)) return true;
  const markChosen = (mark) => () => {
    page.mark(
      () => ({ [checklist.chosen]: mark }),
      () => mark && checklist.step(1),
    );
  };
  const repeating = {
    ...Object.fromEntries(Object.entries(MARK_KEYS).map(([letter, mark]) => [letter, markChosen(mark)])),
    arrowup: () => page.whenLoaded(() => checklist.step(-1)),
    arrowdown: () => page.whenLoaded(() => checklist.step(1)),
  }[key];
  // A key that is held down must not sign, skip or undo case after case.
  const single = {
    backspace: markChosen(null),
    delete: markChosen(null),
    r: () => page.markRest(),
    n: () => note.element.focus(),
    enter: () => page.sign(),
    z: () => page.undo(),
    arrowleft: () => page.back(),
    arrowright: () => page.skip(),
    b: () => page.nextBeside(),
    w: () => page.leave(),
  }[key];
  (repeating ?? (event.repeat ? null : single))?.();
  return Boolean(repeating ?? single);
}

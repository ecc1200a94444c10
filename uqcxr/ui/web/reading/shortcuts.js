// The Reading page's keys.
import { MARK_KEYS, SIDE_KEYS } from "./finding-row.js";

export const KEYS = [
  ["P A U", "Present, absent, unsure"],
  ["R", "Mark the rest absent"],
  ["Enter", "Sign, and open the next case"],
  ["↑ ↓", "Previous, next finding"],
  ["F", "Find a finding by its name"],
  ["Backspace", "Take the mark away"],
  ["1 2 3", "Right, left, both sides"],
  ["Y X", "Accept, reject an outline"],
  ["V", "Report the ratio"],
  ["T N", "Edit the report, write a note; Esc leaves"],
  ["Shift C", "Copy the report"],
  ["K", "Record who was told"],
  ["Z", "Undo a change, then a signature"],
  ["← →", "Previous case, skip to the next"],
  ["B", "Earlier film or lateral beside"],
  ["D", "Details"],
  ["W", "Back to the worklist"],
];

const forKeys = (keys, act) => Object.fromEntries(Object.entries(keys).map(([key, it]) => [key, () => act(it)]));

/** Do what a key means on the page, and return whether it means anything. */
export function handleKey(page, pressed, event) {
  const { marking, signing, layout } = page;
  if (layout.typing.reclaims(pressed)) return false;
  // A search may hide the chosen finding, so the keys are its own for as long as it shows.
  if (page.open.cursor.search) {
    if (pressed === "escape") marking.find("");
    else if (pressed !== "tab") layout.typing.start(layout.checklist.search);
    return false;
  }
  const key = pressed === "c" && event.shiftKey ? "copy" : pressed;
  if (layout.films.handleKey(key, event)) return true;
  const repeating = {
    ...forKeys(MARK_KEYS, (mark) => marking.markChosen(mark)),
    ...forKeys({ arrowup: -1, arrowdown: 1 }, (by) => marking.whenLoaded((cursor) => cursor.step(by))),
  }[key];
  // A key that is held down must not sign, skip or undo case after case.
  const single = {
    ...forKeys({ backspace: null, delete: null }, (mark) => marking.markChosen(mark)),
    ...forKeys(SIDE_KEYS, (side) => marking.setSide(side)),
    ...forKeys({ y: true, x: false }, (accepted) => marking.judgeNextOutline(accepted)),
    r: () => marking.markRest(),
    v: () => marking.toggleRatio(),
    f: () => layout.typing.start(layout.checklist.search),
    n: () => layout.typing.start(layout.note.element),
    t: () => layout.report.edit(),
    copy: () => layout.report.copy(),
    enter: () => signing.sign(),
    k: () => signing.tell(),
    z: () => signing.undo(),
    arrowleft: () => page.back(),
    arrowright: () => page.skip(),
    b: () => page.nextOtherFilm(),
    d: () => page.toggleDetails(),
    w: () => page.leave(),
  }[key];
  (repeating ?? (event.repeat ? null : single))?.();
  return Boolean(repeating ?? single);
}

// One finding on the Reading page: what the model and the earlier film say of it, and what the reader does.
import { changeBadge, kbd } from "../shared/controls.js";
import { button, el } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { findingBar, findingWords } from "../viewer/findings.js";
import { lengthInWords } from "../viewer/geometry.js";
import { isSeen, judged, judgement, marked, nextOutline, sided } from "./read.js";

export const MARK_KEYS = { p: "present", a: "absent", u: "unsure" };
export const SIDE_KEYS = { 1: "right", 2: "left", 3: "both" };

const capital = (word) => word[0].toUpperCase() + word.slice(1);

export function findingRow(name, { open, marking, layout }, hasDetails) {
  const { shown, model, cursor, draft } = open;
  const finding = shown.findings.find((each) => each.name === name);
  const [scored, { read }] = [open.scored(name), draft];
  const change = shown.changes[name];
  const isNamed = Boolean(model) && cursor.open.includes(name);
  // A click on a control goes on to the row, which chooses the finding.
  const control = (title, isPressed, edit, attributes, ...content) => {
    const state = { title, "aria-label": title, "aria-pressed": isPressed, tabindex: -1 };
    return button({ ...state, ...attributes, onclick: () => marking.change(edit) }, content);
  };
  const row = { name, read, control, isSubject: cursor.subject === name };
  const call = scored && (isNamed || hasDetails) && callOf(scored, isNamed);
  const earlier = finding.earlier && el("span", { class: "muted earlier" }, `earlier: ${finding.earlier}`);
  const title = el("span", { class: "check-name" }, el("span", {}, finding.label), change && changeBadge(change));
  const parts = [
    isNamed && outlines(row, scored),
    isNamed &&
      !hasDetails &&
      !scored.outlines.length &&
      scored.maps &&
      mapOffer(layout.films.heat, cursor.chosen === name),
    finding.hasSides && isSeen(read.marks[name]) && sides(row),
    drawings(row),
    call && earlier,
  ];
  return el(
    "div",
    {
      class: `check ${isNamed ? "named" : ""} ${scored?.call ?? ""}`,
      role: "listitem",
      "data-finding": name,
      "aria-current": cursor.chosen === name,
      onclick: () => marking.whenLoaded((now) => now.choose(name)),
    },
    el("div", { class: "check-head" }, title, call || earlier, marker(row)),
    hasDetails && model && details(scored, cursor.chosen === name),
    el("div", { class: "check-parts" }, parts),
  );
}

const callOf = ({ call, word, percent }, isNamed) =>
  el("span", { class: "check-call" }, isNamed && call !== "positive" ? "possible" : word, " ", el("b", {}, percent));

function marker({ name, read, control }) {
  const each = ([key, mark]) => {
    const isSet = read.marks[name] === mark;
    const edit = (now) => marked(now, { [name]: isSet ? null : mark });
    return control(capital(mark), isSet, edit, { class: mark, value: mark }, key.toUpperCase());
  };
  return el("span", { class: "marker" }, Object.entries(MARK_KEYS).map(each));
}

function outlines({ name, read, control, isSubject }, scored) {
  const next = isSubject ? nextOutline(read, scored) : -1;
  return scored.outlines.map(({ number, place }, region) => {
    const state = judgement(read, name, region);
    const choice = (title, accepted, picture, key) => {
      const edit = (now) => judged(now, scored, region, state === accepted ? undefined : accepted);
      return control(title, state === accepted, edit, { class: picture }, icon(picture), region === next && kbd(key));
    };
    const words = el("span", {}, `${number} ${place || "outline"}`.trim());
    const choices = [
      choice("Accept the outline", true, "accept", "Y"),
      choice("Reject the outline", false, "close", "X"),
    ];
    return el("span", { class: `chip ${state === false ? "rejected" : ""}` }, words, choices);
  });
}

/** For a finding without outlines. M shows the chosen finding's map, so no other row names that key. */
function mapOffer(heat, isChosen) {
  const onclick = () => heat.set({ kind: "consensus", isOn: true });
  return el(
    "span",
    { class: "chip" },
    button({ tabindex: -1, class: null, onclick }, "no outline: show its map", isChosen && kbd("M")),
  );
}

function sides({ name, read, control, isSubject }) {
  const each = ([key, side]) => {
    const edit = (now) => sided(now, name, side);
    return control(capital(side), read.sides[name] === side, edit, { class: "side" }, side, isSubject && kbd(key));
  };
  return el("span", { class: "chip" }, Object.entries(SIDE_KEYS).map(each));
}

function drawings({ name, read, control }) {
  const chips = (kind, wordsOf) =>
    read[kind].map((drawn, index) => {
      const edit = (now) => ({ ...now, [kind]: now[kind].toSpliced(index, 1) });
      const remove = control("Remove", null, edit, { class: "close" }, icon("close"));
      return drawn.finding === name && el("span", { class: "chip drawn" }, el("span", {}, wordsOf(drawn)), remove);
    });
  return [chips("lengths", lengthInWords), chips("boxes", () => "box")];
}

function details(scored, isChosen) {
  if (!scored) return el("p", { class: "muted" }, "Not learned by this model.");
  return el("div", { class: "findings" }, findingBar(scored), isChosen && Object.values(findingWords(scored)));
}

// The reading room's layout. It draws what the room tells it, and decides nothing.
import { button, el, fill } from "../viewer/dom.js";
import { Findings } from "../viewer/findings.js";
import { Checklist } from "./checklist.js";
import { dotted, kbd, menu, particulars, switches } from "./controls.js";
import { Hanging } from "./hanging.js";
import { caseBriefing } from "./panels.js";

const KEYS = [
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

export class Frame {
  #drawn = new Map();

  constructor(root, room, { findings, longestNote, user }) {
    const action = (key, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, el("span"), kbd(key));
    this.hanging = new Hanging(KEYS, (index) => room.openBeside(index));
    this.checklist = new Checklist(findings, {
      onChoose: (name) => this.hanging.viewer.setFinding(name),
      onMark: (name, mark) => room.mark({ [name]: mark }),
    });
    this.note = el("textarea", {
      rows: 1,
      dir: "auto",
      maxlength: longestNote,
      // Some browsers check spelling on a server.
      spellcheck: "false",
      "aria-label": "Note",
      placeholder: "Note (N)",
      oninput: () => room.write(this.note.value),
      onkeydown: (event) => this.#handleNoteKey(event, room),
    });
    this.actions = {
      undo: action("Z", () => room.undo(), "quiet"),
      rest: action("R", () => room.markRest()),
      sign: action("Enter", () => room.sign(), "primary"),
    };
    this.reader = button({ class: "button quiet reader", title: "Who signs", disabled: Boolean(user), onclick: () => room.askReader() });
    for (const name of ["patient", "left", "summary", "instead", "said", "saved"]) this[name] = el("div", { class: name });
    this.said.role = "status";
    this.banner = el("div", { class: "banner", role: "alert", hidden: true });
    const step = (arrow, title, onclick) => button({ class: "button quiet", title, "aria-label": title, onclick }, arrow);
    const bar = [
      this.patient,
      step("←", "Previous case", () => room.back()),
      this.left,
      step("→", "Skip to the next case", () => room.skip()),
      switches(room.line.closing.signal, () => room.preferencesChanged()),
      menu("Case", () => room.menuItems()),
      this.reader,
    ];
    const signing = el("div", { class: "signing" }, this.note, el("div", { class: "actions" }, this.actions.rest, this.actions.sign));
    this.desk = el("div", { class: "desk" }, this.hanging.element, el("div", { class: "panel" }, this.summary, this.checklist.element, signing));
    const keys = button({ class: "button quiet", onclick: () => this.hanging.viewer.handleKey({ key: "?" }) }, "All keys", kbd("?"));
    const foot = el("div", { class: "foot" }, this.said, this.actions.undo, el("span", { class: "gap" }), this.saved, keys);
    root.classList.add("room");
    fill(root, el("div", { class: "head" }, bar), this.banner, this.desk, this.instead, foot);
  }

  /** Name, film, model and marks always change together: none is left over from another case. */
  showCase({ sheet, model, isUnblinded, films, beside, draft }) {
    this.hanging.show(sheet, films, beside);
    this.whenChanged("model", [sheet?.stamp, Boolean(model)], () => {
      this.hanging.viewer.setAnalysis(model);
      this.checklist.show(model);
    });
    this.whenChanged("sheet", [sheet, Boolean(model), isUnblinded], () => {
      const { patient, study } = particulars(sheet?.particulars ?? {});
      const line = el("span", { class: "muted" }, sheet && dotted([...patient, ...study, `#${sheet.id}`]));
      fill(this.patient, el("h2", {}, el("bdi", {}, sheet?.heading)), line);
      fill(this.summary, sheet && caseBriefing(sheet, model, isUnblinded, (name) => this.checklist.choose(name)));
    });
    this.checklist.setMarks(draft?.marks ?? {});
    this.note.disabled = !draft;
    if (this.note.value !== (draft?.note ?? "")) this.note.value = draft?.note ?? "";
  }

  /** Put a notice in place of the case, or with no `state` the case back. */
  showInstead(state, make) {
    this.desk.hidden = Boolean(state);
    this.instead.hidden = !state;
    this.whenChanged("instead", state, () => fill(this.instead, state && make()));
  }

  /** Give each action its label, and say whether it can be taken. */
  showActions(states) {
    for (const [name, [label, isPossible]] of Object.entries(states)) {
      this.whenChanged(name, label, () => fill(this.actions[name].firstChild, label));
      this.actions[name].disabled = !isPossible;
    }
  }

  /** Drawing the same again would take the reader's text selection or click away. */
  whenChanged(part, state, draw) {
    const text = JSON.stringify(state);
    if (this.#drawn.has(part) && this.#drawn.get(part) === text) return;
    this.#drawn.set(part, text);
    draw();
  }

  #handleNoteKey(event, room) {
    event.stopPropagation();
    const signs = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (event.isComposing || !(signs || event.key === "Escape")) return;
    event.preventDefault();
    this.note.blur();
    if (signs) room.sign();
  }
}

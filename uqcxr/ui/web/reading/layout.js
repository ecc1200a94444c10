// The Reading page's layout. It draws what the page tells it, and decides nothing.
import { dotted, kbd, menu, particulars, switches } from "../shared/controls.js";
import { button, el, fill, whenChanged } from "../shared/dom.js";
import { preferences } from "../shared/preferences.js";
import { Checklist } from "./checklist.js";
import { FilmPanes } from "./film-panes.js";
import { NoteField } from "./note-field.js";
import { caseBriefing } from "./panels.js";
import { KEYS } from "./shortcuts.js";

export class Layout {
  patient = el("div", { class: "patient" });
  summary = el("div", { class: "summary" });
  instead = el("div", { class: "instead" });

  constructor(root, page, { longestNote, account }, signal) {
    const action = (key, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, el("span"), kbd(key));
    const step = (arrow, title, onclick) =>
      button({ class: "button quiet", title, "aria-label": title, onclick }, arrow);
    this.films = new FilmPanes(KEYS, (index) => page.openBeside(index), signal);
    this.checklist = new Checklist({
      onChoose: (findingName) => this.films.heat.set({ findingName }),
      onMark: (name, mark) => page.mark(() => ({ [name]: mark })),
    });
    this.note = new NoteField(longestNote, { onWrite: (note) => page.write(note), onSign: () => page.sign() }, signal);
    this.actions = {
      undo: action("Z", () => page.undo(), "quiet"),
      rest: action("R", () => page.markRest()),
      sign: action("Enter", () => page.sign(), "primary"),
    };
    const reader = { class: "button quiet reader", title: "Who signs", onclick: () => page.askReader() };
    this.texts = {
      reader: button({ ...reader, disabled: Boolean(account) }),
      left: el("div", { class: "left" }),
      said: el("div", { class: "said", role: "status" }),
      saved: el("div", { class: "saved" }),
    };
    const head = [
      this.patient,
      step("←", "Previous case", () => page.back()),
      this.texts.left,
      step("→", "Skip to the next case", () => page.skip()),
      switches(signal),
      menu("Case", () => page.menuItems()),
      this.texts.reader,
    ];
    const { undo, rest, sign } = this.actions;
    const signing = el("div", { class: "signing" }, this.note.element, el("div", { class: "actions" }, rest, sign));
    const panel = el("div", { class: "panel" }, this.summary, this.checklist.element, signing);
    this.case = el("div", { class: "case" }, this.films.element, panel);
    const keys = button(
      { class: "button quiet", onclick: () => this.films.viewer.help.showModal() },
      "All keys",
      kbd("?"),
    );
    const foot = el(
      "div",
      { class: "foot" },
      this.texts.said,
      undo,
      el("span", { class: "gap" }),
      this.texts.saved,
      keys,
    );
    root.classList.add("reading-page");
    // The key list lies outside the case, which is hidden at the end of the queue.
    fill(
      root,
      el("div", { class: "head" }, head),
      page.client.banner,
      this.case,
      this.instead,
      foot,
      this.films.viewer.help,
    );
  }

  /** Name, film, model and marks always change together: none is left over from another case. */
  showCase({ shown, model, isUnblinded, films, beside, marks, note }) {
    this.films.show(shown, films, beside);
    whenChanged(this.checklist, [shown?.stamp, Boolean(model)], () => {
      this.films.heat.set({ analysis: model });
      this.checklist.show(shown?.findings ?? [], model);
    });
    whenChanged(this.summary, [shown, Boolean(model), isUnblinded], () => {
      const { patient, study } = particulars(shown?.particulars ?? {});
      const line = el("span", { class: "muted" }, shown && dotted([...patient, ...study, `#${shown.id}`]));
      fill(this.patient, el("h2", {}, el("bdi", {}, shown?.heading)), line);
      fill(this.summary, shown && caseBriefing(shown, model, isUnblinded, (name) => this.checklist.choose(name)));
    });
    this.checklist.setMarks(marks);
    this.note.show(note, preferences().hideIdentities);
  }

  /** Put a notice in place of the case, or with no `state` the case back. */
  showInstead(state, make) {
    this.case.hidden = Boolean(state);
    this.instead.hidden = !state;
    whenChanged(this.instead, state, () => fill(this.instead, state && make()));
  }

  /** Give each action its label, and say whether it can be taken. */
  showActions(states) {
    for (const [name, [label, isPossible]] of Object.entries(states)) {
      const control = this.actions[name];
      whenChanged(control, label, () => fill(control.firstChild, label));
      control.disabled = !isPossible;
    }
  }

  showTexts(texts, warns) {
    for (const [name, text] of Object.entries(texts))
      whenChanged(this.texts[name], text, () => fill(this.texts[name], text));
    this.texts.said.classList.toggle("fault", warns);
  }
}

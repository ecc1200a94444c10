// The Reading page's layout. It draws what the page knows, and decides nothing.
import { dotted, kbd, menu, particulars, shortened, switchButton, switches } from "../shared/controls.js";
import { button, el, fill, whenChanged } from "../shared/dom.js";
import { preferences } from "../shared/preferences.js";
import { Checklist } from "./checklist.js";
import { FilmPanes } from "./film-panes.js";
import { NoteField } from "./note-field.js";
import { caseBriefing } from "./panels.js";
import { ReportPane } from "./report-pane.js";
import { KEYS } from "./shortcuts.js";
import { joined, Typing } from "./typing.js";

const action = (key, onclick, kind = "") => button({ class: `button ${kind}`, onclick }, el("span"), kbd(key));
const step = (arrow, title, onclick) => button({ class: "button quiet", title, "aria-label": title, onclick }, arrow);

export class Layout {
  name = el("h2");
  particulars = el("p", { class: "particulars muted" });
  summary = el("div", { class: "summary" });
  instead = el("div", { class: "instead" });

  constructor(root, page, { longestNote, longestReport, account }, signal) {
    this.page = page;
    const { marking, signing } = page;
    this.typing = new Typing({ onStop: () => page.draw(), onSign: () => signing.sign() }, signal);
    this.films = new FilmPanes(page, KEYS, signal);
    this.checklist = new Checklist(page, this.typing);
    this.report = new ReportPane(page, this.typing, longestReport);
    this.note = new NoteField(this.typing, longestNote, (note) => marking.writeNote(note));
    this.details = switchButton("Details", "Age, priority, thresholds and the members' maps (D)", () =>
      page.toggleDetails(),
    );
    this.actions = {
      undo: action("Z", () => signing.undo(), "quiet"),
      rest: action("R", () => marking.markRest()),
      sign: action("Enter", () => signing.sign(), "primary"),
    };
    const reader = { class: "button quiet reader", title: "Who signs", onclick: () => page.askReader() };
    this.texts = {
      reader: button({ ...reader, disabled: Boolean(account) }),
      left: el("div", { class: "left" }),
      said: el("div", { class: "said", role: "status" }),
      saved: el("div", { class: "saved" }),
    };
    const [{ undo, rest, sign }, texts] = [this.actions, this.texts];
    const patient = [
      this.name,
      step("←", "Previous case", () => page.back()),
      texts.left,
      step("→", "Skip to the next case", () => page.skip()),
      menu("Case", () => page.menuItems()),
    ];
    this.scrolled = el("div", { class: "scrolled" }, this.details, this.summary, this.checklist.element);
    const signingPart = [this.report.element, this.note.element, el("div", { class: "actions" }, rest, sign)];
    this.panel = el("div", { class: "panel" }, this.scrolled, el("div", { class: "signing" }, signingPart));
    const foot = [el("div", {}, texts.said, undo, texts.saved), el("div", {}, switches(signal), texts.reader)];
    root.classList.add("reading-page");
    fill(
      root,
      page.client.banner,
      el("div", { class: "patient" }, el("div", {}, patient), this.particulars),
      this.films.element,
      this.instead,
      this.panel,
      el("div", { class: "case-foot" }, foot),
      // The key list lies outside the films, which are hidden at the end of the queue.
      this.films.viewer.help,
    );
  }

  /** Name, film, model and marks always change together: none is left over from another case. */
  showCase() {
    const { open, marking, hasDetails } = this.page;
    const { shown, model, draft } = open;
    Object.assign(this.details, { ariaChecked: String(hasDetails), hidden: !model });
    this.films.show(hasDetails);
    this.checklist.show(hasDetails);
    const minute = open.awaitsTelling && new Date().getMinutes();
    whenChanged(this.summary, [shown, Boolean(model), open.isUnblinded, minute, hasDetails], () => {
      const { patient, study } = particulars(shown?.particulars ?? {});
      fill(this.name, shown && shortened(shown.heading));
      fill(this.particulars, shown && dotted([...patient, ...study, `#${shown.id}`]));
      fill(this.summary, shown && caseBriefing(open, hasDetails, () => this.page.signing.tell()));
    });
    whenChanged(this.scrolled, shown?.stamp, () => {
      for (const part of [this.scrolled, this.panel, this.page.root]) part.scrollTop = 0;
    });
    this.report.show();
    this.note.show(joined(draft?.note, marking.early.note), preferences().hideIdentities);
  }

  /** Put a notice in place of the case, or with no `state` the case back. */
  showInstead(state, make) {
    for (const part of [this.films.element, this.panel]) part.hidden = Boolean(state);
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

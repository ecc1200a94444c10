// The report's Findings and Impression: drafted from the read until the reader edits them.
import { kbd } from "../shared/controls.js";
import { button, el } from "../shared/dom.js";
import { preferences } from "../shared/preferences.js";
import { joined } from "./typing.js";

const PARTS = { findings: "Findings", impression: "Impression" };
const eachPart = (make) => Object.fromEntries(Object.keys(PARTS).map((part) => [part, make(part)]));

export const reportInWords = (report) =>
  Object.entries(PARTS)
    .map(([part, title]) => `${title}:\n${report[part]}`)
    .join("\n\n");

export class ReportPane {
  /** Whether the fields hold the reader's text, or a drafted one that is up to date. */
  #isCurrent = true;

  constructor(page, typing, longest) {
    this.page = page;
    this.typing = typing;
    const handlers = { onfocus: ({ target }) => this.#takeUp(target), oninput: () => this.#edited() };
    this.fields = eachPart((part) =>
      typing.newField("textarea", PARTS[part], { rows: 1, maxlength: longest, ...handlers }),
    );
    const act = (label, key, onclick) => button({ class: "button quiet", onclick }, label, key && kbd(key));
    this.again = act("Draft again", null, () => this.#set(null));
    this.copier = act("Copy", "⇧C", () => this.copy());
    const tools = [this.again, act("Edit", "T", () => this.edit()), this.copier];
    const part = (name, more) => [
      el("div", { class: "report-title" }, el("h3", {}, PARTS[name]), more),
      this.fields[name],
    ];
    this.element = el("div", { class: "report" }, part("findings", tools), part("impression"));
  }

  show() {
    const { shown, draft, own } = this.page.open;
    this.element.hidden = !shown || shown.blind;
    if (this.element.hidden) return this.#fill(null, "");
    const drafted = draft.report && !draft.awaitsText ? null : this.page.draftedText.of(shown.stamp, draft.read);
    if (draft.awaitsText && drafted.isCurrent) {
      draft.setReport(eachPart((part) => joined(drafted.text[part], draft.report[part])));
    }
    // The reader's own words may name the patient.
    const isHidden = preferences().hideIdentities && !this.#isTyping && (draft.report || own?.isReportWithheld);
    this.#isCurrent = draft.report ? !draft.awaitsText : drafted.isCurrent;
    const isAwaited = !this.#isCurrent && !draft.report && this.#isTyping;
    const waiting = this.#isCurrent ? "Drafted from your marks" : "Drafted when the server answers";
    this.#fill(
      isHidden || isAwaited ? null : (draft.report ?? drafted.text),
      isHidden ? "Hidden with identities" : waiting,
    );
    this.again.hidden = !draft.report;
    this.element.classList.toggle("behind", draft.isReportBehind);
    this.element.ariaBusy = String(!this.#isCurrent);
  }

  /** Where there is no report yet, what is typed must still land in a field. */
  edit() {
    if (this.element.hidden) this.typing.start(this.page.layout.note.element);
    else this.#takeUp(this.fields.findings);
  }

  async copy() {
    const report = this.#typed;
    if (!this.#isCurrent || !(report.findings || report.impression))
      return this.page.say("There is no report to copy yet.", true);
    // A page that is served without HTTPS has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(reportInWords(report)).then(
      () => true,
      () => false,
    );
    this.page.say(isCopied ? "The report is copied." : "This browser refused. Select the text and copy it.", !isCopied);
  }

  get #isTyping() {
    return Object.values(this.fields).includes(this.typing.field);
  }

  get #typed() {
    return eachPart((part) => this.fields[part].value);
  }

  #fill(report, placeholder) {
    for (const [part, field] of Object.entries(this.fields)) {
      if (field.value !== (report?.[part] ?? "")) field.value = report?.[part] ?? "";
      field.placeholder = part === "findings" ? placeholder : "";
      fitHeight(field);
    }
  }

  /** Taking up an edited report counts as checking it against the marks. */
  #takeUp(field) {
    const { draft } = this.page.open;
    this.typing.start(field);
    if (draft?.report) draft.setReport(draft.report, draft.awaitsText);
    this.page.draw();
  }

  #edited() {
    this.#set(this.#typed, !this.#isCurrent);
  }

  #set(report, awaitsText = false) {
    this.page.open.draft?.setReport(report, awaitsText);
    this.page.draw();
  }
}

/** Firefox lacks `field-sizing`. */
function fitHeight(field) {
  if (CSS.supports("field-sizing", "content")) return;
  field.style.height = "0";
  field.style.height = `${field.scrollHeight + 2}px`;
}

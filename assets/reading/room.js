// The reading room: what each key does. No key waits for the server.
import { listenForKeys, mounted } from "../viewer/dom.js";
import { MARK_KEYS } from "./checklist.js";
import { askReader, plainKey } from "./controls.js";
import { Draft } from "./draft.js";
import { Frame } from "./frame.js";
import { Line, newToken } from "./line.js";
import { absence, confirmDeletion, ending } from "./panels.js";
import { isFiltered, preferences } from "./preferences.js";
import { Route } from "./route.js";
import { hasSeen, noteSeen } from "./seen.js";
import { Stock } from "./stock.js";

const COUNTED = { waiting: "to read", signed: "signed", unflagged: "not flagged", all: "in all" };

class Room {
  idleMs = 4000;
  route = new Route();
  stock = new Stock();
  /** This visit's signatures that are not undone, oldest first. */
  signatures = [];
  /** Whether the reader came to this case by choice, and not by signing the one before. */
  isBrowsing = true;
  beside = 0;
  draft = null;
  said = "";

  constructor(root, streamlit) {
    Object.assign(this, { root, streamlit });
    this.stopKeys = listenForKeys((event) => this.handleKey(event));
  }

  update(data) {
    if (!this.line) this.#open(data);
    this.line.receive(data);
  }

  destroy() {
    this.stopKeys();
    this.line.close();
    this.frame.hanging.destroy();
  }

  #open(data) {
    this.data = data;
    noteSeen(this.#signer, data.seen);
    this.line = new Line(this.streamlit, data.scope, this);
    this.frame = new Frame(this.root, this, data);
    if (/^[1-9]\d{0,8}$/.test(data.linked)) this.route.current = Number(data.linked);
    this.#moved();
  }

  question() {
    return { ...this.route.asked, ...this.stock.held, beside: this.beside };
  }

  answered(answer) {
    const before = this.route.current;
    if (answer.isUsable) {
      this.stock.take(answer, before);
      this.route.learn(answer);
      this.left = answer.left;
    }
    if (this.route.current === before) this.draw();
    else this.#moved();
    if (this.#sheet && !this.#signer && !this.hasAskedReader) this.askReader();
  }

  troubled() {
    this.draw();
  }

  get #signer() {
    return this.data.user || preferences.reader;
  }

  get #sheet() {
    const sheet = this.stock.sheets[this.route.current];
    return sheet?.missing ? undefined : sheet;
  }

  get #model() {
    return (this.#sheet?.blind === false && this.stock.models.get(this.#sheet.stamp)) || null;
  }

  /** Whether the model is hidden now, on a case where this reader has already seen it. */
  get #isUnblinded() {
    return Boolean(this.#sheet?.blind) && hasSeen(this.#signer, this.#sheet.film);
  }

  /** The reader's entries on this case that the server has yet to hear of. */
  #unsent(...kinds) {
    const isWanted = (entry) => kinds.includes(entry.kind) && entry.stamp === this.#sheet?.stamp;
    return this.line.outbox.entries.filter((entry) => entry.reader === this.#signer && isWanted(entry));
  }

  get #ownVerdict() {
    const undone = this.#unsent("undone").map((entry) => entry.undoes);
    const own = [...(this.#sheet?.verdicts.filter((it) => it.mine) ?? []), ...this.#unsent("signed")];
    const verdict = own.findLast(({ token }) => !undone.includes(token));
    return verdict && { ...verdict, case_id: this.#sheet.id, stamp: this.#sheet.stamp };
  }

  get #undoable() {
    return (this.isBrowsing && this.#ownVerdict) || this.signatures.at(-1);
  }

  /** Why the read cannot be signed or committed yet, or null. */
  get #obstacle() {
    const sheet = this.#sheet;
    if (!sheet || (sheet.hasFilm && !this.stock.films.has(sheet.stamp))) return "The film is not on screen yet.";
    if (sheet.blind && this.#unsent("first", "unblinded").length) return "The model is on its way.";
    if (this.draft.isEmpty) return "Mark a finding with P, A or U, or all absent with R.";
    const losesNote = this.#ownVerdict?.note === null && this.draft.isChanged;
    return losesNote ? "Your verdict has a note that is hidden. Show identities to amend it." : null;
  }

  mark(changes) {
    if (!this.#signer) return void this.askReader();
    this.draft?.mark(changes);
    this.#say("");
  }

  markRest() {
    const rest = this.data.findings.filter(({ name }) => !this.draft?.marks[name]);
    if (rest.length) this.mark(Object.fromEntries(rest.map(({ name }) => [name, "absent"])));
  }

  write(note) {
    this.draft.set({ note });
    this.draw();
  }

  sign() {
    if (this.route.isFinished) return this.#revisit();
    if (!this.#signer) return void this.askReader();
    if (this.#obstacle) return this.#say(this.#obstacle, { isObstacle: true });
    const { id, stamp, blind } = this.#sheet;
    const read = { case_id: id, stamp, marks: this.draft.marks, note: this.draft.note };
    if (blind) {
      this.draft.past = [];
      this.#record({ ...read, kind: this.#isUnblinded ? "unblinded" : "first" });
      return this.#say("Your read is committed. Change what you wish, then sign.");
    }
    if (this.#ownVerdict && !this.draft.isChanged) return this.skip();
    const entry = { ...read, kind: "signed", token: newToken() };
    this.signatures.push(entry);
    this.route.skipped.delete(id);
    this.route.forward();
    this.#record(entry);
    this.draft.discard();
    this.#moved(`Signed case ${id}.`, { isBrowsing: false });
  }

  undo() {
    if (this.draft?.past.length) return this.draft.undoMark(), this.#say("");
    const verdict = this.#undoable;
    if (!verdict) return this.#say("There is nothing to undo.");
    const { token, case_id, stamp, marks, note } = verdict;
    if (note === null) return this.#say("Your verdict has a note that is hidden. Show identities to undo it.", { warns: true });
    this.signatures = this.signatures.filter((each) => each.token !== token);
    this.#draftOf(stamp).set({ marks, note });
    this.route.returnTo(case_id);
    this.#record({ kind: "undone", case_id, stamp, undoes: token });
    this.#moved(`Your signature on case ${case_id} is undone. Its marks are kept.`, { isBrowsing: false });
  }

  skip() {
    if (this.route.current === null) return;
    if (this.#sheet && !this.#sheet.signed && !this.#ownVerdict) this.route.skipped.add(this.#sheet.id);
    this.route.forward();
    this.#moved();
  }

  back() {
    if (!this.route.behind.length) return;
    this.route.back();
    this.#moved();
  }

  #revisit() {
    this.route.revisitSkipped();
    this.#moved();
  }

  openBeside(index) {
    this.beside = index;
    this.line.ask();
    this.draw();
  }

  async askReader() {
    this.hasAskedReader = true;
    await askReader(this.root);
    // A signature can be undone only by the reader who gave it.
    this.signatures = this.signatures.filter(() => this.#signer === this.owner);
    if (this.#signer !== this.owner) this.preferencesChanged();
  }

  /** What the server sent under other preferences may show what is now to be hidden. */
  preferencesChanged() {
    this.stock.sheets = {};
    this.route.forgetQueue();
    this.line.ask();
    this.draw();
  }

  menuItems() {
    const sheet = this.#sheet;
    const save = (what) => () => this.#command({ do: what, case: sheet.id }, "Preparing the file…");
    const identifies = !sheet || preferences.hideIdentities;
    return [
      ["Save as PDF", save("pdf"), !sheet || sheet.blind],
      ["Save DICOM report and heatmaps", save("dicom"), identifies || sheet.blind || !sheet.hasDicom],
      ["Save the original file", save("original"), identifies],
      ["Delete this case…", () => this.#delete(sheet), !sheet],
    ];
  }

  async #delete(sheet) {
    if (!(await confirmDeletion(this.root, sheet))) return;
    if (!(await this.#command({ do: "delete", case: sheet.id }, "Deleting…"))) return;
    this.#draftOf(sheet.stamp).discard();
    this.signatures = this.signatures.filter((each) => each.case_id !== sheet.id);
    this.route.skipped.delete(sheet.id);
    if (this.route.current === sheet.id) this.route.forward({ keep: false });
    this.#moved(`Deleted case ${sheet.id}.`);
  }

  async #command(command, meanwhile) {
    this.#say(meanwhile);
    const fault = await this.line.command(command);
    this.#say(fault ?? "", { warns: true });
    return !fault;
  }

  #record(entry) {
    this.line.record({ token: newToken(), reader: this.#signer, ...entry });
  }

  #draftOf(stamp, start) {
    return new Draft(`${this.data.scope}.${this.#signer}`, stamp, start);
  }

  #say(said, { isObstacle = false, warns = isObstacle } = {}) {
    Object.assign(this, { said, warns, isObstacle });
    this.draw();
  }

  #moved(said = "", { isBrowsing = true } = {}) {
    Object.assign(this, { isBrowsing, beside: 0, draft: null });
    const { current } = this.route;
    history.replaceState(history.state, "", current === null ? location.pathname : `?case=${current}`);
    this.line.ask();
    this.#say(said);
  }

  draw() {
    const [sheet, own, { frame, route }] = [this.#sheet, this.#ownVerdict, this];
    const draft = sheet && this.#draftOf(sheet.stamp, own ?? sheet.firstRead);
    if (draft && draft.key === this.draft?.key) draft.past = this.draft.past;
    this.draft = draft ?? null;
    this.owner = this.#signer;
    if (sheet && !sheet.blind) noteSeen(this.#signer, [sheet.film]);
    frame.showCase({ sheet, model: this.#model, isUnblinded: this.#isUnblinded, films: this.stock.films, beside: this.beside, draft });
    this.#drawInstead();
    const undoable = this.#undoable;
    const signing = sheet?.blind ? "Commit my read" : !own ? "Sign and next" : draft.isChanged ? "Sign again" : "Next";
    frame.showActions({
      rest: [draft && Object.keys(draft.marks).length ? "Rest absent" : "All absent", draft],
      sign: [signing, !this.#obstacle],
      undo: draft?.past.length ? ["Undo mark", true] : [undoable ? `Undo case ${undoable.case_id}` : "Undo", undoable],
    });
    const counted = `${COUNTED[preferences.filters.state]}${isFiltered() ? ", filtered" : ""}`;
    const unsent = this.line.outbox.entries.length;
    const texts = {
      left: this.left === undefined ? "" : `${this.left.toLocaleString()} ${counted}`,
      reader: this.#signer || "Who is reading?",
      said: this.isObstacle && this.said !== this.#obstacle ? "" : this.said,
      saved: unsent ? `Saving ${unsent}…` : this.line.hasSaved ? "All saved" : "",
      banner: this.line.trouble ?? "",
    };
    for (const [part, text] of Object.entries(texts)) frame.whenChanged(part, text, () => (frame[part].textContent = text));
    frame.banner.hidden = !texts.banner;
    frame.said.classList.toggle("fault", Boolean(this.warns));
    this.root.dataset.case = sheet ? route.current : "";
  }

  #drawInstead() {
    const leave = () => this.#leave();
    const missing = this.stock.sheets[this.route.current]?.missing;
    const counts = this.route.isFinished && { signed: this.signatures.length, skipped: this.route.skipped.size };
    this.frame.showInstead(missing ?? counts, () =>
      missing ? absence(missing, { next: () => this.skip(), leave }) : ending({ ...counts, revisit: () => this.#revisit(), leave }),
    );
  }

  #leave() {
    this.line.command({ do: "worklist" });
  }

  #markChosen(mark) {
    if (!this.draft) return;
    this.mark({ [this.frame.checklist.chosen]: mark });
    if (mark && this.#signer) this.frame.checklist.step(1);
  }

  #nextBeside() {
    const next = this.beside === null ? 0 : this.beside + 1;
    this.openBeside(next < this.#sheet?.others.length ? next : null);
  }

  handleKey(event) {
    if (!this.frame || this.root.querySelector("dialog, .menu:popover-open")) return false;
    if (this.frame.hanging.handleKey(event) || this.frame.checklist.handleKey(event)) return true;
    const key = plainKey(event);
    if (key in MARK_KEYS) return this.#markChosen(MARK_KEYS[key]), true;
    const action = {
      backspace: () => this.#markChosen(null),
      delete: () => this.#markChosen(null),
      r: () => this.markRest(),
      n: () => this.frame.note.focus(),
      enter: () => this.sign(),
      z: () => this.undo(),
      arrowleft: () => this.back(),
      arrowright: () => this.skip(),
      b: () => this.#nextBeside(),
      w: () => this.#leave(),
    }[key];
    // A key that is held down must not sign, skip or undo case after case.
    if (!event.repeat) action?.();
    return Boolean(action);
  }
}

export default mounted(Room);

// Signing, undoing, and recording who was told. None of it waits for the server.
import { newToken } from "../shared/client.js";
import { askWhoWasTold } from "./panels.js";

export class Signing {
  constructor(page) {
    this.page = page;
    this.open = page.open;
  }

  /** The buttons' labels, each with whether it can be pressed. */
  get actions() {
    const { shown, own, draft, obstacle } = this.open;
    const amending = draft?.isChanged ? "Sign again" : "Next";
    const undoesMark = this.page.marking.early.keys.length || draft?.earlier.length;
    return {
      rest: [draft && Object.keys(draft.read.marks).length ? "Rest absent" : "All absent", draft],
      sign: [shown?.blind ? "Commit my read" : own ? amending : "Sign and next", !obstacle],
      undo: undoesMark
        ? ["Undo", true]
        : [this.#undoable ? `Undo case ${this.#undoable.case_id}` : "Undo", this.#undoable],
    };
  }

  async sign() {
    const { page, open } = this;
    if (page.navigation.isFinished) return page.move(() => page.navigation.revisitSkipped());
    if (!page.client.signer) return page.askReader();
    const { shown, obstacle, draft } = open;
    if (obstacle) return page.say(() => (open.obstacle === obstacle ? obstacle : ""), true);
    const read = { ...draft.content, findings: shown.findings.map(({ name }) => name) };
    if (shown.blind) {
      draft.set({ earlier: [] });
      const action = this.#record(shown, { ...read, kind: open.isUnblinded ? "unblinded" : "first" });
      return this.#sayOf(action, () => "Your read is committed. Change what you wish, then sign.");
    }
    if (open.own && !draft.isChanged) return page.skip();
    page.navigation.skipped.delete(shown.id);
    const action = this.#record(shown, { ...read, kind: "signed" });
    draft.discard();
    const untold = toBeTold(shown, read.marks);
    const staysOpen = untold.length > 0 && !(await this.#ask(shown, untold));
    page.navigation.forward();
    page.arrived();
    this.#sayOf(action, () => `Signed case ${shown.id}.${staysOpen ? " It stays open." : ""}`);
  }

  async tell() {
    const { shown, awaitsTelling } = this.open;
    if (awaitsTelling && (await this.#ask(shown, shown.untold))) this.page.say("");
  }

  undo() {
    const [{ page, open }, { draft }] = [this, this.open];
    const { keys } = page.marking.early;
    if (keys.length || draft?.earlier.length) {
      if (!keys.pop()) draft.undo();
      return page.say("");
    }
    const verdict = this.#undoable;
    if (!verdict) return page.say("There is nothing to undo on this case.");
    if (verdict.isWithheld) return page.say("Your verdict has hidden text. Show identities to undo it.", true);
    const { token, case_id: id, stamp } = verdict;
    if (!open.draftOf(stamp).isStored) open.draftOf(stamp).restore(verdict);
    const action = this.#record({ id, stamp }, { kind: "undone", undoes: token });
    page.move(() => page.navigation.returnTo(id));
    this.#sayOf(action, () => page.signatures.undoWords(open.shown, page.client.signer));
  }

  get #undoable() {
    return this.page.signatures.undoable(this.open.shown, this.page.client.signer);
  }

  /** Resolve with whether somebody was named. */
  async #ask(shown, names) {
    const labels = shown.findings.filter(({ name }) => names.includes(name)).map(({ label }) => label);
    const note = await askWhoWasTold(this.page.root, shown.id, labels);
    if (note) this.#record(shown, { kind: "told", note });
    return Boolean(note);
  }

  #record({ id, stamp }, fields) {
    const { client, signatures } = this.page;
    const action = { token: newToken(), reader: client.signer, case_id: id, stamp, ...fields };
    client.outbox.add(action);
    signatures.add(action);
    client.poller.now();
    return action;
  }

  /** Say this for as long as the server has not refused the action. */
  #sayOf(action, words) {
    this.page.say(() => (this.page.signatures.actions.includes(action) ? words() : ""));
  }
}

/** The urgent findings among these marks, but for those that somebody has already been told of. */
export function toBeTold({ findings, verdicts, untold }, marks) {
  const isTold = (name) => !untold.includes(name) && verdicts.some((verdict) => verdict.marks[name] === "present");
  return findings
    .filter(({ name, isUrgent }) => isUrgent && marks[name] === "present" && !isTold(name))
    .map((it) => it.name);
}

// What is known of the case on screen, from the server's account of it and the reader's unsent actions.
import { hasSeen } from "../shared/seen.js";
import { Cursor } from "./cursor.js";
import { Draft } from "./draft.js";
import { isSeen } from "./read.js";

export class OpenCase {
  #cursor;
  #cursorKey;

  constructor({ navigation, cache, signatures, client }) {
    this.navigation = navigation;
    this.cache = cache;
    this.signatures = signatures;
    this.client = client;
  }

  get shown() {
    const shown = this.cache.cases[this.navigation.current];
    return shown?.missing ? undefined : shown;
  }

  get model() {
    return (this.shown?.blind === false && this.cache.models.get(this.shown.stamp)) || null;
  }

  /** The reader's own verdict. */
  get own() {
    return this.signatures.own(this.shown, this.client.signer);
  }

  get draft() {
    return this.shown && this.draftOf(this.shown.stamp, this.own ?? this.shown.firstRead);
  }

  /** Without the model every finding is open, in the alphabet's order, which tells nothing. */
  get cursor() {
    const { shown, model } = this;
    const [findings, marks] = [shown?.findings ?? [], this.draft?.read.marks];
    const key = JSON.stringify([shown?.stamp, Boolean(model), shown?.blind, findings.length]);
    if (key !== this.#cursorKey) {
      const open = (shown?.blind ? findings : (model?.answer.named ?? [])).map(({ name }) => name);
      [this.#cursor, this.#cursorKey] = [new Cursor(findings, open), key];
    }
    this.#cursor.pin(findings.filter(({ name, wasThere }) => wasThere || isSeen(marks[name])).map(({ name }) => name));
    return this.#cursor;
  }

  /** Whether a case, or the model after a first read, is on its way. Its findings' order is not known yet. */
  get isLoading() {
    const shown = this.cache.cases[this.navigation.current];
    if (!shown) return !this.navigation.isFinished;
    return Boolean(shown.blind) && this.signatures.pending(shown, this.client.signer).length > 0;
  }

  /** Whether the model is hidden now, on a case where this reader has already seen it. */
  get isUnblinded() {
    return Boolean(this.shown?.blind) && hasSeen(this.client.signer, this.shown.film);
  }

  /** Whether the case is open, and no record of who was told is on its way. */
  get awaitsTelling() {
    const pending = this.signatures.pending(this.shown, this.client.signer);
    return this.shown?.untold.length > 0 && !pending.some(({ kind }) => kind === "told");
  }

  /** Why the read cannot be signed or committed yet, or "". */
  get obstacle() {
    const { shown, draft } = this;
    if (!shown || (shown.hasFilm && !this.cache.films.has(shown.stamp))) return "The film is not on screen yet.";
    if (this.isLoading) return "The model is on its way.";
    if (draft.isEmpty) return "Mark a finding with P, A or U, or all absent with R.";
    if (this.own?.isWithheld && draft.isChanged) return "Your verdict has hidden text. Show identities to amend it.";
    return !shown.blind && draft.isReportBehind
      ? "Check the report (T): your findings changed after you edited it."
      : "";
  }

  /** The model's result for a finding, if it has one. */
  scored(name) {
    return this.model?.findings.find((finding) => finding.name === name);
  }

  draftOf(stamp, start) {
    return new Draft(`${this.client.scope}.${this.client.signer}`, stamp, start);
  }
}

// The Reading page: what each action does. None waits for the server.
import { asFilm, newToken, reasonOf, Unavailable } from "../shared/client.js";
import { askReader } from "../shared/controls.js";
import { mounted } from "../shared/dom.js";
import { listenForKeys } from "../shared/keys.js";
import { isFiltered, onPreferences, preferences } from "../shared/preferences.js";
import { hasSeen, noteSeen } from "../shared/seen.js";
import { WorklistClient } from "../shared/worklist-client.js";
import { Viewer } from "../viewer/viewer.js";
import { CaseCache } from "./case-cache.js";
import { caseMenu } from "./case-menu.js";
import { Draft } from "./draft.js";
import { Layout } from "./layout.js";
import { Navigation } from "./navigation.js";
import { joined } from "./note-field.js";
import { absence, ending } from "./panels.js";
import { handleKey } from "./shortcuts.js";
import { Signatures } from "./signatures.js";

const COUNTED = { waiting: "to read", signed: "signed", unflagged: "not flagged", all: "in all" };

class ReadingPage {
  idleMs = 4000;
  navigation = new Navigation();
  cache = new CaseCache(
    (stamp) => this.#fetchFilm(stamp),
    (film) => this.#filmArrived(film),
  );
  beside = 0;
  /** What was pressed and typed while the case was loading. It is applied when the case is there. */
  early = { keys: [], note: "" };
  /** `words` is asked at every draw, so that the foot never says what no longer holds. */
  said = { words: () => "", warns: false };

  constructor(root, streamlit, signal) {
    this.root = root;
    this.streamlit = streamlit;
    this.signal = signal;
    this.client = new WorklistClient(streamlit.data, this);
    this.signatures = new Signatures(this.client.outbox.actions);
    this.layout = new Layout(root, this, streamlit.data, signal);
    listenForKeys(root, (key, event) => handleKey(this, key, event), signal);
    onPreferences(() => this.#preferencesChanged(), signal);
    signal.addEventListener("abort", () => this.client.poller.close());
    const linked = new URLSearchParams(location.search).get("case") ?? "";
    if (/^[1-9]\d{0,8}$/.test(linked)) this.navigation.current = Number(linked);
    this.#arrived();
  }

  update(data) {
    this.client.check(data);
  }

  refresh() {
    const question = () => ({ ...this.navigation.asked, modelsHeld: [...this.cache.models.keys()] });
    return this.client.refresh("reading/cases", question, (answer) => {
      if (this.signal.aborted) return;
      const before = this.navigation.current;
      this.cache.take(answer, before);
      this.navigation.learn(answer);
      this.left = answer.left;
      if (this.navigation.current === before) this.#holdFilms();
      else this.#arrived();
      if (this.#shown && !this.client.signer && !this.hasAskedReader) this.askReader();
    });
  }

  get #shown() {
    const shown = this.cache.cases[this.navigation.current];
    return shown?.missing ? undefined : shown;
  }

  get #own() {
    return this.signatures.own(this.#shown, this.client.signer);
  }

  get #draft() {
    return this.#shown && this.#draftOf(this.#shown.stamp, this.#own ?? this.#shown.firstRead);
  }

  /** Whether a case, or the model after a first read, is on its way. Its findings' order is not known yet. */
  get #isLoading() {
    const shown = this.cache.cases[this.navigation.current];
    if (!shown) return !this.navigation.isFinished;
    return Boolean(shown.blind) && this.signatures.pending(shown, this.client.signer).length > 0;
  }

  /** Whether the model is hidden now, on a case where this reader has already seen it. */
  get #isUnblinded() {
    return Boolean(this.#shown?.blind) && hasSeen(this.client.signer, this.#shown.film);
  }

  /** Why the read cannot be signed or committed yet, or "". */
  get #obstacle() {
    const [shown, draft] = [this.#shown, this.#draft];
    if (!shown || (shown.hasFilm && !this.cache.films.has(shown.stamp))) return "The film is not on screen yet.";
    if (this.#isLoading) return "The model is on its way.";
    if (draft.isEmpty) return "Mark a finding with P, A or U, or all absent with R.";
    const losesNote = this.#own?.note === null && draft.isChanged;
    return losesNote ? "Your verdict has a note that is hidden. Show identities to amend it." : "";
  }

  /** `changes()` gives the marks to set, once the case is there. */
  mark(changes, then = () => {}) {
    if (!this.client.signer) return this.askReader();
    this.whenLoaded(() => {
      const marks = changes();
      if (Object.keys(marks).length) this.#draft.mark(marks);
      then();
    });
    this.#say("");
  }

  markRest() {
    const rest = () => this.#shown.findings.filter(({ name }) => !this.#draft.marks[name]);
    this.mark(() => Object.fromEntries(rest().map(({ name }) => [name, "absent"])));
  }

  write(note) {
    if (this.#shown) this.#draft.set({ note });
    else this.early.note = note;
    this.draw();
  }

  sign() {
    if (this.navigation.isFinished) return this.#move(() => this.navigation.revisitSkipped());
    if (!this.client.signer) return this.askReader();
    const [obstacle, draft] = [this.#obstacle, this.#draft];
    if (obstacle) return this.#say(() => (this.#obstacle === obstacle ? obstacle : ""), true);
    const { id, stamp, blind, findings } = this.#shown;
    const read = {
      case_id: id,
      stamp,
      marks: draft.marks,
      note: draft.note,
      findings: findings.map(({ name }) => name),
    };
    if (blind) {
      draft.set({ past: [] });
      const action = this.#record({ ...read, kind: this.#isUnblinded ? "unblinded" : "first" });
      return this.#sayOf(action, () => "Your read is committed. Change what you wish, then sign.");
    }
    if (this.#own && !draft.isChanged) return this.skip();
    this.navigation.skipped.delete(id);
    const action = this.#record({ ...read, kind: "signed" });
    draft.discard();
    this.navigation.forward();
    this.#arrived();
    this.#sayOf(action, () => `Signed case ${id}.`);
  }

  undo() {
    const draft = this.#draft;
    if (this.early.keys.length || draft?.past.length) {
      if (!this.early.keys.pop()) draft.undoMark();
      return this.#say("");
    }
    const verdict = this.signatures.undoable(this.#shown, this.client.signer);
    if (!verdict) return this.#say("There is nothing to undo on this case.");
    const { token, case_id, stamp, marks, note } = verdict;
    if (note === null) return this.#say("Your verdict has a note that is hidden. Show identities to undo it.", true);
    if (!this.#draftOf(stamp).isStored) this.#draftOf(stamp).set({ marks, note });
    const action = this.#record({ kind: "undone", case_id, stamp, undoes: token });
    this.#move(() => this.navigation.returnTo(case_id));
    this.#sayOf(action, () => this.signatures.undoWords(this.#shown, this.client.signer));
  }

  skip() {
    if (this.navigation.current === null) return;
    if (this.#shown && !this.#shown.signed && !this.#own) this.navigation.skipped.add(this.#shown.id);
    this.#move(() => this.navigation.forward());
  }

  back() {
    if (this.navigation.behind.length) this.#move(() => this.navigation.back());
  }

  openBeside(index) {
    this.beside = index;
    this.#holdFilms();
    this.draw();
  }

  nextBeside() {
    const next = this.beside === null ? 0 : this.beside + 1;
    this.openBeside(next < this.#shown?.others.length ? next : null);
  }

  askReader() {
    this.hasAskedReader = true;
    askReader(this.root);
  }

  menuItems() {
    const run = async (meanwhile, work) => {
      const said = this.#say(meanwhile);
      const fault = await work().then(() => "", reasonOf);
      if (fault || this.said === said) this.#say(fault, true);
    };
    const onDeleted = ({ id, stamp }) => {
      this.#draftOf(stamp).discard();
      this.signatures.forget((action) => action.stamp === stamp);
      this.navigation.skipped.delete(id);
      if (this.navigation.current === id) this.#move(() => this.navigation.forward({ keep: false }));
      this.#say(`Deleted case ${id}.`);
    };
    return caseMenu(this.#shown, { root: this.root, client: this.client, run, onDeleted });
  }

  draw() {
    const { layout, client, signatures } = this;
    const refused = client.outbox.notices.filter(({ isRefusal }) => isRefusal).map(({ token }) => token);
    signatures.forget(({ token }) => refused.includes(token));
    this.#drawCase();
    if (!this.#isLoading) this.#applyEarly();
    const [shown, draft] = [this.#shown, this.#draft];
    const undoable = signatures.undoable(shown, client.signer);
    const signing = shown?.blind
      ? "Commit my read"
      : !this.#own
        ? "Sign and next"
        : draft.isChanged
          ? "Sign again"
          : "Next";
    const undoesMark = this.early.keys.length || draft?.past.length;
    layout.showActions({
      rest: [draft && Object.keys(draft.marks).length ? "Rest absent" : "All absent", draft],
      sign: [signing, !this.#obstacle],
      undo: undoesMark ? ["Undo mark", true] : [undoable ? `Undo case ${undoable.case_id}` : "Undo", undoable],
    });
    const counted = `${COUNTED[preferences().filters.state]}${isFiltered() ? ", filtered" : ""}`;
    const unsent = client.outbox.actions.length;
    const settled = refused.length ? `${refused.length} not saved` : client.outbox.isInUse ? "All saved" : "";
    const texts = {
      left: this.left === undefined ? "" : `${this.left.toLocaleString()} ${counted}`,
      reader: client.signer || "Who is reading?",
      said: this.said.words() || (this.early.keys.length ? "Your keys will be applied when the case is here." : ""),
      saved: unsent ? `Saving ${unsent}…` : settled,
    };
    layout.showTexts(texts, this.said.warns);
    client.drawBanner();
  }

  #drawCase() {
    const [shown, draft, { navigation, cache }] = [this.#shown, this.#draft, this];
    if (shown && !shown.blind) noteSeen(this.client.signer, [shown.film]);
    const missing = cache.cases[navigation.current]?.missing;
    const counts = navigation.isFinished && {
      signed: this.signatures.count(this.client.signer),
      skipped: navigation.skipped.size,
    };
    const leave = () => this.leave();
    this.layout.showInstead(missing ?? counts, () =>
      missing
        ? absence(missing, { next: () => this.skip(), leave })
        : ending({ ...counts, revisit: () => this.sign(), leave }),
    );
    this.layout.showCase({
      shown,
      model: (shown?.blind === false && cache.models.get(shown.stamp)) || null,
      isUnblinded: this.#isUnblinded,
      films: cache.films,
      beside: this.beside,
      marks: draft?.marks ?? {},
      note: joined(draft?.note, this.early.note),
    });
    this.root.dataset.case = shown?.id ?? "";
  }

  whenLoaded(act) {
    if (this.#isLoading) this.early.keys.push(act);
    else if (this.#shown) act();
  }

  #applyEarly() {
    const { keys, note } = this.early;
    this.early = { keys: [], note: "" };
    if (!this.#shown || !(keys.length || note)) return;
    for (const act of keys) act();
    if (note) this.#draft.set({ note: joined(this.#draft.note, note) });
    this.#drawCase();
  }

  /** What the server sent under other preferences may show what is now to be hidden. */
  #preferencesChanged() {
    if (this.signatures.last?.reader !== this.client.signer) this.signatures.last = null;
    this.cache.cases = {};
    this.navigation.forgetQueue();
    this.client.poller.now();
    this.draw();
  }

  #record(fields) {
    const action = { token: newToken(), reader: this.client.signer, ...fields };
    this.client.outbox.add(action);
    this.signatures.add(action);
    this.client.poller.now();
    return action;
  }

  #draftOf(stamp, start) {
    return new Draft(`${this.client.scope}.${this.client.signer}`, stamp, start);
  }

  #say(words, warns = false) {
    this.said = { words: typeof words === "string" ? () => words : words, warns };
    this.draw();
    return this.said;
  }

  /** Say this for as long as the server has not refused the action. */
  #sayOf(action, words) {
    this.#say(() => (this.signatures.actions.includes(action) ? words() : ""));
  }

  /** Go to another case by the reader's choice. What was meant for this one stays behind. */
  #move(step) {
    this.signatures.last = null;
    this.early = { keys: [], note: "" };
    step();
    this.#arrived();
    this.#say("");
  }

  #arrived() {
    const { current } = this.navigation;
    this.beside = 0;
    history.replaceState(history.state, "", current === null ? location.pathname : `?case=${current}`);
    this.#holdFilms();
    this.client.poller.now();
    this.draw();
  }

  #holdFilms() {
    const { current, queue, asked } = this.navigation;
    this.cache.holdFilms([current, ...(queue ?? []), ...asked.near], this.beside);
  }

  #fetchFilm(stamp) {
    const failed = (error) => (error instanceof Unavailable ? null : { fault: reasonOf(error) });
    return this.client
      .call("reading/film", { stamp }, { patienceMs: 120_000 })
      .then((file) => ({ film: asFilm(file) }), failed);
  }

  #filmArrived(film) {
    if (this.signal.aborted) return;
    this.draw();
    if (film) setTimeout(() => Viewer.prepare(film));
  }

  leave() {
    this.streamlit.setTriggerValue("go", "worklist");
  }
}

export default mounted(ReadingPage);

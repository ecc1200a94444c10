// The Reading page: it keeps up with the server, and moves from case to case.
import { asFilm, reasonOf, Unavailable } from "../shared/client.js";
import { askReader } from "../shared/controls.js";
import { mounted } from "../shared/dom.js";
import { listenForKeys } from "../shared/keys.js";
import { isFiltered, onPreferences, preferences, recall, remember } from "../shared/preferences.js";
import { noteSeen } from "../shared/seen.js";
import { WorklistClient } from "../shared/worklist-client.js";
import { Viewer } from "../viewer/viewer.js";
import { CaseCache } from "./case-cache.js";
import { caseMenu } from "./case-menu.js";
import { DraftedText } from "./drafted-text.js";
import { Layout } from "./layout.js";
import { Marking } from "./marking.js";
import { Navigation } from "./navigation.js";
import { OpenCase } from "./open-case.js";
import { absence, ending } from "./panels.js";
import { handleKey } from "./shortcuts.js";
import { Signatures } from "./signatures.js";
import { Signing } from "./signing.js";

const COUNTED = { waiting: "to read", open: "open", signed: "signed", unflagged: "not flagged", all: "in all" };
const PATIENCE_MS = 15_000;

// Streamlit takes the case out of the address as the page is left, so Back would open another patient.
const lastVisit = { id: null, isReturning: false };
addEventListener("popstate", () => (lastVisit.isReturning = location.pathname.endsWith("/reading")));

class ReadingPage {
  idleMs = 4000;
  navigation = new Navigation();
  cache = new CaseCache(
    (stamp) => this.#fetchFilm(stamp),
    (film) => this.#filmArrived(film),
  );
  draftedText = new DraftedText(
    (request) => this.client.call("reading/draft", request, { patienceMs: PATIENCE_MS }).catch(() => null),
    () => this.signal.aborted || this.draw(),
  );
  otherIndex = null;
  hasDetails = recall(localStorage, "details", false);
  /** `words` is asked at every draw, so that the foot never says what no longer holds. */
  said = { words: () => "", warns: false };

  constructor(root, streamlit, signal) {
    this.root = root;
    this.streamlit = streamlit;
    this.signal = signal;
    this.client = new WorklistClient(streamlit.data, this);
    this.signatures = new Signatures(this.client.outbox.actions);
    this.open = new OpenCase(this);
    this.marking = new Marking(this);
    this.signing = new Signing(this);
    this.layout = new Layout(root, this, streamlit.data, signal);
    listenForKeys(root, (key, event) => handleKey(this, key, event), signal);
    onPreferences(() => this.#preferencesChanged(), signal);
    signal.addEventListener("abort", () => this.client.poller.close());
    const linked = new URLSearchParams(location.search).get("case") ?? "";
    if (/^[1-9]\d{0,8}$/.test(linked)) this.navigation.current = Number(linked);
    else if (lastVisit.isReturning) this.navigation.current = lastVisit.id;
    this.arrived();
  }

  update(data) {
    this.client.check(data);
  }

  refresh() {
    const question = () => ({
      ...this.navigation.asked,
      other: this.open.shown?.others?.[this.otherIndex]?.stamp,
      modelsHeld: [...this.cache.models.keys()],
    });
    return this.client.refresh("reading/cases", question, (answer) => {
      if (this.signal.aborted) return;
      const before = this.navigation.current;
      this.cache.take(answer, before);
      this.navigation.learn(answer);
      this.left = answer.left;
      if (this.navigation.current === before) this.#holdFilms();
      else this.arrived();
      if (this.open.shown && !this.client.signer && !this.hasAskedReader) this.askReader();
    });
  }

  skip() {
    if (this.navigation.current === null) return;
    if (this.open.shown && !this.open.shown.signed && !this.open.own) this.navigation.skipped.add(this.open.shown.id);
    this.move(() => this.navigation.forward());
  }

  back() {
    if (this.navigation.behind.length) this.move(() => this.navigation.back());
  }

  openOtherFilm(index) {
    this.otherIndex = index;
    this.#holdFilms();
    this.client.poller.now();
    this.draw();
  }

  nextOtherFilm() {
    const next = this.otherIndex === null ? 0 : this.otherIndex + 1;
    this.openOtherFilm(next < this.open.shown?.others.length ? next : null);
  }

  askReader() {
    this.hasAskedReader = true;
    askReader(this.root);
  }

  menuItems() {
    const run = async (meanwhile, work) => {
      const said = this.say(meanwhile);
      const fault = await work().then(() => "", reasonOf);
      if (fault || this.said === said) this.say(fault, true);
    };
    const onDeleted = ({ id, stamp }) => {
      this.open.draftOf(stamp).discard();
      this.signatures.forget((action) => action.stamp === stamp);
      this.navigation.skipped.delete(id);
      if (this.navigation.current === id) this.move(() => this.navigation.forward({ keep: false }));
      this.say(`Deleted case ${id}.`);
    };
    return caseMenu(this.open.shown, { root: this.root, client: this.client, run, onDeleted });
  }

  toggleDetails() {
    this.hasDetails = !this.hasDetails;
    remember(localStorage, "details", this.hasDetails);
    this.draw();
  }

  draw() {
    const { layout, client, signatures, marking } = this;
    const refused = client.outbox.notices.filter(({ isRefusal }) => isRefusal).map(({ token }) => token);
    signatures.forget(({ token }) => refused.includes(token));
    if (!this.open.isLoading) marking.applyEarly();
    this.#drawCase();
    layout.showActions(this.signing.actions);
    const counted = `${COUNTED[preferences().filters.state]}${isFiltered() ? ", filtered" : ""}`;
    const unsent = client.outbox.actions.length;
    const settled = refused.length ? `${refused.length} not saved` : client.outbox.isInUse ? "All saved" : "";
    const texts = {
      left: this.left === undefined ? "" : `${this.left.toLocaleString()} ${counted}`,
      reader: client.signer || "Who is reading?",
      said: this.said.words() || (marking.early.keys.length ? "Your keys will be applied when the case is here." : ""),
      saved: unsent ? `Saving ${unsent}…` : settled,
    };
    layout.showTexts(texts, this.said.warns);
    client.drawBanner();
  }

  #drawCase() {
    const [{ shown }, { navigation, cache }] = [this.open, this];
    if (shown && !shown.blind) noteSeen(this.client.signer, [shown.film, shown.previousFilm]);
    const missing = cache.cases[navigation.current]?.missing;
    const counts = navigation.isFinished && {
      signed: this.signatures.count(this.client.signer),
      skipped: navigation.skipped.size,
    };
    const leave = () => this.leave();
    this.layout.showInstead(missing ?? counts, () =>
      missing
        ? absence(missing, { next: () => this.skip(), leave })
        : ending({ ...counts, revisit: () => this.signing.sign(), leave }),
    );
    this.layout.showCase();
    this.root.dataset.case = shown?.id ?? "";
  }

  /** What the server sent under other preferences may show what is now to be hidden. */
  #preferencesChanged() {
    if (this.signatures.last?.reader !== this.client.signer) this.signatures.last = null;
    this.cache.cases = {};
    this.navigation.forgetQueue();
    this.client.poller.now();
    this.draw();
  }

  say(words, warns = false) {
    this.said = { words: typeof words === "string" ? () => words : words, warns };
    this.draw();
    return this.said;
  }

  /** Go to another case by the reader's choice. What was meant for this one stays behind. */
  move(step) {
    this.signatures.last = null;
    this.marking.forgetEarly();
    step();
    this.arrived();
    this.say("");
  }

  arrived() {
    const { current } = this.navigation;
    Object.assign(lastVisit, { id: current, isReturning: false });
    // A phone has no room for two films.
    this.otherIndex = innerWidth < 600 ? null : 0;
    history.replaceState(history.state, "", current === null ? location.pathname : `?case=${current}`);
    this.#holdFilms();
    this.client.poller.now();
    this.draw();
  }

  #holdFilms() {
    const { current, queue, asked } = this.navigation;
    this.cache.holdFilms([current, ...(queue ?? []), ...asked.near], this.otherIndex);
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

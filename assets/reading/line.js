// The line to the server: one request at a time, repeated until it is answered.
// The other end is uqcxr/ui/reading/exchange.py.
import { saveFile } from "../viewer/dom.js";
import { preferences, recall, remember } from "./preferences.js";

const REPEAT_MS = 3000;

/** Not `crypto.randomUUID`, which a page served without HTTPS lacks. */
export const newToken = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** Entries stay in the browser's storage, a key each, until the server has them on disk. */
class Outbox {
  constructor(scope) {
    this.prefix = `outbox.${scope}.`;
  }

  get entries() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(`uqcxr.${this.prefix}`));
    const found = keys.map((key) => recall(localStorage, key.slice("uqcxr.".length), null));
    return found.filter(Boolean).sort((a, b) => a.order - b.order);
  }

  add(entry) {
    const order = (this.entries.at(-1)?.order ?? 0) + 1;
    remember(localStorage, this.prefix + entry.token, { ...entry, order });
  }

  remove(token) {
    remember(localStorage, this.prefix + token, null);
  }
}

export class Line {
  /** `page` has `question()`, `answered(answer)`, `troubled()` and `idleMs`. */
  constructor(streamlit, scope, page) {
    Object.assign(this, { streamlit, scope, page, outbox: new Outbox(scope) });
    this.closing = new AbortController();
    this.commands = [];
    this.open = new Map();
    this.isOffline = false;
    this.fault = null;
    this.refusal = null;
    this.hasSaved = false;
  }

  /** Ask now, or as soon as the request in flight is answered. */
  ask() {
    if (this.open.size) this.asksAgain = true;
    else this.send();
  }

  record(entry) {
    this.outbox.add(entry);
    this.ask();
  }

  /** Resolves once the server has answered: with null, or with why it failed. */
  command(command) {
    return new Promise((resolve) => {
      this.commands.push({ command, resolve });
      this.ask();
    });
  }

  send() {
    if (this.closing.signal.aborted) return;
    const [id, order, shown] = [newToken(), this.commands[0], { ...preferences }];
    const request = { id, ...shown, ...this.page.question(), entries: this.outbox.entries };
    this.open.set(id, { order, shown: JSON.stringify(shown) });
    this.asksAgain = false;
    this.streamlit.setStateValue("request", { ...request, command: order?.command ?? null });
    this.after(order ? 5 * REPEAT_MS : REPEAT_MS, () => {
      this.isOffline = this.open.size > 1;
      this.page.troubled();
      this.send();
    });
  }

  receive({ scope, answer }) {
    // The server came back with another worklist or user, so nothing on this page holds.
    if (scope !== this.scope) return location.reload();
    const asked = this.open.get(answer?.id);
    if (!asked) return;
    this.open.clear();
    this.isOffline = false;
    for (const token of [...answer.saved, ...Object.keys(answer.refused)]) this.outbox.remove(token);
    this.hasSaved ||= answer.saved.length > 0;
    for (const why of Object.values(answer.refused)) this.refusal = `A read could not be saved. ${why}`;
    this.fault = asked.order ? null : (answer.fault ?? null);
    if (asked.order && asked.order === this.commands[0]) {
      if (answer.file) saveFile(answer.file.name, answer.file.content);
      this.commands.shift().resolve(answer.fault ?? null);
    }
    // An answer from before identities were hidden, say, must not be shown.
    const isStale = asked.shown !== JSON.stringify({ ...preferences });
    this.page.answered({ ...answer, isUsable: !answer.fault && !isStale });
    if (this.open.size) return;
    const isDue = this.asksAgain || isStale || answer.more || this.commands.length;
    if (this.fault) this.after(REPEAT_MS, () => this.send());
    else if (isDue) this.send();
    else this.idle();
  }

  idle() {
    this.after(this.page.idleMs, () => (document.hidden ? this.idle() : this.send()));
  }

  after(ms, act) {
    clearTimeout(this.timer);
    this.timer = setTimeout(act, ms);
  }

  /** What is wrong, in words, or null. */
  get trouble() {
    const cause = this.isOffline ? "The server does not answer." : this.fault;
    const count = this.outbox.entries.length;
    if (!cause || !count) return cause ?? this.refusal;
    const unsaved = count === 1 ? "1 read is" : `${count} reads are`;
    return `${cause} ${unsaved} kept in this browser, to be saved as soon as possible.`;
  }

  close() {
    this.closing.abort();
    clearTimeout(this.timer);
  }
}

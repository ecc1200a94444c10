// A reader's actions stay in the browser's storage, a key each, until the server has them on disk.
import { recall, remember, storedKeys } from "./preferences.js";

const valuesUnder = (prefix) => storedKeys(prefix).flatMap((key) => recall(localStorage, key, []));

export class Outbox {
  /** Whether this page has had an action to save, and none refused since. */
  isInUse = false;
  /** How far this browser's clock is behind the server's. */
  #lagMs = 0;

  constructor(scope) {
    this.scope = scope;
  }

  get actions() {
    return valuesUnder(`outbox.${this.scope}.`).sort((a, b) => a.order - b.order);
  }

  /** What the reader must know of actions that were sent. They stay until they are dismissed. */
  get notices() {
    return valuesUnder(`notice.${this.scope}.`);
  }

  add(action) {
    const order = (this.actions.at(-1)?.order ?? 0) + 1;
    remember(localStorage, `outbox.${this.scope}.${action.token}`, { ...action, acted_at: new Date(), order });
    this.isInUse = true;
  }

  dismiss() {
    for (const key of storedKeys(`notice.${this.scope}.`)) remember(localStorage, key, null);
  }

  /** Send all through `record(request)`, and erase the drafts of cases that have been deleted. */
  async send(record) {
    const { actions } = this;
    const drafts = storedKeys(`draft.${this.scope}.`);
    const stampOf = (key) => key.split(".").at(-1);
    if (!actions.length && !drafts.length) return;
    const ask = async () => {
      const lagMs = this.#lagMs;
      const corrected = (time) => new Date(new Date(time).getTime() + lagMs);
      const timed = actions.map((action) => ({ ...action, acted_at: corrected(action.acted_at) }));
      const answer = await record({ actions: timed, drafts: drafts.map(stampOf), sentAt: corrected(Date.now()) });
      if (answer.lagMs) this.#lagMs = lagMs + answer.lagMs;
      return answer;
    };
    const first = await ask();
    const { outcomes, deleted } = first.lagMs ? await ask() : first;
    for (const key of drafts) if (deleted.includes(stampOf(key))) remember(localStorage, key, null);
    for (const { token, case_id } of actions.filter((action) => action.token in outcomes)) {
      const { refusal, superseded } = outcomes[token];
      const text = refusal
        ? `Your read of case ${case_id} was not saved. ${refusal}`
        : superseded && `A verdict of yours on case ${case_id} arrived late. The one that you signed after it stands.`;
      if (text) remember(localStorage, `notice.${this.scope}.${token}`, { token, text, isRefusal: Boolean(refusal) });
      remember(localStorage, `outbox.${this.scope}.${token}`, null);
      this.isInUse = !refusal;
    }
  }
}

// Fetches the gallery's pictures a few at a time, and keeps the latest for paging back.
import { call, RequestError, Unavailable } from "../shared/client.js";

const [AT_ONCE, MOST_KEPT, RETRY_MS] = [3, 480, 1000];

export class Thumbnails {
  /** By id: `{ address }`, or `{ fault }` for a film that cannot be read. */
  kept = new Map();
  #waiting = [];
  #underWay = new Set();

  constructor(onArrival) {
    this.onArrival = onArrival;
  }

  /** Each offer is an id and a token. They replace the earlier ones, whose tokens have expired. */
  want(offers) {
    this.#waiting = offers;
    this.#next();
  }

  #next() {
    this.#waiting = this.#waiting.filter(([id]) => !this.kept.has(id));
    for (const [id, token] of this.#waiting) {
      if (this.#underWay.size < AT_ONCE && !this.#underWay.has(id)) this.#fetch(id, token);
    }
  }

  async #fetch(id, token) {
    this.#underWay.add(id);
    try {
      this.kept.set(id, await call("downloads/offered", { token }));
    } catch (error) {
      if (!(error instanceof RequestError)) throw error;
      if (error instanceof Unavailable) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      else this.kept.set(id, { fault: error.message });
    }
    if (this.kept.size > MOST_KEPT) this.kept.delete(this.kept.keys().next().value);
    this.#underWay.delete(id);
    this.onArrival();
    this.#next();
  }
}

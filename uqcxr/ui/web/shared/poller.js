// Keeps a page up to date: one refresh at a time, repeated when idle and after a failure.
import { reasonOf } from "./client.js";

const RETRY_MS = 1000;

export class Poller {
  /** Why the last refresh failed, or null. */
  trouble = null;
  /** Whether a refresh is wanted after the one under way. */
  isDue = false;
  #isRunning = false;
  #isClosed = false;
  #timer;

  /** `page` has `refresh()`, `draw()` and `idleMs`. */
  constructor(page) {
    this.page = page;
  }

  async now() {
    this.isDue = true;
    if (this.#isRunning) return;
    clearTimeout(this.#timer);
    this.#isRunning = true;
    try {
      while (this.isDue && !this.#isClosed) {
        this.isDue = false;
        this.trouble = await this.page.refresh().then(() => null, reasonOf);
        if (!this.#isClosed) this.page.draw();
      }
    } finally {
      this.#isRunning = false;
      this.#wait();
    }
  }

  close() {
    this.#isClosed = true;
    clearTimeout(this.#timer);
  }

  #wait() {
    const wake = () => (globalThis.document?.hidden && !this.trouble ? this.#wait() : this.now());
    if (!this.#isClosed) this.#timer = setTimeout(wake, this.trouble ? RETRY_MS : this.page.idleMs);
  }
}

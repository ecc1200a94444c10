// Sends files to the server one by one. The other end is uqcxr/ui/uploads.py.
import { newToken, reasonOf, Unavailable } from "./client.js";

/** A server that answers other requests, and cuts this one off so often, will not take the file. */
const MOST_ATTEMPTS = 4;

/** Keep one in a module, and it goes on while another page is shown. */
export class Uploads {
  /** `{ name, file, batch }` each. The first is being sent. */
  waiting = [];
  /** `{ name, reason }` for each file that did not arrive. */
  failures = [];
  /** Whether it is waiting for the server to come back. */
  isPaused = false;
  retryMs = 1000;
  onChange = () => {};
  #isSending = false;

  /** `send(request, upload)` sends one file, and `probe()` resolves if the server could take one. */
  constructor({ send, probe }) {
    this.send = send;
    this.probe = probe;
  }

  /** Queue `[{ name, file }]`, as one batch. Resolves when the queue is empty, if it was before. */
  async add(files) {
    const batch = {};
    this.waiting = this.waiting.concat(files.map(({ name, file }) => ({ name, file, batch })));
    this.onChange();
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.waiting.length) {
      const [upload] = this.waiting;
      const reason = await this.#deliver(upload).then(() => null, reasonOf);
      if (reason && this.waiting[0] === upload) this.failures.push({ name: upload.name, reason });
      if (this.waiting[0] === upload) this.waiting.shift();
      this.onChange();
    }
    this.#isSending = false;
  }

  /** Report these files, or else all that are waiting, as not sent. */
  giveUp(reason, files = this.waiting.splice(0)) {
    this.failures = this.failures.concat(files.map(({ name }) => ({ name, reason })));
    this.onChange();
  }

  async #deliver(upload) {
    const request = { name: upload.name.toWellFormed(), uploadId: newToken() };
    for (let attempt = 1; this.waiting[0] === upload; attempt++) {
      try {
        return await this.send(request, upload);
      } catch (error) {
        if (!(error instanceof Unavailable)) throw error;
        // A browser fails in the same way when it cannot read the file.
        const unreadable = () => Promise.reject(new Unavailable("The file has moved, or cannot be opened."));
        await upload.file.slice(0, 1).arrayBuffer().catch(unreadable);
        if (attempt === MOST_ATTEMPTS) throw new Unavailable("The connection was cut each time that it was sent.");
        await this.#untilServerIsBack();
      }
    }
  }

  async #untilServerIsBack() {
    this.isPaused = true;
    this.onChange();
    while (this.isPaused) {
      await new Promise((resolve) => setTimeout(resolve, this.retryMs));
      this.isPaused = await this.probe().then(
        () => false,
        (error) => error instanceof Unavailable,
      );
    }
  }
}

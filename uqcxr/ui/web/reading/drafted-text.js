// The report as the server words it from a read. Signing never waits for it: the server words it again then.
import { asSent, canonical } from "./read.js";

const NO_TEXT = { findings: "", impression: "" };

export class DraftedText {
  #answer;
  #asked = "";

  /** `fetchText(request)` resolves with the text, or with null if there is none to be had now. */
  constructor(fetchText, onText) {
    this.fetchText = fetchText;
    this.onText = onText;
  }

  /** Return `{ text, isCurrent }`. Until the current text is here, it is the same case's last one. */
  of(stamp, read) {
    if (!Object.keys(read.marks).length && !read.lengths.length && !read.ratio) {
      return { text: NO_TEXT, isCurrent: true };
    }
    const request = { stamp, ...asSent(read) };
    const key = canonical(request);
    const isCurrent = this.#answer?.key === key;
    if (!isCurrent && this.#asked !== key) this.#fetch(request, key);
    return { text: this.#answer?.stamp === stamp ? this.#answer.text : NO_TEXT, isCurrent };
  }

  async #fetch(request, key) {
    this.#asked = key;
    const text = await this.fetchText(request);
    if (this.#asked !== key) return;
    this.#asked = "";
    this.#answer = text && { key, stamp: request.stamp, text };
    if (text) this.onText();
  }
}

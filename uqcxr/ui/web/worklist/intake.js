// Films on their way into the worklist, which goes on while its first cases are read.
import { dismissButton } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import { failureList } from "../shared/drops.js";
import { recall, remember } from "../shared/preferences.js";
import { Uploads } from "../shared/uploads.js";

export class Intake {
  /** The WorklistClient of the page that was opened last. */
  client = null;
  /** How many files came to each end, by the server's word for it. */
  tally = {};
  isLoadingExamples = false;
  uploads = new Uploads({
    send: async (request, { file }) => this.#count(await this.client.call("worklist/upload", request, { file })),
    probe: () => this.client.call("worklist/page"),
  });

  constructor() {
    this.uploads.failures = recall(sessionStorage, "failures", []);
    // A page cannot open the files again after a reload, so it asks first, and keeps their names.
    addEventListener("beforeunload", (event) => this.uploads.waiting.length && event.preventDefault());
    addEventListener("pagehide", () => {
      this.uploads.giveUp("The page was left during the upload. Drop them again: none is added twice.");
      remember(sessionStorage, "failures", this.uploads.failures);
    });
  }

  get isBusy() {
    return this.isLoadingExamples || this.uploads.waiting.length > 0;
  }

  async loadExamples(fetch) {
    this.isLoadingExamples = true;
    this.uploads.onChange();
    try {
      this.#count(await this.client.call("worklist/load_examples", { fetch }));
    } finally {
      this.isLoadingExamples = false;
    }
  }

  /** Return what to show of it, which is nothing once it has been dismissed. */
  summary() {
    const { waiting, failures, isPaused } = this.uploads;
    const done = Object.values(this.tally).reduce((sum, count) => sum + count, 0);
    if (!(this.isBusy || done || failures.length)) return null;
    const counts = Object.entries(this.tally).map(([word, count]) => `${count} ${word}`);
    const left = waiting.length;
    const doing = left
      ? `${isPaused ? "Waiting for the server" : "Adding films"}, ${left} to go.`
      : "Loading the examples…";
    const dismiss = () => {
      this.tally = {};
      this.uploads.failures = [];
      this.uploads.onChange();
    };
    return [
      this.isBusy && [el("progress", left > 1 ? { max: done + left, value: done } : {}), doing],
      done > 0 && el("span", {}, `${done === 1 ? "1 file" : `${done} files`}: ${counts.join(", ")}.`),
      el("div", { class: "fault gap" }, failureList(failures)),
      !this.isBusy && dismissButton(dismiss),
    ];
  }

  #count({ tally }) {
    for (const [word, count] of Object.entries(tally)) this.tally[word] = (this.tally[word] ?? 0) + count;
  }
}

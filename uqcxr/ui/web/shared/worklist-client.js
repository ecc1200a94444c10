// What the Worklist and Reading pages share of their talk with the server, and its banner.
import { call } from "./client.js";
import { dismissButton } from "./controls.js";
import { el, fill, whenChanged } from "./dom.js";
import { Outbox } from "./outbox.js";
import { Poller } from "./poller.js";
import { preferences } from "./preferences.js";

const PATIENCE_MS = 15_000;

export class WorklistClient {
  banner = el("div", { class: "banner", role: "alert" });
  /** What a folder's watcher reports. */
  warnings = [];

  /** `page` is as for a Poller. */
  constructor({ scope, account }, page) {
    this.scope = scope;
    this.account = account;
    this.outbox = new Outbox(scope);
    this.poller = new Poller(page);
  }

  get signer() {
    return this.account || preferences().reader;
  }

  /** Nothing on the page holds once the server is back with another worklist or account. */
  check({ scope }) {
    if (scope !== this.scope) location.reload();
  }

  call(route, request = {}, options = {}) {
    return call(route, { scope: this.scope, ...preferences(), ...request }, options);
  }

  /** Send the outbox, then ask `route` with `question()`, and give its answer to `take`. */
  async refresh(route, question, take) {
    const options = { patienceMs: PATIENCE_MS };
    try {
      await this.outbox.send((request) => this.call("reading/record", request, options));
    } finally {
      // Reading goes on while the database cannot be written to.
      const before = JSON.stringify(preferences());
      const answer = await this.call(route, question(), options);
      this.warnings = answer.warnings;
      // An answer from before identities were hidden, say, must not be shown.
      if (before === JSON.stringify(preferences())) take(answer);
      else this.poller.now();
    }
  }

  drawBanner(fault = "") {
    const { actions, notices } = this.outbox;
    const { trouble } = this.poller;
    const unsaved = actions.length === 1 ? "1 read is" : `${actions.length} reads are`;
    const kept = actions.length ? ` ${unsaved} kept in this browser, to be saved as soon as possible.` : "";
    const lines = [trouble ? trouble + kept : fault, ...notices.map(({ text }) => text), ...this.warnings];
    const dismiss = () => {
      this.outbox.dismiss();
      this.poller.page.draw();
    };
    whenChanged(this.banner, lines, () => {
      const paragraphs = lines.filter(Boolean).map((line) => el("p", {}, line));
      fill(this.banner, paragraphs, notices.length > 0 && dismissButton(dismiss));
    });
  }
}

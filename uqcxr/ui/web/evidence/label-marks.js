// The marks on one table of labels. Each waits in the browser until the server has it on disk.
import { call, newToken } from "../shared/client.js";
import { Outbox } from "../shared/outbox.js";
import { Poller } from "../shared/poller.js";

/** In place of a finding: the mark is the film's tags. */
export const TAGS = "";

export class LabelMarks {
  idleMs = 3000;
  stored = {};
  poller = new Poller(this);

  constructor({ labels, account }, draw) {
    this.labels = labels;
    this.draw = draw;
    this.outbox = new Outbox(`labels:${encodeURIComponent(account)}:`);
  }

  /** By row and then finding, with those that are not sent yet. */
  get marks() {
    const marks = { ...this.stored };
    for (const { labels, row, finding, value } of this.outbox.actions) {
      if (labels === this.labels) marks[row] = { ...marks[row], [finding]: value };
    }
    return marks;
  }

  set(row, finding, value) {
    this.outbox.add({ token: newToken(), labels: this.labels, row, finding, value });
    this.draw();
    this.poller.now();
  }

  async refresh() {
    const exchange = async (marks) => {
      this.stored = (await call("labels/mark", { labels: this.labels, marks }, { patienceMs: 10_000 })).marks;
      return { outcomes: Object.fromEntries(marks.map(({ token }) => [token, {}])), deleted: [] };
    };
    if (this.outbox.actions.length) await this.outbox.send(({ actions }) => exchange(actions));
    else await exchange([]);
  }
}

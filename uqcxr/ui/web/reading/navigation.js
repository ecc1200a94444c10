// The reader's way through the worklist: the case on screen, those behind it, and those ahead.

export class Navigation {
  /** Null before the first case, while the next is not yet known, and after the last. */
  current = null;
  behind = [];
  /** Cases that the reader stepped back from. They come before the queue. */
  ahead = [];
  /** Null until the server has said. */
  queue = null;
  queueEnds = false;
  skipped = new Set();

  get asked() {
    const near = [this.ahead.at(-1), this.behind.at(-1)].filter(Boolean);
    return { case: this.current, near, passed: [...this.behind, ...this.ahead] };
  }

  get isFinished() {
    return this.current === null && this.queueEnds;
  }

  learn({ queue, queueEnds }) {
    Object.assign(this, { queue, queueEnds });
    if (this.current === null) this.forward();
  }

  /** Forget the queue, because its order or its filters changed. */
  forgetQueue() {
    Object.assign(this, { queue: null, queueEnds: false });
  }

  forward({ keep = true } = {}) {
    const left = this.current;
    if (left !== null && keep) this.behind.push(left);
    if (!keep) this.queue &&= this.queue.filter((id) => id !== left);
    this.current = this.ahead.pop() ?? this.queue?.find((id) => !this.behind.includes(id)) ?? null;
  }

  back() {
    if (this.behind.length) this.returnTo(this.behind.at(-1));
  }

  returnTo(id) {
    if (id === this.current) return;
    if (this.current !== null) this.ahead.push(this.current);
    this.behind = this.behind.filter((each) => each !== id);
    this.ahead = this.ahead.filter((each) => each !== id);
    this.current = id;
  }

  /** Offer the skipped cases again, in the order in which they came. */
  revisitSkipped() {
    this.behind = this.behind.filter((id) => !this.skipped.has(id));
    this.ahead = [...this.skipped].reverse();
    this.skipped.clear();
    this.forward();
  }
}

// The reader's signatures, as far as the page knows them. Which one stands is the server's to say.

export class Signatures {
  /** The signature that brought the reader to this case. Z takes back no other of another case. */
  last = null;

  /** `actions` are those that wait in the outbox when the page opens. */
  constructor(actions) {
    this.actions = actions;
  }

  add(action) {
    this.actions.push(action);
    if (action.kind !== "told") this.last = action.kind === "signed" ? action : null;
  }

  /** Drop the actions that pass a test, as when the server has refused them. */
  forget(isGone) {
    this.actions = this.actions.filter((action) => !isGone(action));
    if (!this.actions.includes(this.last)) this.last = null;
  }

  /** The reader's actions on a case that the server's account of it does not have yet. */
  pending(shown, reader) {
    const isPending = (action) => action.stamp === shown?.stamp && !shown.recorded.includes(action.token);
    return this.actions.filter((action) => action.reader === reader && isPending(action));
  }

  /** The reader's verdict on a case. After an undo there is none until the server has answered. */
  own(shown, reader) {
    const newest = this.pending(shown, reader).findLast(({ kind }) => kind !== "told");
    if (newest) return newest.kind === "signed" ? newest : null;
    const verdict = shown?.verdicts.find(({ mine }) => mine);
    return verdict ? { ...verdict, case_id: shown.id, stamp: shown.stamp } : null;
  }

  undoable(shown, reader) {
    return this.last ?? this.own(shown, reader);
  }

  /** What an undo on this case has come to. */
  undoWords(shown, reader) {
    if (!shown || this.pending(shown, reader).length) return "Undoing…";
    return this.own(shown, reader)
      ? `Your amendment to case ${shown.id} is undone. Your earlier signature stands.`
      : `Your signature on case ${shown.id} is undone. Its marks are kept.`;
  }

  /** How many cases this page has left signed by the reader. */
  count(reader) {
    const own = this.actions.filter((action) => action.reader === reader && action.kind !== "told");
    return [...new Map(own.map(({ stamp, kind }) => [stamp, kind])).values()].filter((kind) => kind === "signed")
      .length;
  }
}

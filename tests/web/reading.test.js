import assert from "node:assert/strict";
import { test } from "node:test";
import "./storage.js";
import { CaseCache } from "../../uqcxr/ui/web/reading/case-cache.js";
import { Draft } from "../../uqcxr/ui/web/reading/draft.js";
import { Navigation } from "../../uqcxr/ui/web/reading/navigation.js";
import { Signatures } from "../../uqcxr/ui/web/reading/signatures.js";

const shown = (id, ...tokens) => ({ id, stamp: `s${id}`, recorded: tokens, verdicts: [] });
const action = (token, id, kind = "signed") => ({ token, case_id: id, stamp: `s${id}`, kind, reader: "A" });

test("undo reaches another case only straight after signing it", () => {
  const signatures = new Signatures([]);
  signatures.add(action("one", 1));
  assert.equal(signatures.undoable(shown(2), "A").token, "one");
  signatures.add(action("first", 2, "first"));
  assert.equal(signatures.undoable(shown(2), "A"), null);
  assert.equal(signatures.undoable(shown(1), "A").token, "one");
  assert.equal(signatures.undoable(shown(1), "B"), null);
});

test("what an undo came to is said only once the server has said", () => {
  const signatures = new Signatures([action("one", 1), action("amended", 1), action("undo", 1, "undone")]);
  assert.equal(signatures.undoWords(shown(1, "one", "amended"), "A"), "Undoing…");
  const answered = shown(1, "one", "amended", "undo");
  assert.match(signatures.undoWords(answered, "A"), /Your signature on case 1 is undone/);
  answered.verdicts = [{ token: "one", mine: true }];
  assert.match(signatures.undoWords(answered, "A"), /Your earlier signature stands/);
  assert.equal(signatures.undoable(answered, "A").token, "one");
});

test("a refused signature is neither counted nor offered for undo", () => {
  const signatures = new Signatures([action("one", 1), action("again", 1)]);
  signatures.add(action("two", 2));
  signatures.forget(({ token }) => token === "two");
  assert.deepEqual([signatures.count("A"), signatures.undoable(shown(3), "A")], [1, null]);
});

test("marks can be undone on a case that the reader comes back to", () => {
  const draft = () => new Draft("A", "s1", { marks: { Mass: "absent" } });
  draft().mark({ Mass: "present" });
  draft().mark({ Mass: null, Edema: "unsure" });
  assert.deepEqual(draft().marks, { Edema: "unsure" });
  draft().undoMark();
  assert.deepEqual(draft().marks, { Mass: "present" });
  draft().undoMark();
  assert.equal(draft().isChanged, false);
});

test("cases that were stepped back from come before the queue, and none comes twice", () => {
  const navigation = new Navigation();
  navigation.learn({ queue: [5, 6, 7], queueEnds: true });
  const visited = ["forward", "back", "forward", "forward", "forward"].map((step) => {
    navigation[step]();
    return navigation.current;
  });
  assert.deepEqual(visited, [6, 5, 6, 7, null]);
  assert.ok(navigation.isFinished);
});

test("films are fetched in the order of need, again after a cut, and let go when not needed", async () => {
  const asked = [];
  const cache = new CaseCache(
    async (stamp) => (asked.push(stamp) === 1 ? null : { film: stamp }),
    () => {},
  );
  const cases = { 1: { stamp: "a", hasFilm: true, others: [{ stamp: "old" }] }, 2: { stamp: "b", hasFilm: true } };
  const hold = (...ids) => {
    cache.holdFilms(ids, 0);
    return new Promise((resolve) => setTimeout(resolve));
  };
  cache.take({ cases, models: {} }, 1);
  await hold(1, 2);
  await hold(1, 2);
  assert.deepEqual(asked, ["a", "old", "b", "a"]);
  await hold(2);
  assert.deepEqual([...cache.films.keys()], ["b"]);
});

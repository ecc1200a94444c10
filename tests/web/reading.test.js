import assert from "node:assert/strict";
import { test } from "node:test";
import "./storage.js";
import { CaseCache } from "../../uqcxr/ui/web/reading/case-cache.js";
import { Draft } from "../../uqcxr/ui/web/reading/draft.js";
import { DraftedText } from "../../uqcxr/ui/web/reading/drafted-text.js";
import { Navigation } from "../../uqcxr/ui/web/reading/navigation.js";
import { EMPTY_READ, marked } from "../../uqcxr/ui/web/reading/read.js";
import { Signatures } from "../../uqcxr/ui/web/reading/signatures.js";
import { toBeTold } from "../../uqcxr/ui/web/reading/signing.js";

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
  draft().change((read) => marked(read, { Mass: "present" }));
  draft().change((read) => marked(read, { Mass: null, Edema: "unsure" }));
  assert.deepEqual(draft().read.marks, { Edema: "unsure" });
  draft().undo();
  assert.deepEqual(draft().read.marks, { Mass: "present" });
  draft().undo();
  assert.equal(draft().isChanged, false);
});

test("an edited report is behind once a finding changes, but not when the rest are marked absent", () => {
  const draft = () => new Draft("A", "s2");
  draft().change((read) => marked(read, { Mass: "present" }));
  draft().setReport({ findings: "A mass.", impression: "" });
  draft().change((read) => marked(read, { Edema: "absent" }));
  assert.equal(draft().isReportBehind, false);
  draft().change((read) => marked(read, { Mass: "absent" }));
  assert.equal(draft().isReportBehind, true);
  draft().undo();
  assert.equal(draft().isReportBehind, false);
});

test("a record of who was told leaves the signature as the reader's verdict, and undoable", () => {
  const signatures = new Signatures([]);
  signatures.add(action("one", 1));
  signatures.add(action("told", 1, "told"));
  const tokens = [signatures.own(shown(1), "A").token, signatures.undoable(shown(2), "A").token];
  assert.deepEqual([tokens, signatures.count("A")], [["one", "one"], 1]);
});

test("who was told is asked only of urgent findings that are present and not passed on", () => {
  const findings = ["Edema", "Pneumothorax", "Mass"].map((name) => ({ name, isUrgent: name !== "Mass" }));
  const marks = { Edema: "present", Pneumothorax: "present", Mass: "present" };
  const verdicts = [{ marks: { Edema: "present" } }];
  assert.deepEqual(toBeTold({ findings, verdicts, untold: [] }, marks), ["Pneumothorax"]);
  assert.deepEqual(toBeTold({ findings, verdicts, untold: ["Edema"] }, { ...marks, Pneumothorax: "unsure" }), [
    "Edema",
  ]);
});

test("a drafted text is never another case's, and a late answer replaces no newer one", async () => {
  const answers = [];
  const drafted = new DraftedText(
    () => new Promise((resolve) => answers.push(resolve)),
    () => {},
  );
  const [first, second] = ["present", "absent"].map((mark) => marked(EMPTY_READ, { Mass: mark }));
  drafted.of("s1", first);
  drafted.of("s1", second);
  answers[1]({ findings: "No mass." });
  answers[0]({ findings: "Mass." });
  await new Promise((resolve) => setTimeout(resolve));
  assert.deepEqual(drafted.of("s1", second), { text: { findings: "No mass." }, isCurrent: true });
  assert.deepEqual(drafted.of("s2", second), { text: { findings: "", impression: "" }, isCurrent: false });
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

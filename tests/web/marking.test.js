import assert from "node:assert/strict";
import { test } from "node:test";
import { Cursor, FOLD } from "../../uqcxr/ui/web/reading/cursor.js";
import { boxed, EMPTY_READ, judged, marked, nextOutline, sided } from "../../uqcxr/ui/web/reading/read.js";
import { boxBetween, endUnder, lengthOf, levelLine, ratioOf } from "../../uqcxr/ui/web/viewer/geometry.js";

const FINDINGS = ["Edema", "Effusion", "Épanchement", "Mass", "Nodule"].map((name) => ({ name, label: name }));
const EFFUSION = { name: "Effusion", outlines: [{ side: "right" }, { side: "left" }, { side: null }] };
const line = (x1, y1, x2, y2) => [
  [x1, y1],
  [x2, y2],
];

test("a mark alone takes no side from the model, and accepted outlines give theirs", () => {
  assert.deepEqual(marked(EMPTY_READ, { Effusion: "present" }).sides, {});
  const right = judged(EMPTY_READ, EFFUSION, 0, true);
  assert.deepEqual(
    [right.marks, right.sides, nextOutline(right, EFFUSION)],
    [{ Effusion: "present" }, { Effusion: "right" }, 1],
  );
  const both = judged(right, EFFUSION, 1, true);
  assert.equal(both.sides.Effusion, "both");
  assert.equal(judged(both, EFFUSION, 0, false).sides.Effusion, "left");
  assert.deepEqual(judged(right, EFFUSION, 2, true).sides, {});
  assert.deepEqual(judged(EMPTY_READ, EFFUSION, 0, false).marks, {});
});

test("the reader's own side and doubt outlast an accepted outline", () => {
  const read = judged(sided(marked(EMPTY_READ, { Effusion: "unsure" }), "Effusion", "both"), EFFUSION, 0, true);
  assert.deepEqual([read.marks.Effusion, read.sides.Effusion], ["unsure", "both"]);
});

test("an absent finding keeps no side, box or accepted outline", () => {
  const found = boxed(judged(judged(EMPTY_READ, EFFUSION, 0, true), EFFUSION, 1, false), "Effusion", { x: 0 });
  const { sides, boxes, outlines } = marked(found, { Effusion: "absent" });
  assert.deepEqual([sides, boxes, outlines.map(({ accepted }) => accepted)], [{}, [], [false]]);
});

test("sides and drawings stay with the finding that was just found, until another is chosen", () => {
  const cursor = new Cursor(FINDINGS, ["Mass", "Nodule"]);
  cursor.advance(true);
  assert.deepEqual([cursor.chosen, cursor.subject], ["Nodule", "Mass"]);
  cursor.advance(false);
  assert.deepEqual([cursor.chosen, cursor.subject, cursor.below], [FOLD, FOLD, []]);
  cursor.step(1);
  assert.deepEqual([cursor.chosen, cursor.below.length], ["Edema", 3]);
});

test("a finding that is sought comes out of the fold, whatever its accents", () => {
  const cursor = new Cursor(FINDINGS, []);
  cursor.search = "EP";
  cursor.choose(cursor.below[0]);
  assert.deepEqual([cursor.above, cursor.below, cursor.folded.length], [["Épanchement"], [], 4]);
});

test("after any moves, the keys act on a row that is in view", () => {
  let seed = 1;
  const draw = (count) => {
    seed = (seed * 16807) % 2147483647;
    return seed % count;
  };
  for (let round = 0; round < 300; round++) {
    const cursor = new Cursor(
      FINDINGS,
      FINDINGS.slice(draw(6)).map(({ name }) => name),
    );
    const moves = [
      () => cursor.step(1),
      () => cursor.step(-1),
      () => cursor.advance(true),
      () => cursor.pin([FINDINGS[draw(5)].name]),
    ];
    if (cursor.others.length) moves.push(() => cursor.toggleFold());
    for (let move = 0; move < 20; move++) {
      moves[draw(moves.length)]();
      const inView = [...cursor.above, ...cursor.below];
      assert.ok(cursor.chosen === FOLD ? cursor.folded.length : inView.includes(cursor.chosen));
      assert.ok(cursor.subject === FOLD || inView.includes(cursor.subject));
    }
  }
});

test("a length follows pixels that are not square, and has no scale unless the file gives one", () => {
  const [film, diagonal] = [{ width: 1000, height: 2000 }, line(0.1, 0.1, 0.4, 0.3)];
  const spaced = lengthOf(diagonal, { ...film, spacing: { across: 0.4, down: 0.125, calibrated: false } });
  assert.deepEqual([spaced.value, spaced.unit, spaced.at_detector], [130, "mm", true]);
  assert.deepEqual(lengthOf(diagonal, film), { line: diagonal, value: 500, unit: "px", at_detector: false });
});

test("a line of the ratio stays level, on the film, and of some length", () => {
  const heart = line(0.4, 0.6, 0.7, 0.6);
  const chest_line = levelLine(line(0.2, 0.8, 0.9, 0.8), 1, [1.3, 0.7]);
  assert.deepEqual(chest_line, line(0.2, 0.7, 1, 0.7));
  assert.equal(ratioOf({ heart_line: heart, chest_line }).toFixed(3), "0.375");
  assert.deepEqual(levelLine(heart, 0, [0.7, 0.6]), heart);
});

test("a box can be drawn from any corner, and the nearest end in reach is the one that is grabbed", () => {
  assert.deepEqual(boxBetween([0.5, 0.4], [-0.2, 0.1]), { x: 0, y: 0.1, w: 0.5, h: 0.3 });
  const lines = [line(0, 0, 0.5, 0.5), line(0.51, 0.5, 1, 1)];
  const pointer = { point: [0.508, 0.5], pixel: [0.001, 0.001], reach: 9 };
  assert.deepEqual([endUnder(lines, pointer), endUnder(lines, { ...pointer, reach: 1 })], [[1, 0], undefined]);
});

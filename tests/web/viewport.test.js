import assert from "node:assert/strict";
import { test } from "node:test";
import { Placement, Viewport } from "../../uqcxr/ui/web/viewer/viewport.js";

const [CANVAS, FILM] = [
  { width: 800, height: 600 },
  { width: 2000, height: 3000 },
];
const rounded = (point) => point.map((at) => Number(at.toFixed(6)));

test("a film is fitted into the middle of the canvas", () => {
  const placement = new Placement(CANVAS, FILM, 1, new Viewport());
  assert.deepEqual(
    [placement.toPane([0, 0]), placement.toPane([1, 1])],
    [
      [200, 0],
      [600, 600],
    ],
  );
  assert.deepEqual(placement.toFilm([300, 450]), [0.25, 0.75]);
});

test("a zoom leaves the point under the pointer where it is", () => {
  const viewport = new Viewport();
  for (const factor of [2, 1.3, 100, 0.1]) {
    viewport.zoomBy(factor, [0.25, 0.75]);
    assert.deepEqual(rounded(new Placement(CANVAS, FILM, 1, viewport).toPane([0.25, 0.75])), [300, 450]);
  }
});

test("every pane shows the same point at the same place", () => {
  const placement = new Placement(CANVAS, FILM, 4, new Viewport());
  const { width, height } = placement.pane;
  assert.deepEqual(placement.toFilm([150 + width, 100 + height]), placement.toFilm([150, 100]));
});

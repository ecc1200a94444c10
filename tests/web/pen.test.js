import assert from "node:assert/strict";
import { test } from "node:test";
import { Pen } from "../../uqcxr/ui/web/viewer/pen.js";

Object.assign(globalThis, { devicePixelRatio: 1, getComputedStyle: () => ({ getPropertyValue: () => "" }) });

test("the label of a length across a lesion goes beside the lesion", () => {
  const labels = [];
  const context = { measureText: () => ({ width: 50 }), fillRect: (...place) => labels.push(place), fillText() {} };
  const pen = new Pen(context, { pane: { width: 800, height: 600 }, toPane: (point) => point }, 0);
  const at = (...ys) => ys.map((y, end) => [300 + 80 * end, y]);
  pen.label("Mass", at(200, 280));
  pen.label("Nodule", at(205, 275));
  pen.label("Mass 30 mm", at(240, 240));
  pen.writeLabels();
  assert.deepEqual(labels.at(-1), [392, 230.5, 60, 20]);
});

// The viewer's own tools, and how a mouse or fingers reach a tool or an overlay.
import { clamp } from "../shared/dom.js";

/** @type {import("./types.js").Tool} */
export const windowTool = {
  name: "window",
  title: "Drag to window and level",
  cursor: "crosshair",
  grab: (_, { screen }) => {
    const before = { ...screen.window };
    return { move: ({ moved }) => screen.dragWindow(moved[0], moved[1]), cancel: () => screen.setWindow(before) };
  },
};

/** @type {import("./types.js").Tool} */
export const panTool = {
  name: "pan",
  title: "Drag to pan",
  cursor: "grab",
  grab: (_, { viewport }) => ({ move: ({ moved, pixel }) => viewport.pan([moved[0] * pixel[0], moved[1] * pixel[1]]) }),
};

/** @returns {[number, number]} */
const placeOf = ({ offsetX, offsetY }) => [offsetX, offsetY];

export function followPointer(viewer) {
  const { screen, viewport } = viewer;
  const { canvas } = screen;
  /** Where each pointer that is down was last. */
  const places = new Map();
  let drag;
  const pointerOf = (event, before = placeOf(event)) => ({
    ...screen.locate(placeOf(event)),
    moved: [event.offsetX - before[0], event.offsetY - before[1]],
    reach: event.pointerType === "touch" ? 22 : 9,
  });
  const endDrag = (how) => {
    const ended = drag;
    drag = undefined;
    ended?.[how]?.();
  };
  // What was begun on one film must not be finished on the next.
  screen.addEventListener("film", () => endDrag("cancel"));
  canvas.onpointerdown = (event) => {
    if (!screen.film) return;
    canvas.setPointerCapture(event.pointerId);
    places.set(event.pointerId, placeOf(event));
    // A pinch begins with one finger, and what that did meanwhile was not meant.
    if (places.size > 1) return endDrag("cancel");
    const pointer = pointerOf(event);
    if (event.shiftKey || event.button > 0) drag = panTool.grab(pointer, viewer);
    else drag = viewer.overlays.reduceRight((taken, overlay) => taken ?? overlay.grab?.(pointer), undefined);
    drag ??= viewer.tool.grab(pointer, viewer);
  };
  canvas.onpointermove = (event) => {
    const before = places.get(event.pointerId);
    if (!before || !screen.film) return;
    places.set(event.pointerId, placeOf(event));
    if (places.size !== 2) return drag?.move(pointerOf(event, before));
    // The film stays under the finger that rests, and follows the one that moves.
    const [[, still]] = [...places].filter(([id]) => id !== event.pointerId);
    const span = ([x, y]) => Math.max(Math.hypot(x - still[0], y - still[1]), 1);
    const middle = ([x, y]) => screen.locate([(x + still[0]) / 2, (y + still[1]) / 2]).point;
    const [from, to] = [middle(before), middle(placeOf(event))];
    viewport.pan([to[0] - from[0], to[1] - from[1]]);
    viewport.zoomBy(span(placeOf(event)) / span(before), from);
  };
  canvas.onpointercancel = () => endDrag("cancel");
  canvas.onlostpointercapture = (event) => places.delete(event.pointerId) && endDrag("release");
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = () => viewport.fit();
  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    if (screen.film) viewport.zoomBy(Math.exp(-clamp(pixels, -200, 200) / 500), pointerOf(event).point);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

// The viewer's own tools, and how a pointer reaches a tool or an overlay.
import { clamp } from "../shared/dom.js";

/** @type {import("./types.js").Tool} */
export const windowTool = {
  name: "window",
  title: "Drag to window and level",
  cursor: "crosshair",
  grab: (_, { screen }) => ({ move: ({ moved }) => screen.dragWindow(moved[0], moved[1]) }),
};

/** @type {import("./types.js").Tool} */
export const panTool = {
  name: "pan",
  title: "Drag to pan",
  cursor: "grab",
  grab: (_, { viewport }) => ({ move: ({ moved, pixel }) => viewport.pan([moved[0] * pixel[0], moved[1] * pixel[1]]) }),
};

export function followPointer(viewer) {
  const { screen, viewport } = viewer;
  const { canvas } = screen;
  /** The drag under way, and its last event. A second finger does not join it. */
  let drag;
  let last;
  const pointerOf = (event, since = event) => ({
    ...screen.locate([event.offsetX, event.offsetY]),
    moved: [event.clientX - since.clientX, event.clientY - since.clientY],
  });
  canvas.onpointerdown = (event) => {
    if (!screen.film || last) return;
    canvas.setPointerCapture(event.pointerId);
    const pointer = pointerOf(event);
    if (event.shiftKey || event.button > 0) drag = panTool.grab(pointer, viewer);
    else drag = viewer.overlays.reduceRight((taken, overlay) => taken ?? overlay.grab?.(pointer), undefined);
    drag ??= viewer.tool.grab(pointer, viewer);
    last = event;
  };
  canvas.onpointermove = (event) => {
    if (last?.pointerId !== event.pointerId || !screen.film) return;
    drag.move(pointerOf(event, last));
    last = event;
  };
  canvas.onlostpointercapture = (event) => {
    if (last?.pointerId !== event.pointerId) return;
    drag.release?.();
    last = undefined;
  };
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.ondblclick = () => viewport.fit();
  const onWheel = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    if (screen.film) viewport.zoomBy(Math.exp(-clamp(pixels, -200, 200) / 500), pointerOf(event).point);
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

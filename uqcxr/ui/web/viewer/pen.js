// What an overlay draws with, in the film's coordinates. Lines and text keep their size at any zoom.

export class Pen {
  /** `pane` counts from 0. `repaint` is called when a picture that was not ready has loaded. */
  constructor(context, placement, pane, repaint) {
    this.context = context;
    this.placement = placement;
    this.pane = pane;
    this.repaint = repaint;
  }

  /** Stretch a picture over the whole film. */
  picture(image, opacity) {
    const { context, placement } = this;
    if (!image.complete) {
      context.canvas.ariaBusy = "true";
      image.onload = this.repaint;
      return;
    }
    context.globalAlpha = opacity;
    context.drawImage(image, placement.left, placement.top, placement.width, placement.height);
    context.globalAlpha = 1;
  }

  /** Join points, and the last to the first. Two points make a line. */
  outline(points, colour, width = 2) {
    const { context } = this;
    context.beginPath();
    for (const point of points) context.lineTo(...this.placement.toPane(point));
    context.closePath();
    Object.assign(context, { strokeStyle: colour, lineWidth: width * devicePixelRatio });
    context.stroke();
  }

  /** Write above a point and to its right, but not past the pane's top or left edge. */
  label(text, point, colour) {
    const [{ context }, unit] = [this, devicePixelRatio];
    const [x, y] = this.placement.toPane(point);
    const [left, top] = [Math.max(x, 0), Math.max(y - 21 * unit, 0)];
    context.font = `${13 * unit}px ${getComputedStyle(context.canvas).fontFamily}`;
    context.fillStyle = "rgb(0 0 0 / 65%)";
    context.fillRect(left, top, context.measureText(text).width + 10 * unit, 20 * unit);
    context.fillStyle = colour;
    context.fillText(text, left + 5 * unit, top + 14 * unit);
  }
}

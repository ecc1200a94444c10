// Measuring on a film. Points are [x, y], as fractions of the upright film's size.
import { clamp } from "../shared/dom.js";

const rounded = (value) => Number(value.toFixed(4));

export const onFilm = (point) => point.map((at) => rounded(clamp(at, 0, 1)));

/** How far apart two points are on screen, given the reach of one CSS pixel. */
export const pixelsBetween = (from, to, pixel) =>
  Math.hypot((to[0] - from[0]) / pixel[0], (to[1] - from[1]) / pixel[1]);

/** Return `[line, end]`, the places of the nearest end of a line within the pointer's reach, if any. */
export function endUnder(lines, { point, pixel, reach }) {
  const ends = lines.flatMap((line, index) => line.map((end, side) => [pixelsBetween(end, point, pixel), index, side]));
  const [nearest] = ends.filter(([distance]) => distance <= reach).sort(([a], [b]) => a - b);
  return nearest?.slice(1);
}

/** A film without a spacing is measured in its pixels. */
export function lengthOf(line, { width, height, spacing }) {
  const [[left, top], [right, bottom]] = line;
  const { across, down } = spacing ?? { across: 1, down: 1 };
  const value = rounded(Math.hypot((right - left) * width * across, (bottom - top) * height * down));
  return { line, value, unit: spacing ? "mm" : "px", at_detector: Boolean(spacing && !spacing.calibrated) };
}

export const lengthInWords = ({ value, unit }) => `${value.toFixed(value < 9.95 ? 1 : 0)} ${unit}`;

const widthOf = ([from, to]) => Math.abs(to[0] - from[0]);

export const ratioOf = ({ heart_line, chest_line }) => widthOf(heart_line) / widthOf(chest_line);

/** Move one end of a level line. The line stays level, and keeps some length. */
export function levelLine(line, end, point) {
  const [[x, y], fixed] = [onFilm(point), line[1 - end][0]];
  const moved = Math.abs(x - fixed) < 0.01 ? line[end][0] : x;
  return line.map((_, side) => [side === end ? moved : fixed, y]);
}

export function boxBetween(from, to) {
  const [[x1, y1], [x2, y2]] = [onFilm(from), onFilm(to)];
  return { x: Math.min(x1, x2), y: Math.min(y1, y2), w: rounded(Math.abs(x2 - x1)), h: rounded(Math.abs(y2 - y1)) };
}

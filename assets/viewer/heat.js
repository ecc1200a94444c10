// Heatmaps as translucent pictures. Both scales rise in lightness, so any eye can order them.
import { clamp, el, fromBase64 } from "./dom.js";
import { taps } from "./raster.js";

export const EVIDENCE = [
  [48, 84, 200],
  [38, 140, 220],
  [36, 190, 180],
  [150, 220, 80],
  [255, 235, 50],
];
export const DISAGREEMENT = [
  [84, 56, 170],
  [150, 84, 220],
  [217, 140, 240],
  [255, 226, 255],
];
const SIDE = 256;

function colourAt(scale, value) {
  const position = clamp(value, 0, 1) * (scale.length - 1);
  const index = Math.min(Math.floor(position), scale.length - 2);
  return scale[index].map((from, c) => from + (scale[index + 1][c] - from) * (position - index));
}

export function gradient(scale) {
  return `linear-gradient(to right, ${scale.map((colour) => `rgb(${colour})`)})`;
}

/** Colour a square map. `strength` limits both its colour and its opacity, from 0 to 1. */
export function heatPicture(map, scale, strength) {
  const cells = fromBase64(map);
  const count = Math.sqrt(cells.length);
  const colours = new Uint8ClampedArray(256 * 4);
  for (let value = 0; value < 256; value++) {
    const rise = clamp((value / 255 - 0.1) / 0.5, 0, 1);
    const alpha = rise * rise * (3 - 2 * rise) * (0.3 + 0.7 * strength);
    colours.set([...colourAt(scale, (value / 255) * strength), alpha * 255], value * 4);
  }
  const table = new Uint32Array(colours.buffer);
  const image = new ImageData(SIDE, SIDE);
  const pixels = new Uint32Array(image.data.buffer);
  const { before, after, share } = taps(0, SIDE, count / SIDE, count);
  const along = (row, x) =>
    cells[row * count + before[x]] * (1 - share[x]) + cells[row * count + after[x]] * share[x];
  for (let y = 0, i = 0; y < SIDE; y++) {
    for (let x = 0; x < SIDE; x++) {
      const value = along(before[y], x) * (1 - share[y]) + along(after[y], x) * share[y];
      pixels[i++] = table[Math.round(value)];
    }
  }
  const picture = el("canvas", { width: SIDE, height: SIDE });
  picture.getContext("2d").putImageData(image, 0, 0);
  return picture;
}

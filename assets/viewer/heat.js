// Heatmaps as translucent pictures. Their colours come from uqcxr/shading.py.
import { el, fromBase64 } from "./dom.js";
import { taps } from "./raster.js";

const SIDE = 256;

/** Enlarge a square map, then colour it: the other order would mix colours that are off the scale. */
export function heatPicture(map, colours) {
  const cells = fromBase64(map);
  const count = Math.sqrt(cells.length);
  const table = new Uint32Array(fromBase64(colours).buffer);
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

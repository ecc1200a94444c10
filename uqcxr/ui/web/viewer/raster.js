// A film's pixels at full depth. Resampling comes before windowing, so no grey level is lost.
import { clamp } from "../shared/dom.js";

const WHITE = 65535;
const rasters = new WeakMap();

export class Raster {
  /** Decode a film's payload, once for as long as that object lives. */
  static of(film) {
    if (!rasters.has(film)) rasters.set(film, new Raster(film));
    return rasters.get(film);
  }

  constructor({ width, height, bits, pixels }) {
    const values = bits === 16 ? new Uint16Array(pixels.buffer) : pixels;
    this.levels = [{ width, height, values, gain: bits === 16 ? 1 : 257 }];
  }

  /** The film at 1 / 2^index of its size. Shrinking further than by half at once would alias. */
  level(index) {
    while (this.levels.length <= index) this.levels.push(halved(this.levels.at(-1)));
    return this.levels[index];
  }

  /** Resample `area` of a screen on which the film's corner is at (left, top), `scale` times its size. */
  sample({ left, top, scale }, area) {
    const index = clamp(Math.floor(-Math.log2(scale)), 0, 6);
    const { width, height, values, gain } = this.level(index);
    const step = 1 / (scale * 2 ** index);
    const columns = taps(area.left - left, area.width, step, width);
    const rows = taps(area.top - top, area.height, step, height);
    const { before, after, share } = columns;
    const sampled = new Uint16Array(area.width * area.height);
    for (let y = 0, i = 0; y < area.height; y++) {
      const above = rows.before[y] * width;
      const below = rows.after[y] * width;
      const down = rows.share[y];
      for (let x = 0; x < area.width; x++) {
        const a = values[above + before[x]];
        const b = values[below + before[x]];
        const upper = a + (values[above + after[x]] - a) * share[x];
        const lower = b + (values[below + after[x]] - b) * share[x];
        sampled[i++] = (upper + (lower - upper) * down) * gain + 0.5;
      }
    }
    return sampled;
  }
}

/** For each of `count` screen pixels, the two source cells around it and the second one's share. */
function taps(offset, count, step, cells) {
  const before = new Int32Array(count);
  const after = new Int32Array(count);
  const share = new Float32Array(count);
  for (let i = 0; i < count; i++) {
    const position = clamp((offset + i + 0.5) * step - 0.5, 0, cells - 1);
    before[i] = position;
    after[i] = Math.min(before[i] + 1, cells - 1);
    share[i] = position - before[i];
  }
  return { before, after, share };
}

function halved(source) {
  const width = Math.max(source.width >> 1, 1);
  const height = Math.max(source.height >> 1, 1);
  const from = source.values;
  const gain = source.gain / 4;
  const values = new Uint16Array(width * height);
  for (let y = 0, i = 0; y < height; y++) {
    let above = 2 * y * source.width;
    let below = above + source.width;
    for (let x = 0; x < width; x++, above += 2, below += 2) {
      values[i++] = (from[above] + from[above + 1] + from[below] + from[below + 1]) * gain + 0.5;
    }
  }
  return { width, height, values, gain: 1 };
}

/** Turn sampled values into greys. The window's width and level are shares of the full range. */
export function windowed(sampled, area, { width, level, inverted }) {
  const greys = new Uint32Array(WHITE + 1);
  for (let value = 0; value <= WHITE; value++) {
    const grey = Math.round(clamp((value / WHITE - level) / width + 0.5, 0, 1) * 255);
    greys[value] = 0xff000000 | ((inverted ? 255 - grey : grey) * 0x010101);
  }
  const image = new ImageData(area.width, area.height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let i = 0; i < pixels.length; i++) pixels[i] = greys[sampled[i]];
  return image;
}

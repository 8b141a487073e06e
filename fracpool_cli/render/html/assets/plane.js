// One plane of values, painted in tiles that are kept for as long as the plane is shown.

import { inkOn, isFloat, specialName } from "./tones.js";
import { lengthOf } from "./spans.js";
import { shortText } from "./text.js";

const TILE = 256;
const MOST_TILES = 300;
/** The pixels that a cell needs for a short number, and for a long one. */
const NUMBERED_CELL = { short: 25, long: 35 };

const isShort = (values) =>
  !isFloat(values) && values.subarray(0, 1000).every((value) => value > -100 && value < 1000);

function specialsIn(values, absent) {
  const found = new Set(absent?.includes(1) ? ["missing"] : []);
  if (!isFloat(values)) return found;
  for (let at = 0; at < values.length; at++) {
    if (!Number.isFinite(values[at]) && !absent?.[at]) found.add(specialName(values[at]));
  }
  return found;
}

export class Plane {
  /**
   * `values` and `absent` are those of the channel whose numbers are shown, and `colour` gives the
   * colour at an offset in them. `peaks` is 1 or -1 if a screen pixel that covers many elements
   * should look like their highest or lowest, and not like any one of them.
   */
  constructor(box, values, absent, colour, peaks) {
    Object.assign(this, { box, values, absent, colour, peaks });
    [this.height, this.width] = box.map(lengthOf);
    this.tiles = new Map();
    this.numberedCell = NUMBERED_CELL[isShort(values) ? "short" : "long"];
  }

  offset(y, x) {
    return (y - this.box[0][0]) * this.width + x - this.box[1][0];
  }

  /** The names of the special values that it has. */
  get specials() {
    return (this.found ??= specialsIn(this.values, this.absent));
  }

  draw({ context, y, x }) {
    const stride = (ruler) => 2 ** Math.max(0, Math.round(-Math.log2(ruler.scale)));
    const strides = [stride(y), stride(x)];
    context.imageSmoothingEnabled = Math.max(y.scale, x.scale) < 1 && !this.peaks;
    for (const rows of this.#pieces(y, 0, strides[0])) {
      for (const columns of this.#pieces(x, 1, strides[1])) {
        const tile = this.#tile(rows.tile, columns.tile, strides);
        const from = [columns.first, rows.first, columns.count, rows.count];
        context.drawImage(tile, ...from, columns.at, rows.at, columns.pixels, rows.pixels);
      }
    }
  }

  showsNumbers({ y, x }) {
    return Math.min(y.scale, x.scale) >= this.numberedCell;
  }

  /** Each value in view, if there is room. `inks` overrides the colour of some, by offset. */
  drawNumbers({ context, y, x }, inks = new Map()) {
    const cell = Math.min(y.scale, x.scale);
    if (!this.showsNumbers({ y, x })) return;
    const size = Math.min(11 + (cell - this.numberedCell) / 7, 22);
    context.font = `500 ${size}px system-ui, sans-serif`;
    const room = Math.max(4, Math.floor((0.7 * x.scale) / (0.6 * size)));
    for (const row of y.elements) {
      for (const column of x.elements) {
        const at = this.offset(row, column);
        if (this.colour(at) === 0) continue;
        context.fillStyle = inks.get(at) ?? inkOn(this.colour(at));
        const text = this.absent?.[at] ? "–" : shortText(this.values[at], room);
        context.fillText(text, x.at(column + 0.5), y.at(row + 0.5) + 1, 0.8 * x.scale);
      }
    }
  }

  /** Along one axis: which samples of which tiles are in view, and where they go. */
  *#pieces(ruler, axis, stride) {
    const [origin, stop] = this.box[axis];
    const last = Math.ceil((ruler.span[1] - origin) / stride);
    for (let first = Math.floor((ruler.span[0] - origin) / stride); first < last;) {
      const tile = Math.floor(first / TILE);
      const next = Math.min(last, (tile + 1) * TILE);
      const [at, end] = [first, next].map((n) => ruler.edge(Math.min(origin + n * stride, stop)));
      yield { tile, first: first % TILE, count: next - first, at, pixels: end - at };
      first = next;
    }
  }

  #tile(row, column, strides) {
    const key = [row, column, strides].join();
    if (!this.tiles.has(key)) {
      if (this.tiles.size > MOST_TILES) this.tiles.delete(this.tiles.keys().next().value);
      this.tiles.set(
        key,
        this.#painted(row * TILE * strides[0], column * TILE * strides[1], strides),
      );
    }
    return this.tiles.get(key);
  }

  #painted(top, left, [down, across]) {
    const height = Math.min(TILE, Math.ceil((this.height - top) / down));
    const width = Math.min(TILE, Math.ceil((this.width - left) / across));
    const image = new ImageData(width, height);
    const pixels = new Int32Array(image.data.buffer);
    const search = this.peaks && down * across > 1;
    for (let row = 0, at = 0; row < height; row++) {
      for (let column = 0; column < width; column++) {
        const y = top + row * down;
        const x = left + column * across;
        pixels[at++] = this.colour(search ? this.#peak(y, x, down, across) : y * this.width + x);
      }
    }
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** The element that lends its colour to a block of them, so that stars show from afar. */
  #peak(top, left, down, across) {
    const { values, absent, width, peaks } = this;
    let chosen = top * width + left;
    let best = -Infinity;
    for (let y = top; y < Math.min(top + down, this.height); y++) {
      const end = y * width + Math.min(left + across, width);
      for (let at = y * width + left; at < end; at++) {
        const value = peaks * Number(values[at]);
        if (value > best && !absent?.[at]) {
          best = value;
          chosen = at;
        }
      }
    }
    return chosen;
  }
}

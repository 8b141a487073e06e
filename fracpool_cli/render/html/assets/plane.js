// One plane of values, painted in tiles that are kept for as long as the plane is shown.

import { lengthOf } from "./arrays.js";
import { cssColour, inkOn, isFaint, isFloat, specialName } from "./colours.js";
import { h } from "./dom.js";
import { decimalOf, roundedText } from "./text.js";

const TILE = 256;
const MOST_TILES = 300;
const SMALLEST_FONT = 11;
const DIGIT_WIDTH = 5.6;
/** How many values are looked at, and with how many others each, to choose the cells' digits. */
const [SAMPLES, PAIRS_FOR_EACH] = [150, 4];
const MOST_CHARACTERS = 19;

/** A cell's number, with as many digits as fit in `room` characters besides its sign. */
function fittedText(value, room) {
  // A large number keeps two digits, even if it must be squeezed.
  const least = Math.abs(Number(value)) < 1 ? 1 : 2;
  for (let digits = room; digits >= least; digits--) {
    const text = roundedText(value, digits);
    if (text.replace(/^-/, "").length <= room) return text;
  }
  return Math.abs(Number(value)) < 0.001 ? value.toExponential(0) : roundedText(value, least);
}

/** The characters that a float needs, for nearly all unequal neighbours to read unequal. */
function charactersToTellApart(values, missing) {
  const [pairs, step] = [[], Math.ceil(values.length / SAMPLES)];
  const isNumber = (at) => !missing?.[at] && Number.isFinite(values[at]);
  // Each sample is compared with the next few other values, so that sparse maps have pairs too.
  for (let at = 0; at < values.length; at += step) {
    if (!isNumber(at)) continue;
    const [last, enough] = [Math.min(values.length, at + TILE), pairs.length + PAIRS_FOR_EACH];
    for (let next = at + 1; next < last && pairs.length < enough; next++) {
      if (isNumber(next) && values[next] !== values[at]) pairs.push([values[at], values[next]]);
    }
  }
  for (let room = 4; room < MOST_CHARACTERS; room++) {
    const alike = pairs.filter(([a, b]) => fittedText(a, room) === fittedText(b, room));
    if (alike.length <= 0.03 * pairs.length) return room + 1;
  }
  return MOST_CHARACTERS;
}

/** The names of a plane's special values, and the characters that a cell's number needs. */
function survey(values, missing) {
  const [specials, floats] = [new Set(), isFloat(values)];
  let [low, high] = [0, 0];
  for (let at = 0; at < values.length; at++) {
    const value = values[at];
    if (missing?.[at] === 1) specials.add("missing");
    else if (floats && !Number.isFinite(value)) specials.add(specialName(value));
    else if (value < low) low = value;
    else if (value > high) high = value;
  }
  const lengths = [low, high].map((value) => fittedText(value, 3).length);
  const characters = Math.max(...lengths, floats ? charactersToTellApart(values, missing) : 3);
  return { specials, characters };
}

export class Plane {
  /**
   * `values` and `missing` are those of the channel whose numbers are shown, and `colour` gives the
   * colour at an offset in them. `extreme` is 1 or -1 if a screen pixel that covers many elements
   * should look like their highest or lowest, and not like any one of them.
   */
  constructor(box, values, missing, colour, extreme) {
    Object.assign(this, { box, values, missing, colour, extreme });
    [this.height, this.width] = box.map(lengthOf);
    this.tiles = new Map();
  }

  get survey() {
    return (this.surveyed ??= survey(this.values, this.missing));
  }

  /** The pixels that a cell needs to show its number. */
  get numberedCell() {
    return 7 + DIGIT_WIDTH * this.survey.characters;
  }

  /** A canvas with a pixel for each element, of a plane that fits in one tile. */
  whole() {
    return this.#tile(0, 0, [1, 1]);
  }

  offset(y, x) {
    return (y - this.box[0][0]) * this.width + x - this.box[1][0];
  }

  draw({ context, y, x }) {
    const stride = (ruler) => 2 ** Math.max(0, Math.round(-Math.log2(ruler.scale)));
    const strides = [stride(y), stride(x)];
    context.imageSmoothingEnabled = Math.max(y.scale, x.scale) < 1 && !this.extreme;
    for (const rows of this.#pieces(y, 0, strides[0])) {
      for (const columns of this.#pieces(x, 1, strides[1])) {
        const tile = this.#tile(rows.tile, columns.tile, strides);
        const from = [columns.first, rows.first, columns.count, rows.count];
        context.drawImage(tile, ...from, columns.at, rows.at, columns.pixels, rows.pixels);
      }
    }
  }

  showsNumbers({ cellSize }) {
    return cellSize >= this.numberedCell;
  }

  /**
   * Write each value in view, if there is room. `inks` overrides the colour of some, by offset. A halo
   * keeps numbers readable where lines cross them.
   */
  drawNumbers({ context, y, x, cellSize }, inks = new Map(), withHalo = false) {
    if (!this.showsNumbers({ cellSize })) return;
    const size = Math.min(SMALLEST_FONT * Math.sqrt(cellSize / this.numberedCell), 22);
    context.font = `500 ${size}px system-ui, sans-serif`;
    const room = Math.max(
      this.survey.characters - 1,
      Math.floor((0.7 * x.scale) / (0.6 * size)) - 1,
    );
    const isFloat32 = this.values instanceof Float32Array;
    for (const row of y.elements) {
      for (const column of x.elements) {
        const at = this.offset(row, column);
        if (this.colour(at) === 0) continue;
        context.fillStyle = inks.get(at) ?? inkOn(this.colour(at));
        const value = decimalOf(this.values[at], isFloat32);
        const text = this.missing?.[at] ? "–" : fittedText(value, room);
        const place = [x.at(column + 0.5), y.at(row + 0.5) + 1, 0.86 * x.scale];
        if (withHalo && !inks.has(at)) {
          const strokeStyle = isFaint(this.colour(at)) ? "#fff" : cssColour(this.colour(at));
          const halo = { strokeStyle, lineWidth: 4, lineJoin: "round" };
          Object.assign(context, halo).strokeText(text, ...place);
        }
        context.fillText(text, ...place);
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
        this.#paint(row * TILE * strides[0], column * TILE * strides[1], strides),
      );
    }
    return this.tiles.get(key);
  }

  #paint(top, left, [down, across]) {
    const height = Math.min(TILE, Math.ceil((this.height - top) / down));
    const width = Math.min(TILE, Math.ceil((this.width - left) / across));
    const image = new ImageData(width, height);
    const pixels = new Int32Array(image.data.buffer);
    const search = this.extreme && down * across > 1;
    for (let row = 0, at = 0; row < height; row++) {
      for (let column = 0; column < width; column++) {
        const y = top + row * down;
        const x = left + column * across;
        const offset = search ? this.#extremeIn(y, x, down, across) : y * this.width + x;
        pixels[at++] = this.colour(offset);
      }
    }
    const canvas = h("canvas", { width, height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** The element that lends its colour to a block of them, so that stars show from afar. */
  #extremeIn(top, left, down, across) {
    const { values, missing, width, extreme } = this;
    let chosen = top * width + left;
    let best = -Infinity;
    for (let y = top; y < Math.min(top + down, this.height); y++) {
      const end = y * width + Math.min(left + across, width);
      for (let at = y * width + left; at < end; at++) {
        const value = extreme * Number(values[at]);
        if (value > best && !missing?.[at]) {
          best = value;
          chosen = at;
        }
      }
    }
    return chosen;
  }
}

// Arrays, exact to the bit, and places in them. A span is [start, stop], with the stop left out.
// A box has a span for each axis, and a place an index for each.

import { decimalOf, exactText } from "./text.js";

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const lengthOf = ([start, stop]) => Math.max(0, stop - start);
export const middleOf = ([start, stop]) => Math.floor((start + stop - 1) / 2);
export const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const sizeOf = (box) => product(box.map(lengthOf));
export const samePlace = (a, b) => a.every((at, axis) => at === b[axis]);
/** The box that holds one place alone. */
export const boxOf = (place) => place.map((at) => [at, at + 1]);
export const holds = (box, place) =>
  box.every(([a, b], axis) => a <= place[axis] && place[axis] < b);
/** The place within a box that is nearest to `place`. */
export const nearest = (box, place) => box.map(([a, b], axis) => clamp(place[axis], a, b - 1));
export const numbersIn = (span) => Array.from({ length: lengthOf(span) }, (_, at) => span[0] + at);

/** Merge those of some rising spans that touch or overlap. */
export function joined(spans) {
  const runs = [];
  for (const [start, stop] of spans) {
    if (runs.length && start <= runs.at(-1)[1]) runs.at(-1)[1] = stop;
    else runs.push([start, stop]);
  }
  return runs;
}

/** How many places of a box come before this one, the last axis running fastest. */
export const ordinal = (box, place) =>
  box.reduce((sum, span, axis) => sum * lengthOf(span) + place[axis] - span[0], 0);

/** The place that has this ordinal in a box. */
export function placeAt(box, number) {
  const place = [];
  for (const span of [...box].reverse()) {
    place.unshift(span[0] + (number % lengthOf(span)));
    number = Math.floor(number / lengthOf(span));
  }
  return place;
}

export const placesIn = (box, most = Infinity) =>
  numbersIn([0, Math.min(sizeOf(box), most)]).map((at) => placeAt(box, at));

/** A place's index as a mask gives it: in the order of the file's axes, which `strides` tell. */
export const flatIndex = (place, { strides }) =>
  place.reduce((sum, at, axis) => sum + at * strides[axis], 0);

export const placeOfIndex = (index, { strides, size }) =>
  strides.map((stride, axis) => Math.floor(index / stride) % size[axis]);

export const TYPED_ARRAYS = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** A box cut from a larger array, and indexed as that array is. */
export class Tensor {
  constructor(data, dtype, box) {
    Object.assign(this, { data, dtype, box });
    this.shape = box.map(([start, stop]) => stop - start);
  }

  /** All values whose indices begin with `prefix`. */
  part(prefix) {
    const count = product(this.shape.slice(prefix.length));
    const start = count * ordinal(this.box.slice(0, prefix.length), prefix);
    return this.data.subarray(start, start + count);
  }

  /** The value at an index, or undefined outside the box. */
  at(index) {
    if (!holds(this.box, index)) return undefined;
    const inner = Math.max(0, index.length - 2);
    return this.part(index.slice(0, inner))[ordinal(this.box.slice(inner), index.slice(inner))];
  }

  /** As `at`, but a float32 is the short decimal that stands for it, so 0.1 stays 0.1. */
  number(index) {
    return decimalOf(this.at(index), this.dtype === "float32");
  }

  text(index) {
    return exactText(this.at(index), this.dtype);
  }
}

/** A page's data, with a Tensor in place of each array that Python's `packed` wrote. */
export async function unpacked(data) {
  if (data?.packed) return unpackTensor(data);
  if (data === null || typeof data !== "object" || typeof data[0] === "number") return data;
  const keys = Object.keys(data);
  const values = await Promise.all(keys.map((key) => unpacked(data[key])));
  return Array.isArray(data)
    ? values
    : Object.fromEntries(keys.map((key, at) => [key, values[at]]));
}

async function unpackTensor({ packed, dtype, shape, origin, smooth, colourAxis }) {
  const data = new TYPED_ARRAYS[dtype](product(shape));
  const bytes = new Uint8Array(data.buffer);
  const planes = data.BYTES_PER_ELEMENT === 1 ? bytes : new Uint8Array(bytes.length);
  let filled = 0;
  for (const part of await Promise.all(packed.map(inflate))) {
    planes.set(part, filled);
    filled += part.length;
  }
  if (smooth) addGuesses(planes, shape.at(-1));
  if (colourAxis !== null)
    addGreen(planes, shape[colourAxis], product(shape.slice(colourAxis + 1)));
  if (planes !== bytes) interleave(planes, bytes, data.BYTES_PER_ELEMENT);
  const box = shape.map((length, axis) => [origin[axis], origin[axis] + length]);
  return new Tensor(data, dtype, box);
}

async function inflate(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Undo the prediction of each byte from its left, upper and upper left neighbours. */
function addGuesses(bytes, width) {
  for (let at = 1; at < width; at++) bytes[at] += bytes[at - 1];
  for (let row = width; row < bytes.length; row += width) addRowOfGuesses(bytes, row, width);
}

/** Undo it for one row, without branches, which noise would have the processor mispredict. */
function addRowOfGuesses(bytes, row, width) {
  let left = bytes[row];
  let corner = bytes[row - width];
  for (let at = row + 1; at < row + width; at++) {
    const above = bytes[at - width];
    const step = (left - above) & ((left - above) >> 31);
    const low = above + step;
    const high = left - step;
    const under = corner - low;
    const over = high - corner;
    const clamped = corner - (under & (under >> 31)) + (over & (over >> 31));
    left = (bytes[at] + low + high - clamped) & 255;
    bytes[at] = left;
    corner = above;
  }
}

/** Undo the subtraction of green from red and blue. */
function addGreen(bytes, channels, count) {
  for (let first = 0; first < bytes.length; first += channels * count) {
    for (let at = first; at < first + count; at++) {
      const green = bytes[at + count] - 128;
      bytes[at] += green;
      bytes[at + 2 * count] += green;
    }
  }
}

/** Put each value's bytes together again, from a plane of first bytes, one of second, and so on. */
function interleave(planes, bytes, width) {
  let from = 0;
  for (let rank = 0; rank < width; rank++) {
    for (let at = rank; at < bytes.length; at += width) bytes[at] = planes[from++];
  }
}

// Arrays as html/packing.py wrote them, exact to the bit.

import { holds, ordinal, product } from "./spans.js";
import { decimalOf, exactText } from "./text.js";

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

  /** Undefined outside the box. */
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

/** The same data, with a Tensor in place of each packed array. */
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
  for (const part of await Promise.all(packed.map(inflated))) {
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

async function inflated(text) {
  const stream = new Response(fromBase64(text)).body.pipeThrough(
    new DecompressionStream("deflate"),
  );
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function fromBase64(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

function addGuesses(bytes, width) {
  for (let at = 1; at < width; at++) bytes[at] += bytes[at - 1];
  for (let row = width; row < bytes.length; row += width) addRowOfGuesses(bytes, row, width);
}

/** Without branches, which noise would make the processor mispredict half of the time. */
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

function addGreen(bytes, channels, count) {
  for (let first = 0; first < bytes.length; first += channels * count) {
    for (let at = first; at < first + count; at++) {
      const green = bytes[at + count] - 128;
      bytes[at] += green;
      bytes[at + 2 * count] += green;
    }
  }
}

function interleave(planes, bytes, width) {
  let from = 0;
  for (let rank = 0; rank < width; rank++) {
    for (let at = rank; at < bytes.length; at += width) bytes[at] = planes[from++];
  }
}

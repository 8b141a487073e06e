// A span is [start, stop], with the stop left out. A box has a span for each axis, and a place an
// index for each.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const lengthOf = ([start, stop]) => Math.max(0, stop - start);
export const middleOf = ([start, stop]) => Math.floor((start + stop - 1) / 2);
export const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
export const samePlace = (a, b) => a.every((at, axis) => at === b[axis]);
export const boxOf = (place) => place.map((at) => [at, at + 1]);
export const holds = (box, place) =>
  box.every(([a, b], axis) => a <= place[axis] && place[axis] < b);
export const nearest = (box, place) => box.map(([a, b], axis) => clamp(place[axis], a, b - 1));
export const numbersIn = (span) => Array.from({ length: lengthOf(span) }, (_, at) => span[0] + at);

/** Rising spans, with those that touch or overlap made one. */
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

export function placeAt(box, number) {
  const place = [];
  for (const span of [...box].reverse()) {
    place.unshift(span[0] + (number % lengthOf(span)));
    number = Math.floor(number / lengthOf(span));
  }
  return place;
}

export const placesIn = (box, most = Infinity) =>
  numbersIn([0, Math.min(product(box.map(lengthOf)), most)]).map((at) => placeAt(box, at));

/** Masks count in the order of the file's axes, which `strides` tell. */
export const flatIndex = (place, { strides }) =>
  place.reduce((sum, at, axis) => sum + at * strides[axis], 0);

export const placeOfIndex = (index, { strides, size }) =>
  strides.map((stride, axis) => Math.floor(index / stride) % size[axis]);

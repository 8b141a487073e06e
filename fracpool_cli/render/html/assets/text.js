// Numbers and places in words.

const NOT_FINITE = { NaN: "NaN", Infinity: "inf", "-Infinity": "-inf" };
const MOST_DIGITS = 17;

/** The number with the fewest digits that gives back the very value stored. */
export function decimalOf(value, isFloat32) {
  if (!isFloat32 || !Number.isFinite(value)) return value;
  let digits = 1;
  while (Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  return Number(value.toPrecision(digits));
}

export function exactText(value, dtype) {
  if (Object.is(value, -0)) return "-0";
  return NOT_FINITE[value] ?? String(decimalOf(value, dtype === "float32"));
}

/** The nearest text of `room` characters besides its sign, or the shortest if none is so short. */
export function shortText(value, room = 5) {
  const number = Number(value);
  if (!Number.isFinite(number)) return NOT_FINITE[number];
  const fits = (text) => text.replace(/^-/, "").length <= room;
  if (fits(String(value))) return String(value);
  let best = number.toExponential(0).replace("+", "");
  for (let digits = 1; digits <= Math.min(room, MOST_DIGITS); digits++) {
    const rounded = Number(number.toPrecision(digits));
    const forms = [String(rounded), rounded.toExponential().replace("+", "")];
    best = forms.find(fits) ?? best;
  }
  return best;
}

/** Short texts, with the least room from `room` to `most` at which unequal values read unequal. */
export function distinctTexts(values, room = 4, most = MOST_DIGITS + 7) {
  const count = new Set(values.map(String)).size;
  for (; ; room++) {
    const texts = values.map((value) => shortText(value, room));
    if (room >= most || new Set(texts).size === count) return texts;
  }
}

/** For sorting, with `sign` -1 for the highest first. NaN comes last. */
export function byScore(a, b, sign) {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
  return a === b ? 0 : sign * (a - b);
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** "row 3, column 4". An axis without a noun is not mentioned. */
export const placeText = (place, nouns) =>
  spansText(
    place.map((at) => [at, at + 1]),
    nouns,
  );

/** "rows 3–5, column 4", with both ends included. */
export function spansText(spans, nouns) {
  const parts = spans.map(([start, stop], axis) =>
    stop - start > 1 ? `${nouns[axis]}s ${start}–${stop - 1}` : `${nouns[axis]} ${start}`,
  );
  return parts.filter((_, axis) => nouns[axis]).join(", ");
}

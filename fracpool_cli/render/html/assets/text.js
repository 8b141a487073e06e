// Numbers and places as text.

const NOT_FINITE = { NaN: "NaN", Infinity: "inf", "-Infinity": "-inf" };
/** This many significant digits tell any two float64 apart. */
export const MOST_DIGITS = 17;
/** Up to this length, "0.00012" is preferred to the shorter "1.2e-4". */
const LONGEST_PLAIN = 7;

/** The shortest decimal that stands for a float32, so that 0.1 stays 0.1. Others are unchanged. */
export function decimalOf(value, isFloat32) {
  if (!isFloat32 || !Number.isFinite(value)) return value;
  let digits = 1;
  while (Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  return Number(value.toPrecision(digits));
}

/** A stored value with all its digits. */
export function exactText(value, dtype) {
  if (Object.is(value, -0)) return "-0";
  return NOT_FINITE[value] ?? String(decimalOf(value, dtype === "float32"));
}

/** A number with at least `digits` significant digits. A value of an integer dtype stays whole. */
export function roundedText(value, digits) {
  const isWhole = Number.isInteger(value) && Math.abs(value) < 2 ** 32;
  if (isWhole || !Number.isFinite(value)) return NOT_FINITE[value] ?? String(value);
  const rounded = Number(value.toPrecision(digits));
  const plain = String(Math.abs(value) >= 10 ** digits ? Math.round(value) : rounded);
  const scientific = rounded.toExponential().replace("+", "");
  return plain.length <= Math.max(scientific.length, LONGEST_PLAIN) ? plain : scientific;
}

/** The fewest digits, from `least` to `most`, with which unequal values read unequal. */
export function distinctDigits(values, least = 4, most = MOST_DIGITS) {
  const countWith = (digits) => new Set(values.map((value) => roundedText(value, digits))).size;
  const count = countWith(MOST_DIGITS);
  let digits = least;
  while (digits < most && countWith(digits) < count) digits++;
  return digits;
}

/** Round all values alike, and no further than keeps them apart. */
export function distinctTexts(values, least, most) {
  const digits = distinctDigits(values, least, most);
  return values.map((value) => roundedText(value, digits));
}

/** Compare two scores for sorting, with `sign` -1 for the highest first. NaN comes last. */
export function byScore(a, b, sign) {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
  return a === b ? 0 : sign * (a - b);
}

/** Text as a search compares it: in lower case and without accents. */
export const searchable = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

/** "12,000". */
export const grouped = (number) => number.toLocaleString("en");

/** "1 tile" or "12,000 tiles". */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

/** "rows 3–5, column 4", with both ends included. An axis without a noun is not mentioned. */
export function boxText(box, nouns) {
  const parts = box.map(([start, stop], axis) =>
    stop - start > 1 ? `${nouns[axis]}s ${start}–${stop - 1}` : `${nouns[axis]} ${start}`,
  );
  return parts.filter((_, axis) => nouns[axis]).join(", ");
}

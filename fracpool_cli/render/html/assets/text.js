// Numbers and places in words.

const UNUSUAL = { NaN: "NaN", Infinity: "inf", "-Infinity": "-inf" };

/** The fewest digits that give back the very value stored in a tensor of this dtype. */
export function exactText(value, dtype) {
  if (Object.is(value, -0)) return "-0";
  if (dtype !== "float32" || !Number.isFinite(value)) return UNUSUAL[value] ?? String(value);
  let digits = 1;
  while (Math.fround(Number(value.toPrecision(digits))) !== value) digits++;
  return String(Number(value.toPrecision(digits)));
}

/** Rounded to about `room` characters. */
export function shortText(value, room = 5) {
  const number = Number(value);
  if (!Number.isFinite(number)) return UNUSUAL[number];
  if (Number.isInteger(number) && String(value).length <= room + 1) return String(value);
  const size = Math.abs(number);
  if (size >= 10 ** room || size < Math.max(10 ** (2 - room) / 2, 0.0005)) {
    return number.toExponential(Math.max(0, room - 6)).replace("+", "");
  }
  const decimals = Math.max(0, room - 1 - String(Math.floor(size)).length);
  return String(Number(number.toFixed(Math.min(decimals, 5))));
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

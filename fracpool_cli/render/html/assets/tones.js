// Values to colours, by the rules that render/tones.py chose.

import { h } from "./dom.js";
import { clamp } from "./spans.js";
import { shortText } from "./text.js";

const pixel = (red, green, blue, alpha = 255) => (alpha << 24) | (blue << 16) | (green << 8) | red;
const channelsOf = (colour) => [0, 8, 16].map((shift) => (colour >> shift) & 255);

export const isFloat = (values) => values instanceof Float32Array || values instanceof Float64Array;
export const specialName = (value) => (value > 0 ? "+inf" : value < 0 ? "-inf" : "NaN");
export const cssColour = (colour) => `rgb(${channelsOf(colour)})`;

/** Black or white, whichever can be read on this colour. */
export function inkOn(colour) {
  const [red, green, blue] = channelsOf(colour);
  return 0.3 * red + 0.6 * green + 0.1 * blue > 125 || colour >>> 24 < 128 ? "#111" : "#fff";
}

function tableOf({ colours }) {
  if (!colours) return Int32Array.from({ length: 256 }, (_, grey) => pixel(grey, grey, grey));
  return Int32Array.from({ length: colours.shape[0] }, (_, at) => pixel(...colours.part([at])));
}

function levelsOf({ low, high, stretched, squareRoot }) {
  if (!stretched) return Number;
  const span = high / 2 - low / 2;
  return (value) => {
    const offset = Number(value) / 2 - low / 2;
    const share = clamp(span ? offset / span : offset + 0.5, 0, 1);
    return ((squareRoot ? Math.sqrt(share) : share) * 255 + 0.5) | 0;
  };
}

/**
 * A function from an offset in `planes` to a packed RGBA colour. There is a plane, and perhaps
 * one of `absent` flags, for grey, grey and alpha, RGB or RGBA.
 */
export function colourer(planes, absent, tones, special) {
  const [level, table] = [levelsOf(tones), tableOf(tones)];
  const [first, second, third] = planes;
  const alpha = planes.length % 2 ? null : planes.at(-1);
  const shown = third ? 3 : 1;
  const unusual = (value) => pixel(...special[specialName(value)]);
  const missing = pixel(...special.missing);
  const floats = isFloat(first);
  const opaque = third
    ? (at) => pixel(level(first[at]), level(second[at]), level(third[at]))
    : (at) => table[clamp(level(first[at]), 0, table.length - 1)];
  return (at) => {
    if (absent && absent[0][at] && (!third || (absent[1][at] && absent[2][at]))) return missing;
    for (let channel = 0; floats && channel < shown; channel++) {
      if (!Number.isFinite(planes[channel][at])) return unusual(planes[channel][at]);
    }
    if (!alpha) return opaque(at);
    return (opaque(at) & 0xffffff) | ((255 * clamp(Number(alpha[at]) / tones.opaque, 0, 1)) << 24);
  };
}

/** A bar of `colours`, which are CSS colours, between its two ends. */
export function colourBar(colours, low, high, remark) {
  const ramp = h("span.ramp", { style: { background: `linear-gradient(90deg, ${colours})` } });
  return h("span.key.scale", {}, shortText(low, 6), ramp, shortText(high, 6), remark);
}

export function tonesKey(tones) {
  if (!tones.stretched) return null;
  const colours = [...tableOf(tones)].filter((_, at) => at % 15 === 0).map(cssColour);
  return colourBar(colours, tones.low, tones.high, tones.squareRoot && " (square-root scale)");
}

// Values as colours, on the scales that Python chose. A colour is RGBA packed in one integer.

import { clamp, numbersIn } from "./arrays.js";
import { h } from "./dom.js";
import { distinctTexts } from "./text.js";

const pixel = (red, green, blue, alpha = 255) => (alpha << 24) | (blue << 16) | (green << 8) | red;
const channelsOf = (colour) => [0, 8, 16].map((shift) => (colour >> shift) & 255);

export const isFloat = (values) => values instanceof Float32Array || values instanceof Float64Array;
/** True for a colour that is more than half transparent. */
export const isFaint = (colour) => colour >>> 24 < 128;
export const cssColour = (colour) => `rgb(${channelsOf(colour)})`;

export function specialName(value) {
  if (Number.isNaN(value)) return "NaN";
  return value > 0 ? "+inf" : "-inf";
}

/** Black or white, whichever can be read on this colour. */
export function inkOn(colour) {
  const [red, green, blue] = channelsOf(colour);
  return 0.3 * red + 0.6 * green + 0.1 * blue > 125 || isFaint(colour) ? "#111" : "#fff";
}

export class ColourScale {
  /** `ramps` has the colours of each ramp by name, and `palette` those of indexed pixels. */
  constructor(data, ramps, palette = null) {
    Object.assign(this, data, { ramps, palette });
  }

  /** The colour of each level of the ramp, or of each entry of the palette. */
  get table() {
    const colours = this.indexed ? this.palette : this.ramps[this.ramp];
    const entries = () => numbersIn([0, colours.shape[0]]).map((at) => colours.part([at]));
    return (colours.table ??= Int32Array.from(entries(), (entry) => pixel(...entry)));
  }

  /** The scale for values that are `gain` times as large, as sums are. */
  times(gain) {
    if (gain === 1) return this;
    const ends = { low: this.low * gain, high: this.high * gain, opaque: this.opaque * gain };
    return new ColourScale({ ...this, ...ends, stretched: true }, this.ramps, this.palette);
  }

  /** A function from a value to its place on the ramp, from 0 to 255. */
  levels() {
    if (!this.stretched) return Number;
    const { low, high, squareRoot } = this;
    // A diverging ramp has zero in its middle, and the same slope on both sides.
    const reach = Math.max(-low, high);
    const [first, last] = this.ramp === "diverging" ? [-reach, reach] : [low, high];
    const span = last / 2 - first / 2;
    return (value) => {
      const share = span
        ? (clamp(Number(value), low, high) / 2 - first / 2) / span
        : clamp(Number(value) / 2 - low / 2 + 0.5, 0, 1);
      return ((squareRoot ? Math.sqrt(share) : share) * 255 + 0.5) | 0;
    };
  }

  /** A function from a finite value to its packed colour. */
  colours() {
    const [level, table] = [this.levels(), this.table];
    return (value) => table[clamp(level(value), 0, table.length - 1)];
  }

  /** The colour bar between its two ends, or null for pixels that are shown as they are. */
  bar(name) {
    if (!this.stretched) return null;
    const { low, high } = this;
    const colour = this.colours();
    const stops = numbersIn([0, 33]).map((at) => colour(low * (1 - at / 32) + (high * at) / 32));
    const style = { background: `linear-gradient(90deg, ${stops.map(cssColour)})` };
    const remark = this.squareRoot && " (square-root scale)";
    const [from, to] = distinctTexts([low, high]);
    return h(
      "span.key.scale",
      {},
      name && h("b", {}, name),
      from,
      h("span.ramp", { style }),
      to,
      remark,
    );
  }
}

/**
 * A function from an offset in `planes` to a packed RGBA colour. There is a plane, and perhaps
 * one of `missing` flags, for grey, grey and alpha, RGB or RGBA.
 */
export function pixelColours(planes, missing, scale, special) {
  const [level, colour] = [scale.levels(), scale.colours()];
  const [first, second, third] = planes;
  const alpha = planes.length % 2 ? null : planes.at(-1);
  const shown = third ? 3 : 1;
  const notFinite = (value) => pixel(...special[specialName(value)]);
  const missingColour = pixel(...special.missing);
  const floats = isFloat(first);
  const opaque = third
    ? (at) => pixel(level(first[at]), level(second[at]), level(third[at]))
    : (at) => colour(first[at]);
  return (at) => {
    if (missing && missing[0][at] && (!third || (missing[1][at] && missing[2][at])))
      return missingColour;
    for (let channel = 0; floats && channel < shown; channel++) {
      if (!Number.isFinite(planes[channel][at])) return notFinite(planes[channel][at]);
    }
    if (!alpha) return opaque(at);
    return (opaque(at) & 0xffffff) | ((255 * clamp(Number(alpha[at]) / scale.opaque, 0, 1)) << 24);
  };
}

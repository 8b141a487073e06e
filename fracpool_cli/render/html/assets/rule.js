// What the pooling counted in a window and what it ranked by, to explain a result that is given.

import { holds, lengthOf, numbersIn, placesIn, product, sum } from "./spans.js";

const MOST_EXPLAINED = 2500;

export class Rule {
  /** `data` has the reduction's row of traits, and the rest of what html/pooling.py knows. */
  constructor(data, source) {
    Object.assign(this, data, { source });
  }

  get comparesValues() {
    return this.keepsHighest || this.keepsLowest;
  }

  /** True if the winner is the value that occurs most often. */
  get countsVotes() {
    return this.hasWinner && !this.comparesValues;
  }

  /** True if a negative scale makes the lowest stored number the largest value. */
  get isReversed() {
    const { negativeScale, rankChannel, source } = this;
    const channel = negativeScale.length > 1 ? (rankChannel ?? source.channel) : 0;
    return this.comparesValues && Boolean(negativeScale[channel]);
  }

  /** 1 if the highest stored number wins, -1 if the lowest does, and otherwise 0. */
  get direction() {
    if (!this.comparesValues) return 0;
    return this.keepsHighest === this.isReversed ? -1 : 1;
  }

  /** "largest", "darkest" or "mean". Null where no one word says what is kept. */
  get resultWord() {
    if (this.lumaWeights && this.comparesValues) return this.keepsHighest ? "brightest" : "darkest";
    if (this.rankedBy) return null;
    if (this.comparesValues) return this.keepsHighest ? "largest" : "smallest";
    return this.noun;
  }

  /** True if the colours shown are averaged by how opaque they are. */
  get weighsByAlpha() {
    return this.alphaWeights && this.source.channel !== this.alphaChannel;
  }

  /** The channels whose values decide the output that is shown. */
  get decidingChannels() {
    const { source, rankChannel, lumaWeights, byColour } = this;
    if (rankChannel !== null) return [rankChannel];
    if (byColour) return numbersIn(source.seriesBox.at(-1));
    if (lumaWeights) return source.channelCount >= 3 ? [0, 1, 2] : [0];
    return [source.channel];
  }

  /** What an element is ranked by. Undefined if the page does not hold that. */
  key(place) {
    const { source, lumaWeights } = this;
    const values = this.decidingChannels.map((channel) => source.valueAt(place, channel));
    if (values.includes(undefined)) return undefined;
    if (this.oneHot) return values.findIndex(Boolean);
    if (this.byColour) return values.length > 1 ? `(${values.join(", ")})` : values[0];
    if (!lumaWeights || values.length < 3) return values[0];
    return sum(lumaWeights.map((weight, at) => weight * Number(values[at]))) / sum(lumaWeights);
  }

  /** "missing value", "NaN" or "transparent pixel" for an element that does not count. */
  reasonLeftOut(place) {
    const { source, alphaChannel } = this;
    const isMissing = (channel) => source.isMissing(source.raster, place, channel);
    const deciding = this.decidingChannels;
    const lacksKey = this.byColour ? deciding.every(isMissing) : deciding.some(isMissing);
    if (lacksKey) return "missing value";
    if (this.omitsNan && Number.isNaN(this.key(place))) return "NaN";
    const skipsClear = this.skipsTransparent && (this.hasWinner || source.channel !== alphaChannel);
    if (skipsClear && Number(source.valueAt(place, alphaChannel)) === 0) return "transparent pixel";
    return null;
  }

  /**
   * Each element of an output's window as { place, key, share, weight, leftOut }. Null if there
   * are too many, if the page lacks some, or if the output comes of several layers.
   */
  members(result, output) {
    const { source } = this;
    const window = result.window(output);
    if (result.layerCount > 1 || product(window.map(lengthOf)) > MOST_EXPLAINED) return null;
    const places = placesIn(window);
    if (!places.every((place) => holds(source.placeBox, place))) return null;
    const members = places.map((place) => ({
      place,
      key: this.key(place),
      share: result.share(output, place),
      leftOut: this.reasonLeftOut(place),
    }));
    if (members.some(({ key }) => key === undefined)) return null;
    // Except in a sum, transparent pixels count after all in a window that has no others.
    const anyVisible = members.some(({ leftOut }) => !leftOut);
    for (const member of members) {
      member.weight = member.share;
      if (!anyVisible && !this.addsUp && member.leftOut === "transparent pixel")
        member.leftOut = null;
      else if (this.weighsByAlpha) member.weight *= source.opacityAt(member.place);
    }
    return members;
  }
}

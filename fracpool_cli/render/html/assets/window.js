// How an output comes from its window: the rule, what counted with which weight, and its table.
// The output is never computed here. The arithmetic is redone only to show it, if it holds.

import { clamp, holds, lengthOf, numbersIn, placesIn, samePlace, sizeOf, sum } from "./arrays.js";
import { cssColour, inkOn } from "./colours.js";
import { h } from "./dom.js";
import { distinctDigits, MOST_DIGITS, roundedText } from "./text.js";

/** A larger window is not gone through element by element. */
const MOST_MEMBERS = 2500;
/** How many steps, slices, rows and columns a table has at most. */
const TABLE_LIMITS = [3, 4, 8, 12];
/** How far, relative to the values, the pooling's own arithmetic may be from the page's. */
const FLOAT_ERRORS = { bfloat16: 1e-2, float16: 1e-3, float32: 1e-6 };
const FLOAT64_ERROR = 1e-9;

/** What the pooling counts in a window, and what it ranks by. */
export class Rule {
  /** `data` has the reduction's traits, and the options that change what it does. */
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

  /** True if a luma or one channel's value chooses the winner for all channels. */
  get ranksByNumber() {
    return Boolean(this.lumaWeights) || this.rankChannel !== null;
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
}

/** The window of one output, in the result that the page shows. */
export class PoolingWindow {
  constructor({ source, rule, result }, output) {
    Object.assign(this, { source, rule, result, output, box: result.window(output) });
    this.winner = result.winner(output);
    this.value = result.raster.values.number(source.index(output));
    /** Each element as { place, key, weight, leftOut }, or null if they cannot all be known. */
    this.members = this.#findMembers();
    this.counted = this.members?.filter(({ leftOut }) => !leftOut);
    this.isWeighted = this.counted?.some(({ weight }) => weight !== 1) ?? result.weighted;
    /** For a mode: each value's total weight. */
    this.votes = rule.countsVotes && this.members ? this.#countVotes() : null;
    /** For a mean or sum: { total, weight, exact, resultDigits, digits }. */
    this.arithmetic = !rule.hasWinner && this.members ? this.#workOut() : null;
  }

  memberAt(place) {
    return this.members?.find((member) => samePlace(member.place, place));
  }

  /** An element's weight, as the table shows it. */
  weightText(place) {
    return roundedText(this.memberAt(place).weight, this.arithmetic?.digits ?? 4);
  }

  #findMembers() {
    const { source, rule, result, output, box } = this;
    if (result.layerCount > 1 || sizeOf(box) > MOST_MEMBERS) return null;
    const members = placesIn(box).map((place) => ({
      place,
      key: rule.key(place),
      weight: result.share(output, place),
      leftOut: rule.reasonLeftOut(place),
    }));
    if (members.some(({ key }) => key === undefined)) return null;
    // Except in a sum, transparent pixels count after all in a window that has no others.
    const countsTransparent = !rule.addsUp && members.every(({ leftOut }) => leftOut);
    for (const member of members) {
      if (countsTransparent && member.leftOut === "transparent pixel") member.leftOut = null;
      else if (rule.weighsByAlpha) member.weight *= source.opacityAt(member.place);
    }
    return members;
  }

  /** Null unless the winner has the most. Totals are rounded, so that equal ones tie. */
  #countVotes() {
    const votes = new Map();
    for (const { key, weight } of this.counted) votes.set(key, (votes.get(key) ?? 0) + weight);
    for (const [key, total] of votes) votes.set(key, Number(total.toPrecision(9)));
    const winning = this.winner && votes.get(this.rule.key(this.winner));
    return winning === Math.max(...votes.values()) ? votes : null;
  }

  /** The mean or sum of the members, after `change` is applied to each value and weight. */
  #combine(change) {
    const weight = sum(this.counted.map(({ weight }) => change(weight)));
    const total = sum(this.counted.map(({ key, weight }) => change(weight) * change(Number(key))));
    return { total, weight, exact: this.rule.addsUp ? total : total / weight };
  }

  /** Null unless it leads to the output. `digits` are enough to redo it from rounded numbers. */
  #workOut() {
    const { source, rule, result } = this;
    if (rule.plainArithmetic === false || source.isMissing(result.raster, this.output)) return null;
    const [worked, stored] = [this.#combine(Number), Number(this.value)];
    if (!Number.isFinite(stored)) return Object.is(worked.exact, stored) ? worked : null;

    const magnitude = this.#combine(Math.abs);
    const { isInteger } = result;
    // Values that cancel leave only the error of the page's own arithmetic.
    const ownError = magnitude.exact * 1e-12;
    if (!isInteger && Math.abs(worked.exact) < ownError) worked.exact = worked.total = 0;
    const { exact } = worked;
    if (isInteger && magnitude.total > Number.MAX_SAFE_INTEGER) return null;
    const noise = isInteger ? 0 : magnitude.exact * (FLOAT_ERRORS[source.dtype] ?? FLOAT64_ERROR);
    // An integer mean is rounded, and may then be moved by one, off the missing value.
    const rounding = rule.leftOut.includes("missing values") ? 1.001 : 0.501;
    if (!(Math.abs(exact - stored) <= (isInteger ? rounding : noise))) return null;

    // The result's digits tell an integer mean from its roundings, and a float from the inputs.
    const wholeDigits = Math.floor(Math.log10(Math.abs(exact))) + 1;
    const roundings = [Number(exact.toFixed(9)), stored - 0.5, stored, stored + 0.5];
    const resultDigits = isInteger
      ? distinctDigits(roundings, Math.max(4, wholeDigits + 1))
      : distinctDigits([stored, ...this.counted.map(({ key }) => key)], clamp(wholeDigits, 4, 7));
    const allowed = Math.max(10 ** (wholeDigits - resultDigits) / 2, ownError);
    const errorWith = (digits) =>
      Math.abs(this.#combine((number) => Number(roundedText(number, digits))).exact - exact);
    let digits = isInteger ? 3 : resultDigits;
    while (digits < MOST_DIGITS && errorWith(digits) > allowed) digits++;
    return { ...worked, resultDigits, digits };
  }
}

/** How many rows the tallest table of a result has. */
export function tableRows({ source, rule, result }) {
  const [[least, most], limit] = [result.sides, TABLE_LIMITS.at(-2)];
  const hasTables = rule?.comparesValues || (rule && result.layerCount === 1 && least <= limit);
  return hasTables && !source.flat ? Math.min(most, limit) : 0;
}

/**
 * The window's values, and an arrow to the output that they make. Null if the table could not show
 * how. A maximum or minimum needs no more than its winner, so it may show a part of the window.
 */
export function windowFigure(state, window) {
  const { source, result, rule, output } = state;
  const { winner, arithmetic } = window;
  const box = partInTable(state, window);
  const isWhole = sizeOf(box) === sizeOf(window.box);
  if (!rule.comparesValues && !(isWhole && (arithmetic || window.votes))) return null;

  const places = placesIn(box).filter((place) => holds(source.placeBox, place));
  const values = places.map((place) => source.valueAt(place));
  const digits = arithmetic?.digits ?? distinctDigits([window.value, ...values]);
  const noteAt = noteWriter(window, places);
  const cellAt = (plane, place) => {
    if (!holds(source.placeBox, place)) return h("td", {}, "?");
    const member = window.memberAt(place);
    const leftOut = member ? member.leftOut : rule.reasonLeftOut(place);
    const won = Boolean(winner) && samePlace(place, winner);
    const cell = valueCell(plane, place, roundedText(source.valueAt(place), digits));
    if (noteAt && !leftOut) cell.append(h("small", {}, noteAt(place)));
    cell.classList.toggle("won", won);
    cell.classList.toggle("pointed", state.side === "input" && samePlace(place, state.input));
    cell.classList.toggle("uncounted", !won && (Boolean(leftOut) || !result.reads(output, place)));
    return cell;
  };
  const tableAt = (depth) => {
    const plane = holds(source.placeBox.slice(0, -2), depth) && source.plane(source.raster, depth);
    const [rows, columns] = box.slice(-2).map(numbersIn);
    const row = (y) => h("tr", {}, ...columns.map((x) => cellAt(plane, [...depth, y, x])));
    const caption = depth.length > 0 && h("caption", {}, source.where(depth));
    return h("table", {}, caption, rows.map(row));
  };

  const outputText = roundedText(window.value, arithmetic?.resultDigits ?? digits);
  const outputCell = valueCell(state.planes.output, output, outputText);
  outputCell.classList.add("result");
  const name = rule.rankedBy ? `by ${rule.rankedBy}` : rule.name;
  const arrow = h("span.arrow", {}, name, h("span", {}, "⟶"));
  const leadsToOutput = isWhole || (winner && holds(box, winner));
  const outcome = leadsToOutput && h("div", {}, arrow, h("table", {}, h("tr", {}, outputCell)));
  const row = h("div.sum", {}, placesIn(box.slice(0, -2)).map(tableAt), outcome);
  const which = isWhole ? "The window" : "Part of the window";
  const caption = `${which} of the output at ${source.where(output)}`;
  const needsCaption = !isWhole || sizeOf(state.outputs) > 1;
  return h("figure", { ariaHidden: true }, row, needsCaption && h("figcaption", {}, caption));
}

/** As much of the window as a table holds, around the input pointed at or else the winner. */
function partInTable({ side, input }, { box, winner }) {
  const middle = side === "input" ? input : (winner ?? input);
  return box.map((span, axis) => {
    const length = Math.min(lengthOf(span), TABLE_LIMITS.at(axis - box.length));
    const first = clamp(middle[axis] - (length >> 1), span[0], span[1] - length);
    return [first, first + length];
  });
}

/** A function from a place to the number that ranked it and its weight. Null if neither counts. */
function noteWriter(window, places) {
  const { source, rule } = window;
  const showsKey = rule.ranksByNumber && rule.rankChannel !== source.channel;
  if (!window.members || !(showsKey || window.isWeighted)) return null;
  const digits = distinctDigits(places.map((place) => rule.key(place)));
  return (place) => [
    showsKey && `${rule.lumaWeights ? "luma" : "by"} ${roundedText(rule.key(place), digits)} `,
    window.isWeighted && `× ${window.weightText(place)}`,
  ];
}

function valueCell(plane, place, text) {
  const at = plane.offset(...place.slice(-2));
  const colour = plane.colour(at) | 0xff000000;
  const style = { backgroundColor: cssColour(colour), color: inkOn(colour) };
  return h("td", { style }, plane.missing?.[at] ? "–" : text);
}

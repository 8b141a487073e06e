// The spot that is pointed at, in words and as a table of its window's values.

import { h } from "./dom.js";
import { factList } from "./source.js";
import {
  clamp,
  flatIndex,
  holds,
  lengthOf,
  numbersIn,
  placeOfIndex,
  placesIn,
  product,
  samePlace,
} from "./spans.js";
import { capitalised, counted, shortText, spansText } from "./text.js";
import { cssColour, inkOn } from "./tones.js";

const KEPT = { max: "largest", min: "smallest", mean: "mean", mode: "commonest" };
const BY_LUMA = { max: "brightest", min: "darkest" };
const MOST_NAMED = 4;
const MOST_SEARCHED = 10000;
const TABLE = { slices: 3, rows: 5, columns: 8 };

/** The operator in a sentence or two. */
export function introduction(state) {
  const { source, result, reduce, rankedBy, leftOut } = state;
  if (!source.raster) return `${windowsText(state)} Each makes one output.`;
  const best = superlative(state);
  const kept = best
    ? `its ${best} ${rankedBy ? "pixel" : "value"}`
    : `what ranks first by ${rankedBy}`;
  const rule = result.winners
    ? `Each hands ${kept}, the winner, to one output.`
    : `Each output is the ${KEPT[reduce]} of one.`;
  const but = leftOut.length ? ` ${capitalised(leftOut.join(" and "))} do not count.` : "";
  return `${windowsText(state)} ${rule}${but}`;
}

/** What sets a winner apart, if one word can say it. */
function superlative({ reduce, rankedBy }) {
  return rankedBy ? rankedBy === "luma" && BY_LUMA[reduce] : KEPT[reduce];
}

function windowsText({ source, result }) {
  const [least, most] = result.sides;
  const from = least === most ? "" : `${least} ${most === least + 1 ? "or" : "to"} `;
  const size = `${from}${counted(most, "element")} ${source.flat ? "long" : "a side"}`;
  if (result.overlap) return `Overlapping windows, ${size}, lie on the input.`;
  if (result.coverage !== "100%") return `Windows ${size} lie on the input, with gaps.`;
  return `The input is cut into windows ${size}.`;
}

export function reading(state) {
  const words = state.side === "output" ? outputWords(state) : inputWords(state);
  const hasTable = state.source.raster && state.outputs.every(lengthOf);
  return [h("div.words", {}, words), hasTable && windowFigure(state)];
}

function title({ source }, name, raster, place) {
  const value = raster && h("strong.value", {}, source.text(raster, place));
  return h("h2", {}, h("span.place", {}, `${name} ${source.where(place)}`), value && " = ", value);
}

/** A line may break between two spans, but not within one. */
function boxWords(source, box) {
  const parts = spansText(box, source.placeNouns).split(/(?<=,) /);
  return h("b.window", {}, ...parts.map((part, at) => [at > 0 && " ", h("span", {}, part)]));
}

function outputWords(state) {
  const { source, result, output } = state;
  const [window, winner] = [result.window(output), result.winner(output)];
  const centre = window.map(([start, stop]) => (start + stop - 1) / 2);
  const facts = result.raster ? source.facts(result.raster, output, centre) : [];
  if (result.winners) facts.unshift(["Mask", String(winner ? flatIndex(winner, source) : -1)]);
  return [
    title(state, "Output", result.raster, output),
    h("p", {}, originOf(state, window), h("br"), outcomeOf(state, winner)),
    result.theirs && theirWords(state),
    factList(facts),
  ];
}

function originOf(state, window) {
  const { source, result, output, rankedBy } = state;
  const where = boxWords(source, window);
  const count = product(window.map(lengthOf));
  const layers = result.axes[0].layers.length;
  if (layers > 1) return [`Through ${layers} layers, it draws on `, where, "."];
  if (!source.raster) return ["Its window is ", where, `: ${counted(count, "element")}.`];
  if (count === 1) return ["Its window is just ", where, "."];
  if (source.isMissing(result.raster, output)) return ["Its window is ", where, "."];
  if (source.text(result.raster, output) === "NaN") return ["There is a NaN in ", where, "."];
  const what = superlative(state) ? `the ${superlative(state)}` : "one";
  const all = counted(count, rankedBy === "luma" ? "pixel" : "value");
  return [`It is ${what} of the ${all} in `, where, "."];
}

function outcomeOf({ source, result }, winner) {
  if (!result.winners) return null;
  if (!winner) return "There is no winner, as the window has nothing but NaN or missing values.";
  return ["The winner is at ", h("b.winner", {}, source.where(winner)), "."];
}

function theirWords({ source, result, output }) {
  const { theirs } = result;
  const index = source.index(output);
  const mask = theirs.mask && Number(theirs.mask.at(index));
  const inside = mask >= 0 && mask < product(source.size);
  const place = theirs.mask && inside ? ` (${source.where(placeOfIndex(mask, source))})` : "";
  const found = `${theirs.values.text(index)}${theirs.mask ? `, with mask ${mask}${place}` : ""}`;
  return theirs.differs.at(index)
    ? h("p.differs", {}, `Theirs differs: ${found}.`)
    : h("p", {}, `Theirs agrees: ${found}.`);
}

function inputWords(state) {
  const { source, input } = state;
  const facts = source.raster ? source.facts(source.raster, input) : [];
  return [
    title(state, "Input", source.raster, input),
    h("p", {}, fateOf(state)),
    factList([["Index", String(flatIndex(input, source))], ...facts]),
  ];
}

function fateOf(state) {
  const { source, result, input, outputs } = state;
  const count = product(outputs.map(lengthOf));
  if (!count) return "Nothing read it: it lies in a gap between the windows.";
  const who = count === 1 ? "the output at " : `${counted(count, "output")}, at `;
  const seen = [`Seen by ${who}`, boxWords(source, outputs), ". "];
  const kind = leftOutAs(state);
  const wins = (output) => samePlace(input, result.winner(output) ?? []);
  const won = placesIn(outputs, MOST_SEARCHED).filter(wins);
  if (!won.length && kind) return [seen, `${capitalised(kind)} do not count.`];
  if (!result.winners) return seen;
  if (!won.length) return [seen, "It did not win", count === 1 ? lossOf(state) : "", "."];
  const named = won.slice(0, MOST_NAMED).map((output) => source.where(output));
  const more = won.length > MOST_NAMED ? " and more" : "";
  const which = won.length === count ? " all of them" : ` at ${named.join("; ")}${more}`;
  return [seen, h("b.winner", {}, "It won"), count > 1 && which, "."];
}

/** Which of the kinds that the pooling leaves out the input pointed at is, if any. */
function leftOutAs({ source, input, leftOut }) {
  const tests = {
    "missing values": () => source.isMissing(source.raster, input),
    NaNs: () => source.text(source.raster, input) === "NaN",
    "transparent pixels": () => source.isTransparent(input),
  };
  return leftOut.find((kind) => tests[kind]());
}

function lossOf({ source, result, input, output, rankedBy }) {
  const winner = result.winner(output);
  if (!winner) return "";
  const value = source.text(result.raster, output);
  const tie =
    value === source.text(source.raster, input) && !rankedBy && result.axes[0].layers.length === 1;
  const turn = flatIndex(winner, source) < flatIndex(input, source) ? "first" : "later";
  if (tie) return `: it ties with ${source.where(winner)}, which comes ${turn}`;
  return `: ${value} at ${source.where(winner)} did`;
}

/** The window's values, or those around the spot if they are many, and the output they make. */
function windowFigure(state) {
  const { source, result, output, planes } = state;
  const [window, winner] = [result.window(output), result.winner(output)];
  const spot = state.side === "input" ? state.input : (winner ?? state.input);
  const limits = [1, TABLE.slices, TABLE.rows, TABLE.columns].slice(-window.length);
  if (window.length > 2) limits[limits.length - 1] = 4;
  const box = window.map(([start, stop], axis) => {
    const first = clamp(
      spot[axis] - (limits[axis] >> 1),
      start,
      Math.max(start, stop - limits[axis]),
    );
    return [first, Math.min(stop, first + limits[axis])];
  });
  const tables = placesIn(box.slice(0, -2)).map((depth) => windowTable(state, box, depth, winner));
  const cell = valueCell(planes.output, output.slice(-2));
  cell.classList.add("result");
  const isPart = product(box.map(lengthOf)) < product(window.map(lengthOf));
  const arrow = h(
    "span.arrow",
    {},
    state.rankedBy ? `by ${state.rankedBy}` : state.reduce,
    h("span", {}, "⟶"),
  );
  const row = h("div.sum", {}, tables, arrow, h("table", {}, h("tr", {}, cell)));
  const caption = isPart && h("figcaption", {}, `Part of the window at ${source.where(output)}`);
  return h("figure", { ariaHidden: true }, row, caption);
}

function windowTable(state, box, depth, winner) {
  const { source, result } = state;
  const held = holds(source.placeBox.slice(0, -2), depth);
  const plane = held && source.plane(source.raster, depth);
  const cellAt = (y, x) => {
    const place = [...depth, y, x];
    if (!holds(source.placeBox, place)) return h("td", {}, "?");
    const cell = valueCell(plane, [y, x]);
    cell.classList.toggle("won", samePlace(place, winner ?? []));
    cell.classList.toggle("pointed", state.side === "input" && samePlace(place, state.input));
    cell.classList.toggle("unread", !result.reads(state.output, place));
    return cell;
  };
  const [rows, columns] = box.slice(-2).map(numbersIn);
  const line = (y) => h("tr", {}, ...columns.map((x) => cellAt(y, x)));
  return h("table", {}, depth.length > 0 && h("caption", {}, source.where(depth)), rows.map(line));
}

function valueCell(plane, [y, x]) {
  const at = plane.offset(y, x);
  const colour = plane.colour(at) | 0xff000000;
  const style = { backgroundColor: cssColour(colour), color: inkOn(colour) };
  return h("td", { style }, plane.absent?.[at] ? "–" : shortText(plane.values[at], 5));
}

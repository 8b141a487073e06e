// A window's values as a small table, and the output that they make.

import { cssColour, inkOn } from "./colours.js";
import { h } from "./dom.js";
import { clamp, holds, lengthOf, numbersIn, placesIn, product, samePlace } from "./spans.js";
import { distinctTexts, shortText } from "./text.js";

/** How many steps, slices, rows and columns a table has at most. */
const LIMITS = [1, 3, 5, 8];
const LIMITS_OF_VOLUME = [1, 3, 5, 4];
const LIMITS_WITH_NOTES = [1, 2, 4, 6];

/** Of a large window, the part around the winner or the input pointed at. */
export function windowFigure(state, members) {
  const { source, result, output, planes, rule } = state;
  const [window, winner] = [result.window(output), result.winner(output)];
  const hasNotes = Boolean(members) && (hasWeights(members) || ranksByOthers(state));
  const box = shownPart(state, window, winner, hasNotes);
  const shown = members?.filter(({ place }) => holds(box, place)) ?? [];
  const byPlace = new Map(shown.map((member) => [String(member.place), member]));
  const notes = hasNotes ? notesFor(rule, shown, hasWeights(members)) : [];
  const inputs = placesIn(box).filter((place) => holds(source.placeBox, place));
  const outputValue = result.raster.values.number(source.index(output));
  const values = inputs.map((place) => source.raster.values.number(source.index(place)));
  const [outputText, ...inputTexts] = distinctTexts([outputValue, ...values]);
  const texts = new Map(inputs.map((place, at) => [String(place), inputTexts[at]]));

  const cellAt = (plane, place) => {
    if (!texts.has(String(place))) return h("td", {}, "?");
    const member = byPlace.get(String(place));
    const leftOut = member ? member.leftOut : rule.reasonLeftOut(place);
    const won = Boolean(winner) && samePlace(place, winner);
    const cell = valueCell(plane, place, texts.get(String(place)));
    if (hasNotes && !leftOut) cell.append(h("small", {}, notes[shown.indexOf(member)]));
    cell.classList.toggle("won", won);
    cell.classList.toggle("pointed", state.side === "input" && samePlace(place, state.input));
    cell.classList.toggle("uncounted", !won && (Boolean(leftOut) || !result.reads(output, place)));
    return cell;
  };
  const tableAt = (depth) => {
    const plane = holds(source.placeBox.slice(0, -2), depth) && source.plane(source.raster, depth);
    const [rows, columns] = box.slice(-2).map(numbersIn);
    const line = (y) => h("tr", {}, ...columns.map((x) => cellAt(plane, [...depth, y, x])));
    const caption = depth.length > 0 && h("caption", {}, source.where(depth));
    return h("table", {}, caption, rows.map(line));
  };

  const outputCell = valueCell(planes.output, output, outputText);
  outputCell.classList.add("result");
  const name = rule.rankedBy ? `by ${rule.rankedBy}` : rule.name;
  const arrow = h("span.arrow", {}, name, h("span", {}, "⟶"));
  const tables = placesIn(box.slice(0, -2)).map(tableAt);
  const row = h("div.sum", {}, tables, arrow, h("table", {}, h("tr", {}, outputCell)));
  const isPart = product(box.map(lengthOf)) < product(window.map(lengthOf));
  const caption = isPart && h("figcaption", {}, `Part of the window at ${source.where(output)}`);
  return h("figure", { ariaHidden: true }, row, caption);
}

const hasWeights = (members) => members.some(({ weight, leftOut }) => !leftOut && weight !== 1);

/** True if other numbers than those shown decide the winner. */
function ranksByOthers({ rule, source }) {
  return Boolean(rule.lumaWeights) || ![null, source.channel].includes(rule.rankChannel);
}

/** Each member's weight, or else the number that ranked it. */
function notesFor(rule, members, weighted) {
  if (weighted) return members.map(({ weight }) => `× ${shortText(weight, 5)}`);
  const keys = members.map(({ key }) => key);
  return distinctTexts(keys, 5).map((text) => `${rule.lumaWeights ? "luma" : "by"} ${text}`);
}

function shownPart(state, window, winner, withNotes) {
  const middle = state.side === "input" ? state.input : (winner ?? state.input);
  let limits = window.length > 2 ? LIMITS_OF_VOLUME : LIMITS;
  if (withNotes) limits = limits.map((most, axis) => Math.min(most, LIMITS_WITH_NOTES[axis]));
  return window.map(([start, stop], axis) => {
    const most = limits.at(axis - window.length);
    const first = clamp(middle[axis] - (most >> 1), start, Math.max(start, stop - most));
    return [first, Math.min(stop, first + most)];
  });
}

function valueCell(plane, place, text) {
  const at = plane.offset(...place.slice(-2));
  const colour = plane.colour(at) | 0xff000000;
  const style = { backgroundColor: cssColour(colour), color: inkOn(colour) };
  return h("td", { style }, plane.missing?.[at] ? "–" : text);
}

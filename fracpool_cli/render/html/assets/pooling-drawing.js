// The input and output panels of a pooling page.

import {
  boxOf,
  holds,
  joined,
  lengthOf,
  numbersIn,
  placesIn,
  product,
  samePlace,
  sizeOf,
  sum,
} from "./arrays.js";
import {
  around,
  centreOf,
  hatching,
  inset,
  lines,
  outline,
  rectOf,
  shade,
  stamps,
} from "./marks.js";

/** Windows fewer pixels apart than this would vanish under their own marks. */
const LEAST_STEP = { onValues: 14, onBlank: 6 };
const LEAST_FRAME = 10;
/** From windows this many pixels apart on, all winners on other slices are ringed. */
const RINGED_STEP = 36;
const MOST_LIT = 9;
/** Stripes thinner than this many pixels would beat against the screen's, and form false ones. */
const THINNEST_STRIPE = 3;
const MOST_TESTED_FOR_GAPS = 20000;
const VEIL = 0.72;
const DIFFERENT = "#ff2828";
const EDGE = "#6cc4ff";
export const SHARED = "#6cc4ff50";
export const MOVED = "#e06000";

const leastStep = (result) => LEAST_STEP[result.raster ? "onValues" : "onBlank"];
const rulerOf = (view, axis) => (axis ? view.x : view.y);
const stepSize = ({ y, x }, result) =>
  Math.min(y.scale * result.step(-2), x.scale * result.step(-1));

/** The outputs whose windows reach into view, as a span for rows and one for columns. */
const outputsInView = (view, result) =>
  view.box.map((span, axis) => result.axes.at(axis - 2).readers(span));

/** Draw the input panel: values, gaps, windows, winners, and the numbers on top. */
export function drawInput(view, state) {
  const { source, result, shown, planes } = state;
  const legible = showsWindows(view, result);
  const outputs = outputsInView(view, result);
  const windowsOf = (span, axis) =>
    numbersIn(span).map((at) => result.axes.at(axis - 2).extent(at));
  const windows = legible ? outputs.map(windowsOf) : [[], []];
  if (planes.input) source.drawPlane(view, planes.input);
  else drawBlank(view, result.sharesEdges ? [[], []] : windows, outputs, true);
  const showsNumbers = planes.input?.showsNumbers(view);
  const isUnread = shown.gaps && result.mayHaveGaps ? drawGaps(view, state) : () => false;
  const transparent = showsNumbers ? dimTransparent(view, state) : [];
  if (shown.grid && legible && state.tintsShared) tintShared(view, result, outputs);
  if (shown.grid) drawEdges(view, windows, !planes.input);
  if (shown.grid && legible && state.firstResult) drawMovedEdges(view, state, outputs);
  const lit = placesIn(state.outputs, MOST_LIT);
  const depth = state.output.slice(0, -2);
  const all = legible && shown.winners ? placesIn(outputs).map((at) => [...depth, ...at]) : [];
  frameWindow(view, state, lit);
  const marked = drawWinners(view, state, all, lit);
  if (state.side === "input") {
    const rect = rectOf(view, boxOf(state.input.slice(-2)), 8);
    outline(view.context, view.cellSize > 16 ? inset(rect, 2) : rect, "#fff", 1.5);
  }
  if (!showsNumbers) return;
  const inks = new Map();
  const ink = (cell, colour) => inks.set(planes.input.offset(...cell), colour);
  for (const cell of placesIn(view.box).filter(isUnread)) ink(cell, view.colours.ink);
  for (const cell of transparent) ink(cell, `${view.colours.muted}90`);
  for (const cell of marked) ink(cell, "#111");
  planes.input.drawNumbers(view, inks, result.weighted);
}

/** Dim the cells that do not count because they are transparent, and return them. */
function dimTransparent(view, { rule, input }) {
  if (rule.alphaChannel === null) return [];
  const reasonAt = (cell) => rule.reasonLeftOut([...input.slice(0, -2), ...cell]);
  const cells = placesIn(view.box).filter((cell) => reasonAt(cell) === "transparent pixel");
  shade(view, cells.map(boxOf), view.colours.card, 0.75);
  return cells;
}

/** Tint the rows and columns that lie in two windows. */
function tintShared(view, result, outputs) {
  const bands = [0, 1].flatMap((axis) => {
    const windows = numbersIn(outputs[axis]).map((at) => result.axes.at(axis - 2).window(at));
    const shared = windows.slice(1).map(([start], before) => [start, windows[before][1]]);
    return shared.filter(lengthOf).map((span) => view.box.with(axis, span));
  });
  shade(view, bands, SHARED);
}

/** Mark the edges that lie elsewhere under the first scheme. */
function drawMovedEdges(view, state, outputs) {
  const [left, top, width, height] = rectOf(view, view.box);
  const segments = [0, 1].flatMap((axis) =>
    numbersIn(outputs[axis])
      .filter((output) => state.differsAlong(axis - 2, output))
      .flatMap((output) => {
        const windowIn = (result) => result.axes.at(axis - 2).extent(output);
        const first = windowIn(state.firstResult);
        return windowIn(state.result).filter((edge, end) => edge !== first[end]);
      })
      .map((edge) => rulerOf(view, axis).edge(edge))
      .map((at) => (axis ? [at, top, at, top + height] : [left, at, left + width, at])),
  );
  lines(view.context, segments, MOVED, 3, "transparent");
}

export const showsWindows = (view, result) => stepSize(view, result) >= leastStep(result);

/** Draw an output panel. `plane` is our result or theirs. */
export function drawOutput(view, state, plane) {
  const legible = view.cellSize >= leastStep(state.result);
  const cells = view.box.map((span) => (legible ? numbersIn(span).map((n) => [n, n + 1]) : []));
  if (plane) state.source.drawPlane(view, plane);
  else drawBlank(view, cells, view.box, false);
  plane?.drawNumbers(view);
  if (state.playing) veilAfter(view, state.output.slice(-2));
  if (state.shown.grid) drawEdges(view, cells, !plane);
  if (state.result.theirs) drawDifferences(view, state);
  if (sizeOf(state.outputs)) {
    outline(view.context, rectOf(view, state.outputs.slice(-2), 12), view.colours.focus);
  }
}

/** Draw a bar beside the input for each window. Those that overlap take turns on three lanes. */
export function drawWindowBars(view, axis, state) {
  const { result, outputs } = state;
  if (!showsWindows(view, result)) return;
  const [{ context, colours }, ruler] = [view, rulerOf(view, axis)];
  const numbers = numbersIn(outputsInView(view, result)[axis]);
  const spans = numbers.map((output) => result.axes.at(axis - 2).extent(output));
  const overlap = spans.some(([start], at) => at > 0 && start < spans[at - 1][1]);
  const lit = sizeOf(outputs) ? [outputs.at(axis - 2)] : [[0, 0]];
  const bars = numbers.map((output, at) => ({ output, span: spans[at], on: holds(lit, [output]) }));
  for (const { output, span, on } of bars.sort((a, b) => a.on - b.on)) {
    const [from, length] = [ruler.at(span[0]) + 1.5, lengthOf(span) * ruler.scale - 3];
    const [lane, thickness] = overlap ? [-3 - 3 * (output % 3), 2] : [-7, 4];
    context.fillStyle = state.differsAlong(axis - 2, output) ? MOVED : colours.accent;
    if (on) context.fillStyle = colours.focus;
    context.fillRect(...(axis ? [from, lane, length, thickness] : [lane, from, thickness, length]));
  }
}

/** Frame the window that the table shows. If the input pointed at lies in several, tint all. */
function frameWindow(view, { result, output }, lit) {
  const boxFor = (place) => result.extent(place).slice(-2);
  const { focus } = view.colours;
  if (lit.length > 1) for (const place of lit) shade(view, [boxFor(place)], focus, 0.2);
  const width = view.cellSize < 16 ? 2 : 3;
  if (lit.length) outline(view.context, rectOf(view, boxFor(output), 12), focus, width);
}

/** Draw a grid that has no values as a chessboard of its windows or outputs. */
function drawBlank(view, [rows, columns], outputs, ruled) {
  const { context, colours } = view;
  const isOdd = ([y, x]) => (outputs[0][0] + y + outputs[1][0] + x) % 2;
  const places = placesIn([rows, columns].map((spans) => [0, spans.length]));
  const tinted = places.filter(isOdd).map(([y, x]) => [rows[y], columns[x]]);
  shade(view, [view.box], colours.card);
  shade(view, tinted, colours.tint);
  if (ruled && view.cellSize >= 7) {
    const elements = view.box.map((span) => numbersIn(span).map((at) => [at, at + 1]));
    lines(context, edgeLines(view, elements), colours.line, 1, "transparent");
  }
}

function drawEdges(view, windows, onBlank) {
  const apart = (lengthOf(view.x.span) * view.x.scale) / windows[1].length;
  const width = apart > 26 ? 2 : 1;
  const segments = edgeLines(view, windows);
  if (onBlank) lines(view.context, segments, view.colours.accent, width, "transparent");
  else lines(view.context, segments, EDGE, width);
}

/** The lines along the windows' edges. They stop at gaps, so that none looks like a window. */
function edgeLines(view, windows) {
  return [0, 1].flatMap((axis) => {
    const [ruler, other] = [rulerOf(view, axis), rulerOf(view, 1 - axis)];
    const edges = [...new Set(windows[axis].flat())].map((edge) => ruler.edge(edge));
    return joined(windows[1 - axis]).flatMap((run) => {
      const [from, to] = run.map((end) => other.edge(end));
      return edges.map((at) => (axis ? [at, from, at, to] : [from, at, to, at]));
    });
  });
}

/** Mark the winners, and return the cells painted over. One on another slice gets only a ring. */
function drawWinners(view, { result, input, planes }, all, lit) {
  const winnersOf = (outputs) =>
    outputs
      .map((output) => result.winner(output))
      .filter((place) => place && holds(view.box, place.slice(-2)));
  const isHere = (place) => samePlace(place.slice(0, -2), input);
  const { cellSize } = view;
  const small = Math.min(Math.max(cellSize / 2.6, 4, stepSize(view, result) / 6), 10);
  const dot = (place) => around(centreOf(view, place.slice(-2)), small);
  const pill = (place) => {
    const [x, y] = centreOf(view, place.slice(-2));
    const [width, height] = [Math.min(0.82 * view.x.scale - 1, 104), Math.min(0.54 * cellSize, 40)];
    return [x - width / 2, y - height / 2, width, height];
  };
  const shape = planes.input?.showsNumbers(view) ? pill : dot;
  const winners = winnersOf([...all, ...lit]);
  const ringed = stepSize(view, result) < RINGED_STEP ? winnersOf(lit) : winners;
  const [here, elsewhere] = [winners.filter(isHere), ringed.filter((place) => !isHere(place))];
  stamps(view.context, elsewhere.map(shape), view.colours.won, 1, false);
  stamps(view.context, here.map(shape), view.colours.won);
  return here.map((place) => place.slice(-2));
}

/** Blank the outputs that are still to come, while playing. */
function veilAfter(view, output) {
  const { context, colours } = view;
  const [x, y, width, height] = rectOf(view, boxOf(output));
  context.fillStyle = colours.card;
  context.fillRect(Math.max(0, x + width), y, view.x.pixels, height);
  context.fillRect(0, Math.max(0, y + height), view.x.pixels, view.y.pixels);
}

/** Frame the outputs where theirs differs. Of very small cells, one frame stands for several. */
function drawDifferences(view, { source, result, output }) {
  const differs = result.theirs.differs.part(source.index(output.slice(0, -2)));
  const [[top], [left, right]] = result.box.slice(-2);
  const [down, across] = [view.y, view.x].map((ruler) => Math.ceil(LEAST_FRAME / ruler.scale));
  const blocks = new Map();
  for (const y of view.y.elements) {
    const start = (y - top) * (right - left) - left;
    const row = differs.subarray(start + view.x.span[0], start + view.x.span[1]);
    for (let at = row.indexOf(1); at >= 0;) {
      const x = at + view.x.span[0];
      const corner = [y - (y % down), x - (x % across)];
      blocks.set(corner[0] * right + corner[1], corner);
      at = row.indexOf(1, corner[1] + across - view.x.span[0]);
    }
  }
  const bold = view.cellSize > 16;
  for (const [y, x] of blocks.values()) {
    const rows = [y, y + down];
    const rect = rectOf(view, [rows, [x, x + across]]);
    outline(view.context, inset(rect, bold ? 5 : 2), DIFFERENT, bold ? 3 : 2);
  }
}

/** Hatch the gaps, or veil evenly where they are too fine to draw. Returns a test for their cells. */
function drawGaps(view, { result: { axes }, input }) {
  if (!input.slice(0, -2).every((at, axis) => axes[axis].isRead(at))) {
    shade(view, [view.box], hatching(view));
    return () => true;
  }
  const along = [gapsAlong(view.y, axes.at(-2)), gapsAlong(view.x, axes.at(-1))];
  const unread = 1 - product(along.map(({ veiled }) => 1 - veiled));
  const bands = along.flatMap(({ gaps }, axis) => gaps.map((gap) => view.box.with(axis, gap)));
  shade(view, [view.box], view.colours.card, VEIL * unread);
  shade(view, bands, hatching(view));
  return ([y, x]) => !axes.at(-2).isRead(y) || !axes.at(-1).isRead(x);
}

/** The gaps in view along one axis. If they are too fine, their share of it is `veiled` instead. */
function gapsAlong(ruler, axis) {
  const [start, stop] = ruler.span;
  const outputs = axis.readers(ruler.span);
  const tested = [start, Math.min(stop, start + MOST_TESTED_FOR_GAPS)];
  let [span, gaps] = [tested, null];
  if (tested[1] < stop && lengthOf(outputs) < ruler.pixels) {
    const windows = joined(numbersIn(outputs).map((output) => axis.window(output)));
    [span, gaps] = [ruler.span, spansBetween(windows, ruler.span)];
  } else {
    const unread = numbersIn(tested).filter((at) => !axis.isRead(at));
    gaps = joined(unread.map((at) => [at, at + 1]));
  }
  const stripes = [...gaps, ...spansBetween(gaps, span)];
  const isClear = (stripe) => lengthOf(stripe) * ruler.scale >= THINNEST_STRIPE;
  if (span[1] === stop && stripes.every(isClear)) return { gaps, veiled: 0 };
  return { gaps: [], veiled: sum(gaps.map(lengthOf)) / lengthOf(span) };
}

/** What `spans` leave of a span. */
function spansBetween(spans, [start, stop]) {
  const ends = [start, ...spans.flat(), stop];
  return numbersIn([0, spans.length + 1])
    .map((at) => [ends[2 * at], ends[2 * at + 1]])
    .filter(lengthOf);
}

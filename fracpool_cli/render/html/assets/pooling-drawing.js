// The input and output panels of a pooling page.

import { drawGaps } from "./gaps.js";
import { around, centreOf, inset, lines, outline, rectOf, stamps } from "./marks.js";
import { boxOf, holds, joined, lengthOf, numbersIn, placesIn, samePlace } from "./spans.js";

/** Windows fewer pixels apart than this would vanish under their own marks. */
const LEAST_STEP = { onValues: 14, onBlank: 6 };
const LEAST_FRAME = 10;
const RINGED_STEP = 36;
const MOST_LIT = 9;
const DIFFERENT = "#ff2828";
const EDGE = "#6cc4ff";
const SHARED = "#6cc4ff50";
const MOVED = "#e06000";

const cellSize = ({ y, x }) => Math.min(y.scale, x.scale);
const leastStep = (result) => LEAST_STEP[result.raster ? "onValues" : "onBlank"];
const inView = ({ y, x }) => [y.span, x.span];
const rulerOf = (view, axis) => (axis ? view.x : view.y);
const stepSize = ({ y, x }, result) =>
  Math.min(y.scale * result.step(-2), x.scale * result.step(-1));

/** The outputs whose windows reach into view, as a span for rows and one for columns. */
const outputsInView = (view, result) =>
  inView(view).map((span, axis) => result.axes.at(axis - 2).readers(span));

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
  const isUnread = shown.gaps ? drawGaps(view, state) : () => false;
  const transparent = showsNumbers ? dimTransparent(view, state) : [];
  if (shown.grid && legible && state.tintsShared) tintShared(view, result, outputs);
  if (shown.grid) drawEdges(view, windows, !planes.input);
  if (shown.grid && legible && state.firstResult) drawMovedEdges(view, state, outputs);
  const lit = placesIn(state.outputs, MOST_LIT);
  const depth = state.output.slice(0, -2);
  const all = legible && shown.winners ? placesIn(outputs).map((at) => [...depth, ...at]) : [];
  drawLit(view, state, lit);
  const marked = drawWinners(view, state, all, lit);
  if (state.side === "input") drawPointer(view, state.input.slice(-2));
  if (!showsNumbers) return;
  const inks = new Map();
  const ink = (cell, colour) => inks.set(planes.input.offset(...cell), colour);
  for (const cell of placesIn(inView(view)).filter(isUnread)) ink(cell, view.colours.ink);
  for (const cell of transparent) ink(cell, `${view.colours.muted}90`);
  for (const cell of marked) ink(cell, "#111");
  planes.input.drawNumbers(view, inks, result.weighted);
}

/** Returns the cells in view that do not count because they are transparent. */
function dimTransparent(view, { rule, input }) {
  if (rule.alphaChannel === null) return [];
  const reasonAt = (cell) => rule.reasonLeftOut([...input.slice(0, -2), ...cell]);
  const cells = placesIn(inView(view)).filter((cell) => reasonAt(cell) === "transparent pixel");
  Object.assign(view.context, { fillStyle: view.colours.card, globalAlpha: 0.75 });
  for (const cell of cells) view.context.fillRect(...rectOf(view, boxOf(cell)));
  view.context.globalAlpha = 1;
  return cells;
}

/** The rows and columns that lie in two windows. */
function tintShared(view, result, outputs) {
  const { context } = view;
  context.beginPath();
  for (const axis of [0, 1]) {
    const windows = numbersIn(outputs[axis]).map((at) => result.axes.at(axis - 2).window(at));
    windows.slice(1).forEach(([start], before) => {
      const shared = [start, windows[before][1]];
      if (lengthOf(shared)) context.rect(...rectOf(view, inView(view).with(axis, shared)));
    });
  }
  context.fillStyle = SHARED;
  context.fill();
}

/** Of the windows that the first scheme places otherwise, the edges that have moved. */
function drawMovedEdges(view, state, outputs) {
  const [left, top, width, height] = rectOf(view, inView(view));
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

/** `plane` is ours or theirs. */
export function drawOutput(view, state, plane) {
  const legible = cellSize(view) >= leastStep(state.result);
  const cells = inView(view).map((span) => (legible ? numbersIn(span).map((n) => [n, n + 1]) : []));
  if (plane) state.source.drawPlane(view, plane);
  else drawBlank(view, cells, inView(view), false);
  plane?.drawNumbers(view);
  if (state.playing) veilAfter(view, state.output.slice(-2));
  if (state.shown.grid) drawEdges(view, cells, !plane);
  if (state.result.theirs) drawDifferences(view, state);
  if (state.outputs.every(lengthOf)) {
    outline(view.context, rectOf(view, state.outputs.slice(-2), 12), view.colours.focus);
  }
}

/** A bar beside the input for each window. Those that overlap take turns on three lanes. */
export function drawWindowBars(view, axis, state) {
  const { result, outputs } = state;
  if (!showsWindows(view, result)) return;
  const [{ context, colours }, ruler] = [view, rulerOf(view, axis)];
  const numbers = numbersIn(outputsInView(view, result)[axis]);
  const spans = numbers.map((output) => result.axes.at(axis - 2).extent(output));
  const overlap = spans.some(([start], at) => at > 0 && start < spans[at - 1][1]);
  const lit = outputs.every(lengthOf) ? [outputs.at(axis - 2)] : [[0, 0]];
  const bars = numbers.map((output, at) => ({ output, span: spans[at], on: holds(lit, [output]) }));
  for (const { output, span, on } of bars.sort((a, b) => a.on - b.on)) {
    const [from, length] = [ruler.at(span[0]) + 1.5, lengthOf(span) * ruler.scale - 3];
    const [lane, thickness] = overlap ? [-3 - 3 * (output % 3), 2] : [-7, 4];
    context.fillStyle = state.differsAlong(axis - 2, output) ? MOVED : colours.accent;
    if (on) context.fillStyle = colours.focus;
    context.fillRect(...(axis ? [from, lane, length, thickness] : [lane, from, thickness, length]));
  }
}

/** Of several windows, all are tinted and the one that the table shows is framed. */
function drawLit(view, { result, output }, lit) {
  const { context, colours } = view;
  const rectFor = (place) => rectOf(view, result.extent(place).slice(-2), 12);
  Object.assign(context, { fillStyle: colours.focus, globalAlpha: 0.2 });
  for (const place of lit.length > 1 ? lit : []) context.fillRect(...rectFor(place));
  context.globalAlpha = 1;
  if (lit.length) outline(context, rectFor(output), colours.focus, cellSize(view) < 16 ? 2 : 3);
}

/** Without values, each window is tinted like its output. */
function drawBlank(view, [rows, columns], outputs, ruled) {
  const { context, colours } = view;
  context.fillStyle = colours.card;
  context.fillRect(...rectOf(view, inView(view)));
  context.fillStyle = colours.tint;
  for (const [y, x] of placesIn([rows, columns].map((spans) => [0, spans.length]))) {
    const odd = (outputs[0][0] + y + outputs[1][0] + x) % 2;
    if (odd) context.fillRect(...rectOf(view, [rows[y], columns[x]]));
  }
  if (ruled && cellSize(view) >= 7) {
    const elements = inView(view).map((span) => numbersIn(span).map((at) => [at, at + 1]));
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

/** Lines stop where no window is, so that a gap does not look like one. */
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

/** Returns the cells that were painted over. A winner on another slice gets only a ring. */
function drawWinners(view, { result, input, planes }, all, lit) {
  const winnersOf = (outputs) =>
    outputs
      .map((output) => result.winner(output))
      .filter((place) => place && holds(inView(view), place.slice(-2)));
  const isHere = (place) => samePlace(place.slice(0, -2), input);
  const cell = cellSize(view);
  const small = Math.min(Math.max(cell / 2.6, 4, stepSize(view, result) / 6), 10);
  const dot = (place) => around(centreOf(view, place.slice(-2)), small);
  const pill = (place) => {
    const [x, y] = centreOf(view, place.slice(-2));
    const [width, height] = [Math.min(0.82 * view.x.scale - 1, 104), Math.min(0.54 * cell, 40)];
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

function drawPointer(view, cell) {
  const rect = rectOf(view, boxOf(cell), 8);
  outline(view.context, cellSize(view) > 16 ? inset(rect, 2) : rect, "#fff", 1.5);
}

/** While playing, the outputs that are still to come are blank. */
function veilAfter(view, [row, column]) {
  const [rows, columns] = inView(view);
  const rest = [
    [
      [row, row + 1],
      [column + 1, Math.max(column + 1, columns[1])],
    ],
    [[row + 1, Math.max(row + 1, rows[1])], columns],
  ];
  view.context.fillStyle = view.colours.card;
  for (const region of rest) view.context.fillRect(...rectOf(view, region));
}

/** Where cells are too small to frame, one frame stands for all that it covers. */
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
  const bold = cellSize(view) > 16;
  for (const [y, x] of blocks.values()) {
    const rect = rectOf(view, [
      [y, y + down],
      [x, x + across],
    ]);
    outline(view.context, inset(rect, bold ? 5 : 2), DIFFERENT, bold ? 3 : 2);
  }
}

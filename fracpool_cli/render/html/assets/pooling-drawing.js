// The input and output panels of a pooling page.

import { around, centreOf, hatch, inset, lines, outline, rectOf, stamps } from "./marks.js";
import { boxOf, holds, lengthOf, numbersIn, placesIn, samePlace } from "./spans.js";

/** Windows fewer pixels apart than this would vanish under their own marks. */
const LEAST_STEP = { onValues: 14, onBlank: 6 };
const LEAST_FRAME = 10;
const RINGED_STEP = 36;
const MOST_LIT = 9;
const DIFFERENT = "#ff2828";
const EDGE = "#6cc4ff";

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
    numbersIn(span).map((at) => result.axes.at(axis - 2).window(at));
  const windows = legible ? outputs.map(windowsOf) : [[], []];
  if (planes.input) source.drawPlane(view, planes.input);
  else drawBlank(view, windows, outputs, true);
  const veiled = shown.gaps ? drawGaps(view, state) : () => false;
  if (shown.grid) drawEdges(view, windows, !planes.input);
  const lit = placesIn(state.outputs, MOST_LIT);
  const depth = state.output.slice(0, -2);
  const all = legible && shown.winners ? placesIn(outputs).map((at) => [...depth, ...at]) : [];
  drawLit(view, state, lit);
  const marked = drawWinners(view, state, all, lit);
  if (state.side === "input") drawPointer(view, state.input.slice(-2));
  if (!planes.input?.showsNumbers(view)) return;
  const inks = new Map();
  const ink = (cell, colour) => inks.set(planes.input.offset(...cell), colour);
  for (const cell of placesIn(inView(view)).filter(veiled)) ink(cell, view.colours.ink);
  for (const cell of marked) ink(cell, "#111");
  planes.input.drawNumbers(view, inks);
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
export function drawWindowBars(view, axis, { result, outputs }) {
  if (!showsWindows(view, result)) return;
  const [{ context, colours }, ruler] = [view, rulerOf(view, axis)];
  const numbers = numbersIn(outputsInView(view, result)[axis]);
  const spans = numbers.map((output) => result.axes.at(axis - 2).window(output));
  const overlap = spans.some(([start], at) => at > 0 && start < spans[at - 1][1]);
  const lit = outputs.every(lengthOf) ? [outputs.at(axis - 2)] : [[0, 0]];
  const bars = numbers.map((output, at) => ({ output, span: spans[at], on: holds(lit, [output]) }));
  for (const { output, span, on } of bars.sort((a, b) => a.on - b.on)) {
    const [from, length] = [ruler.at(span[0]) + 1.5, lengthOf(span) * ruler.scale - 3];
    const [lane, thickness] = overlap ? [-3 - 3 * (output % 3), 2] : [-7, 4];
    context.fillStyle = on ? colours.focus : colours.accent;
    context.fillRect(...(axis ? [from, lane, length, thickness] : [lane, from, thickness, length]));
  }
}

/** Of several windows, all are tinted and the one that the table shows is framed. */
function drawLit(view, { result, output }, lit) {
  const { context, colours } = view;
  const rectFor = (place) => rectOf(view, result.window(place).slice(-2), 12);
  Object.assign(context, { fillStyle: colours.focus, globalAlpha: 0.2 });
  for (const place of lit.length > 1 ? lit : []) context.fillRect(...rectFor(place));
  context.globalAlpha = 1;
  if (lit.length) outline(context, rectFor(output), colours.focus);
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

function joined(spans) {
  const runs = [];
  for (const [start, stop] of spans) {
    if (runs.length && start <= runs.at(-1)[1]) runs.at(-1)[1] = stop;
    else runs.push([start, stop]);
  }
  return runs;
}

/** Hatch what nothing read. Returns a test for such cells. */
function drawGaps(view, { result, input }) {
  const { axes, coverage } = result;
  if ((coverage === "100%" && result.grids.length === 1) || cellSize(view) < 0.05)
    return () => false;
  const [rows, columns] = inView(view);
  const sliceIsRead = input.slice(0, -2).every((at, axis) => axes[axis].isRead(at));
  const unread = (axis, at) => !sliceIsRead || !axes.at(axis - 2).isRead(at);
  const gaps = (axis, span) =>
    joined(numbersIn(span).flatMap((at) => (unread(axis, at) ? [[at, at + 1]] : [])));
  const bands = [
    ...gaps(0, rows).map((gap) => rectOf(view, [gap, columns])),
    ...gaps(1, columns).map((gap) => rectOf(view, [rows, gap])),
  ];
  hatch(view.context, bands, view.colours);
  return (cell) => cell.some((at, axis) => unread(axis, at));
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

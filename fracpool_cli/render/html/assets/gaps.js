// The parts of the input that no window read.

import { hatch, rectOf } from "./marks.js";
import { joined, lengthOf, numbersIn, sum } from "./spans.js";

/** Stripes thinner than this many pixels would beat against the screen's, and form false ones. */
const THINNEST_STRIPE = 3;
const MOST_TESTED = 20000;
const VEIL = 0.72;

/** Hatch the gaps, or veil evenly where they are too fine to draw. Returns a test for their cells. */
export function drawGaps(view, { result, input }) {
  const { axes, coverage } = result;
  if (coverage === "100%" && result.grids.length === 1) return () => false;
  const { context, colours } = view;
  const [rows, columns] = [view.y.span, view.x.span];
  const whole = rectOf(view, [rows, columns]);
  if (!input.slice(0, -2).every((at, axis) => axes[axis].isRead(at))) {
    hatch(context, [whole], colours);
    return () => true;
  }
  const [down, across] = [gapsAlong(view.y, axes.at(-2)), gapsAlong(view.x, axes.at(-1))];
  const unread = 1 - (1 - down.veiled) * (1 - across.veiled);
  Object.assign(context, { fillStyle: colours.card, globalAlpha: VEIL * unread });
  context.fillRect(...whole);
  context.globalAlpha = 1;
  const bands = [
    ...down.gaps.map((gap) => rectOf(view, [gap, columns])),
    ...across.gaps.map((gap) => rectOf(view, [rows, gap])),
  ];
  hatch(context, bands, colours);
  return ([y, x]) => !axes.at(-2).isRead(y) || !axes.at(-1).isRead(x);
}

/** Either the gaps in view, or the share of the elements that they hold as `veiled`. */
function gapsAlong(ruler, axis) {
  const [start, stop] = ruler.span;
  const outputs = axis.readers(ruler.span);
  const tested = [start, Math.min(stop, start + MOST_TESTED)];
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

// Marks on a panel. Each has a dark and a light band, so that it stands out on any picture.

import { h } from "./dom.js";

const DARK = "#14141a";
const LIGHT = "#fff";
const RIM = 3;

/** The pixels of some rows and columns as [x, y, width, height], grown to at least `least`. */
export function rectOf({ y, x }, [rows, columns], least = 0) {
  const extent = (ruler, [start, stop]) => {
    const [from, to] = [ruler.edge(start), ruler.edge(stop)];
    const more = Math.max(0, least - (to - from));
    return [from - more / 2, to - from + more];
  };
  const [[top, height], [left, width]] = [extent(y, rows), extent(x, columns)];
  return [left, top, width, height];
}

/** Fill boxes of cells with a colour or a pattern. Where they overlap, it is laid on once. */
export function shade(view, boxes, fillStyle, globalAlpha = 1) {
  const { context } = view;
  context.beginPath();
  for (const box of boxes) context.rect(...rectOf(view, box));
  Object.assign(context, { fillStyle, globalAlpha }).fill();
  context.globalAlpha = 1;
}

export function inset([x, y, width, height], by) {
  return [x + by, y + by, width - 2 * by, height - 2 * by];
}

const stroke = (context, strokeStyle, lineWidth) =>
  Object.assign(context, { strokeStyle, lineWidth }).stroke();

export function outline(context, rect, colour, width = 3) {
  context.beginPath();
  context.roundRect(...rect, 2);
  stroke(context, LIGHT, width + 4);
  stroke(context, DARK, width + 2);
  stroke(context, colour, width);
}

/** Draw a rounded shape: `corner` 1 makes it a disc. Without `filled` it is a ring. */
export function marker(context, rect, colour, corner = 1, filled = true) {
  const side = Math.min(...rect.slice(2));
  context.beginPath();
  context.roundRect(...rect, (corner * side) / 2);
  // The marks' own colours are light, so a small one needs no light band.
  if (filled && side >= 7) stroke(context, LIGHT, 5);
  stroke(context, DARK, filled ? 2.5 : 4.5);
  if (filled) Object.assign(context, { fillStyle: colour }).fill();
  else stroke(context, colour, 2);
}

/** Draw thousands of markers of one size, by copying the first. */
export function stamps(context, rects, ...look) {
  if (!rects.length) return;
  const [, , width, height] = rects[0];
  const [across, down] = [width, height].map((side) =>
    Math.ceil((side + 2 * RIM) * devicePixelRatio),
  );
  const stamp = new OffscreenCanvas(across, down);
  const own = stamp.getContext("2d");
  own.scale(devicePixelRatio, devicePixelRatio);
  marker(own, [RIM, RIM, width, height], ...look);
  const snapped = (at) => Math.round((at - RIM) * devicePixelRatio) / devicePixelRatio;
  const size = [across / devicePixelRatio, down / devicePixelRatio];
  for (const [x, y] of rects) context.drawImage(stamp, snapped(x), snapped(y), ...size);
}

export const around = ([x, y], side) => [x - side / 2, y - side / 2, side, side];

export const centreOf = ({ y, x }, [row, column]) => [x.at(column + 0.5), y.at(row + 0.5)];

/** Draw lines, each given as [x0, y0, x1, y1], on a wider `casing`. */
export function lines(context, segments, colour, width, casing = "#0b1a2cb0") {
  // A line of an odd width is sharp only along the middle of a pixel.
  const shift = (Math.round(width * devicePixelRatio) % 2) / (2 * devicePixelRatio);
  context.beginPath();
  for (const [x0, y0, x1, y1] of segments) {
    context.moveTo(x0 + shift, y0 + shift);
    context.lineTo(x1 + shift, y1 + shift);
  }
  stroke(context, casing, width + 1.5);
  stroke(context, colour, width);
}

function patternOf({ context }, side, paint) {
  const canvas = h("canvas", { width: side, height: side });
  paint(canvas.getContext("2d"));
  return context.createPattern(canvas, "repeat");
}

/** The pattern of what no window read. */
export const hatching = (view) =>
  patternOf(view, 8, (tile) => {
    Object.assign(tile, { fillStyle: view.colours.card, globalAlpha: 0.72 }).fillRect(0, 0, 8, 8);
    Object.assign(tile, { fillStyle: view.colours.muted, globalAlpha: 0.6 });
    for (let at = 0; at < 8; at++) tile.fillRect(at, 7 - at, 1, 1);
  });

/** The pattern that shows through a transparent picture. */
export const chequers = (view) =>
  patternOf(view, 16, (tile) => {
    Object.assign(tile, { fillStyle: "#f5f5f5" }).fillRect(0, 0, 16, 16);
    Object.assign(tile, { fillStyle: "#cdcdcd" }).fillRect(0, 0, 8, 8);
    tile.fillRect(8, 8, 8, 8);
  });

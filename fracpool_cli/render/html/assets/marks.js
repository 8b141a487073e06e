// Marks on a panel. Each has a dark and a light band, so that it stands out on any picture.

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

export const inset = ([x, y, width, height], by) => [
  x + by,
  y + by,
  width - 2 * by,
  height - 2 * by,
];

function strokeBands(context, bands) {
  for (const [strokeStyle, lineWidth] of bands) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}

export function outline(context, rect, colour, width = 3) {
  context.beginPath();
  context.roundRect(...rect, 2);
  strokeBands(context, [
    [LIGHT, width + 4],
    [DARK, width + 2],
    [colour, width],
  ]);
}

/** Many rounded shapes at once: `corner` 1 makes them discs. Without `filled` they are rings. */
export function markers(context, rects, colour, corner = 1, filled = true) {
  const side = Math.min(...(rects[0] ?? []).slice(2));
  const bands = [
    [LIGHT, 5],
    [DARK, 2.5],
  ].slice(side < 7 ? 1 : 0);
  for (const rect of rects) {
    context.beginPath();
    context.roundRect(...rect, (corner * side) / 2);
    // The marks' own colours are light, so a small one needs no light band.
    strokeBands(context, filled ? bands : [[DARK, 4.5]]);
    context.fillStyle = colour;
    if (filled) context.fill();
    else strokeBands(context, [[colour, 2]]);
  }
}

/** As `markers`, for thousands of one size: one is drawn, and copied for the rest. */
export function stamps(context, rects, ...look) {
  if (!rects.length) return;
  const [, , width, height] = rects[0];
  const [across, down] = [width, height].map((side) =>
    Math.ceil((side + 2 * RIM) * devicePixelRatio),
  );
  const stamp = new OffscreenCanvas(across, down);
  const own = stamp.getContext("2d");
  own.scale(devicePixelRatio, devicePixelRatio);
  markers(own, [[RIM, RIM, width, height]], ...look);
  const snapped = (at) => Math.round((at - RIM) * devicePixelRatio) / devicePixelRatio;
  const size = [across / devicePixelRatio, down / devicePixelRatio];
  for (const [x, y] of rects) context.drawImage(stamp, snapped(x), snapped(y), ...size);
}

export const around = ([x, y], side) => [x - side / 2, y - side / 2, side, side];

export const centreOf = ({ y, x }, [row, column]) => [x.at(column + 0.5), y.at(row + 0.5)];

/** Lines of [x0, y0, x1, y1]. */
export function lines(context, segments, colour, width, casing = "#0b1a2cb0") {
  // A line of an odd width is sharp only along the middle of a pixel.
  const shift = (Math.round(width * devicePixelRatio) % 2) / (2 * devicePixelRatio);
  context.beginPath();
  for (const [x0, y0, x1, y1] of segments) {
    context.moveTo(x0 + shift, y0 + shift);
    context.lineTo(x1 + shift, y1 + shift);
  }
  strokeBands(context, [
    [casing, width + 1.5],
    [colour, width],
  ]);
}

function patternOf(context, side, paint) {
  const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
  paint(canvas.getContext("2d"));
  return context.createPattern(canvas, "repeat");
}

export function hatch(context, rects, colours) {
  context.fillStyle = patternOf(context, 8, (tile) => {
    Object.assign(tile, { fillStyle: colours.card, globalAlpha: 0.72 }).fillRect(0, 0, 8, 8);
    Object.assign(tile, { fillStyle: colours.muted, globalAlpha: 0.6 });
    for (let at = 0; at < 8; at++) tile.fillRect(at, 7 - at, 1, 1);
  });
  context.beginPath();
  for (const rect of rects) context.rect(...rect);
  context.fill();
}

/** What shows through a transparent picture. */
export function chequers(context, rect) {
  context.fillStyle = patternOf(context, 16, (tile) => {
    Object.assign(tile, { fillStyle: "#f5f5f5" }).fillRect(0, 0, 16, 16);
    Object.assign(tile, { fillStyle: "#cdcdcd" }).fillRect(0, 0, 8, 8);
    tile.fillRect(8, 8, 8, 8);
  });
  context.fillRect(...rect);
}

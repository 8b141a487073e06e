// Mouse, finger and keyboard on a panel. Pixels and steps are [y, x].

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const ZOOMS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };
const TAP = 5;

const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const between = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

export const GESTURES = [
  ["Point or tap", "See what became of a cell"],
  ["Click", "Hold that cell, until a second click or Esc"],
  ["Drag", "Move around"],
  ["Wheel, pinch, double click", "Zoom, down to the numbers"],
  ["Tab, then arrows", "Move from cell to cell; with Shift, by ten"],
  ["+  −  0", "Zoom in, out, and to the whole"],
];

/** `point` gets a pixel and whether it was pressed, `step` a move in cells, `zoom` a factor. */
export function listen(canvas, camera, pixelOf, { point, step, zoom }) {
  const pointers = new Map();
  let travelled = 0;

  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    if (!pointers.size) travelled = 0;
    pointers.set(event.pointerId, pixelOf(event));
  };
  canvas.onpointermove = (event) => {
    const [before, now] = [pointers.get(event.pointerId), pixelOf(event)];
    if (!before) return point(now, false);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, now);
    travelled += apart(before, now);
    camera.pan([0, 1].map((axis) => (now[axis] - before[axis]) / pointers.size));
    if (other) camera.zoom(apart(now, other) / (apart(before, other) || 1), between(now, other));
  };
  canvas.onpointerup = (event) => {
    if (pointers.delete(event.pointerId) && travelled < TAP) point(pixelOf(event), true);
  };
  canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.ondblclick = (event) => camera.zoom(event.shiftKey ? 1 / 3 : 3, pixelOf(event));
  canvas.onwheel = (event) => {
    event.preventDefault();
    // A pinch on a touchpad arrives as small turns of the wheel with Ctrl pointers.
    const turn = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    camera.zoom(Math.exp(-turn / 350), pixelOf(event));
  };
  canvas.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) step(ARROWS[event.key].map((by) => by * (event.shiftKey ? 10 : 1)));
    else if (event.key in ZOOMS) zoom(ZOOMS[event.key]);
    else if (event.key === "0") camera.frame();
    else return;
    event.preventDefault();
  };
}

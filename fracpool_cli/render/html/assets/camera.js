// Which part of the input is in view, and the gestures that move it. A page's panels share one
// camera, so they move as one.

import { clamp, lengthOf, numbersIn } from "./arrays.js";

const LARGEST_CELL = 130;
const THINNEST = 64;
const MARGIN = 10;

/**
 * One axis of a panel: `scale` pixels for each element, from element `origin` on. `bounds` is the
 * span of all elements, and the picture begins at `first`.
 */
export class Ruler {
  constructor(origin, scale, pixels, bounds, first = bounds[0]) {
    Object.assign(this, { origin, scale, pixels, bounds, first });
    const ends = [Math.floor(origin), Math.ceil(origin + pixels / scale)];
    this.span = ends.map((end) => clamp(end, ...bounds));
  }

  get elements() {
    return numbersIn(this.span);
  }

  /** The pixel at which an element begins. */
  at(element) {
    return (element - this.origin) * this.scale;
  }

  /** As `at`, but on a whole pixel of the screen, so that neighbours meet without a seam. */
  edge(element) {
    return Math.round(this.at(element) * devicePixelRatio) / devicePixelRatio;
  }

  element(pixel) {
    return this.origin + pixel / this.scale;
  }
}

export class Camera {
  /** `box` has the rows and columns of the cells. The view opens on `region`, if there is one. */
  constructor(box, region, onMove) {
    Object.assign(this, { box, onMove, pixels: [1, 1], centre: [0, 0], scale: 1 });
    /** All that can be seen. It is larger than `box` where a photo reaches past the cells. */
    this.extent = box;
    /** A cell's height and width as shares of its longer side, which a photo can make unequal. */
    this.cellShape = [1, 1];
    this.framed = region ?? box;
  }

  get fitScale() {
    return this.#scaleFor(this.extent);
  }

  get showsAll() {
    return this.scale <= this.fitScale;
  }

  /** The pixels for each element along an axis. A thin strip is drawn thicker than it is. */
  scaleOf(axis) {
    return Math.max(this.scale * this.cellShape[axis], THINNEST / lengthOf(this.box[axis]));
  }

  ruler(axis) {
    const [scale, pixels] = [this.scaleOf(axis), this.pixels[axis]];
    const origin = this.centre[axis] - pixels / scale / 2;
    return new Ruler(origin, scale, pixels, this.box[axis], this.extent[axis][0]);
  }

  resize(pixels) {
    this.pixels = pixels;
    if (this.framed) this.frame(this.framed);
    else this.#move(this.centre, this.scale);
  }

  /** Show a region, also after a resize, until the reader moves on. */
  frame(region = this.extent) {
    const centre = region.map(([start, stop]) => (start + stop) / 2);
    this.#move(centre, this.#scaleFor(region));
    this.framed = region;
  }

  pan(pixels) {
    const centre = this.centre.map((at, axis) => at - pixels[axis] / this.scaleOf(axis));
    this.#move(centre, this.scale);
  }

  /** Zoom so that what lies under the pixel `about` stays there. */
  zoom(factor, about = this.pixels.map((length) => length / 2)) {
    const fixed = about.map((pixel, axis) => this.ruler(axis).element(pixel));
    this.scale = clamp(this.scale * factor, this.fitScale, LARGEST_CELL);
    const offset = (axis) => (about[axis] - this.pixels[axis] / 2) / this.scaleOf(axis);
    this.#move([fixed[0] - offset(0), fixed[1] - offset(1)], this.scale);
  }

  /** Bring a region into view, with cells of at least `scale` pixels if it then still fits. */
  reveal(region, scale = 0) {
    const wanted = Math.min(scale, this.#scaleFor(region) / 2);
    const hidden = region.some(([start, stop], axis) => {
      const ruler = this.ruler(axis);
      return ruler.at(start) < 0 || ruler.at(stop) > ruler.pixels;
    });
    const centre = region.map(([start, stop]) => (start + stop) / 2);
    if (hidden || wanted > this.scale) this.#move(centre, Math.max(wanted, this.scale));
  }

  #scaleFor(region) {
    const fits = region.map(
      (span, axis) => (this.pixels[axis] - 2 * MARGIN) / lengthOf(span) / this.cellShape[axis],
    );
    return clamp(Math.min(...fits), 1e-9, LARGEST_CELL);
  }

  #move(centre, scale) {
    this.framed = null;
    this.scale = clamp(scale, this.fitScale, LARGEST_CELL);
    this.centre = this.extent.map(([start, stop], axis) => {
      const reach = (this.pixels[axis] / 2 - MARGIN) / this.scaleOf(axis);
      if (2 * reach >= stop - start) return (start + stop) / 2;
      return clamp(centre[axis], start + reach, stop - reach);
    });
    this.onMove();
  }
}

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
  ["Tab, then arrows", "Step from cell to cell, or through a list; with Shift, ten cells"],
  ["+  −  0", "Zoom in, out, and to the whole"],
];

/**
 * Follow mouse, finger and keyboard on a canvas. `point` gets a [y, x] pixel and whether it was
 * pressed, `step` a move in cells, and `zoom` a factor.
 */
export function handleGestures(canvas, camera, pixelOf, { point, step, zoom }) {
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
    // A pinch on a touchpad arrives as small turns of the wheel with Ctrl held.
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

// Which part of the input is in view. All panels of a page share one camera, so they move as one.

import { clamp, lengthOf, numbersIn } from "./spans.js";

const LARGEST_CELL = 130;
const THINNEST = 64;
const MARGIN = 10;

/** One axis of a panel: `scale` pixels for each element, from element `origin` on. */
export class Ruler {
  constructor(origin, scale, pixels, bounds) {
    Object.assign(this, { origin, scale, pixels, bounds });
    const ends = [Math.floor(origin), Math.ceil(origin + pixels / scale)];
    this.span = ends.map((end) => clamp(end, ...bounds));
  }

  get elements() {
    return numbersIn(this.span);
  }

  at(element) {
    return (element - this.origin) * this.scale;
  }

  /** On a whole pixel of the screen, so that neighbours meet without a seam. */
  edge(element) {
    return Math.round(this.at(element) * devicePixelRatio) / devicePixelRatio;
  }

  element(pixel) {
    return this.origin + pixel / this.scale;
  }
}

export class Camera {
  /** `box` has the rows and columns that can be seen. It starts on `region`. */
  constructor(box, region, onMove) {
    Object.assign(this, { box, onMove, pixels: [1, 1], centre: [0, 0], scale: 1 });
    /** A cell's height and width as shares of its longer side, which a photo can make unequal. */
    this.cellShape = [1, 1];
    this.framed = region ?? box;
  }

  get fitScale() {
    return this.#scaleFor(this.box);
  }

  get showsAll() {
    return this.scale <= this.fitScale;
  }

  /** A thin strip is drawn thicker than it is. */
  scaleOf(axis) {
    return Math.max(this.scale * this.cellShape[axis], THINNEST / lengthOf(this.box[axis]));
  }

  ruler(axis) {
    const [scale, pixels] = [this.scaleOf(axis), this.pixels[axis]];
    return new Ruler(this.centre[axis] - pixels / scale / 2, scale, pixels, this.box[axis]);
  }

  resize(pixels) {
    this.pixels = pixels;
    if (this.framed) this.frame(this.framed);
    else this.#move(this.centre, this.scale);
  }

  /** Show a region, also after a resize, until the reader moves on. */
  frame(region = this.box) {
    const centre = region.map(([start, stop]) => (start + stop) / 2);
    this.#move(centre, this.#scaleFor(region));
    this.framed = region;
  }

  pan(pixels) {
    const centre = this.centre.map((at, axis) => at - pixels[axis] / this.scaleOf(axis));
    this.#move(centre, this.scale);
  }

  /** What lies under the pixel `about` stays there. */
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
    this.centre = this.box.map(([start, stop], axis) => {
      const reach = (this.pixels[axis] / 2 - MARGIN) / this.scaleOf(axis);
      if (2 * reach >= stop - start) return (start + stop) / 2;
      return clamp(centre[axis], start + reach, stop - reach);
    });
    this.onMove();
  }
}

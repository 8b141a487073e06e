// One result of pooling. Its windows and winners arrive as data, and are only looked up here.

import {
  clamp,
  holds,
  lengthOf,
  numbersIn,
  placeAt,
  product,
  sum,
  Tensor,
  TYPED_ARRAYS,
} from "./arrays.js";
import { Ruler } from "./camera.js";

/** How many of the rising `numbers` are below `limit`. */
function countBelow(numbers, limit) {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The windows along one axis, through all layers. Each layer lists them from its `first` on. */
class AxisWindows {
  constructor(layers) {
    this.layers = layers;
  }

  /** The span of the input that an output draws on. */
  window(output) {
    return this.layers.reduceRight(
      ([start, stop], { first, starts, ends }) => [starts[start - first], ends[stop - 1 - first]],
      [output, output + 1],
    );
  }

  /** As `window`, but under weights its ends lie within elements. */
  extent(output) {
    const [{ first, exactStarts, exactEnds }] = this.layers;
    if (!exactStarts || this.layers.length > 1) return this.window(output);
    return [exactStarts[output - first], exactEnds[output - first]];
  }

  /** The span of outputs that any of these elements reach. It is empty if they lie in a gap. */
  readers(elements) {
    return this.layers.reduce(([start, stop], { first, starts, ends }) => {
      const from = first + countBelow(ends, start + 1);
      return [from, start < stop ? first + countBelow(starts, stop) : from];
    }, elements);
  }

  isRead(element) {
    return lengthOf(this.readers([element, element + 1])) > 0;
  }
}

export class Result {
  constructor(data, source) {
    Object.assign(this, data, { source });
    this.grids = data.grids.map((axes) => axes.map((layers) => new AxisWindows(layers)));
    if (this.winners && !this.raster) this.raster = { values: new WinningValues(this) };
  }

  /** Each axis's windows, for the sample and channel shown. */
  get axes() {
    return this.axesOf(this.source.series);
  }

  axesOf(series) {
    return this.grids[this.grids.length > 1 ? this.source.numberOf(series) : 0];
  }

  /** How many input elements there are for each output, along an axis. */
  step(axis) {
    return this.source.size.at(axis) / this.size.at(axis);
  }

  window(output) {
    return this.axes.map((axis, at) => axis.window(output[at]));
  }

  extent(output) {
    return this.axes.map((axis, at) => axis.extent(output[at]));
  }

  get layerCount() {
    return this.axes[0].layers.length;
  }

  get isInteger() {
    return !this.raster.values.dtype.startsWith("float");
  }

  /** False if every plane's windows cover all of the input. */
  get mayHaveGaps() {
    return this.coverage !== "100%" || this.grids.length > 1;
  }

  /** The lengths of a whole window under weights. Only an axis's last can be shorter. */
  get exactSteps() {
    return this.extent(this.box.map(([start]) => start)).map(lengthOf);
  }

  /** How much of an element lies in an output's window. */
  share(output, place) {
    const inside = ([start, stop], axis) =>
      lengthOf([Math.max(start, place[axis]), Math.min(stop, place[axis] + 1)]);
    return product(this.extent(output).map(inside));
  }

  /** The box of outputs that saw an element. */
  readers(place) {
    return this.axes.map((axis, at) => axis.readers([place[at], place[at] + 1]));
  }

  reads(output, place) {
    return holds(this.readers(place), output);
  }

  /** The place of an output's winner, or null if it has none. */
  winner(output) {
    const code = Number(this.winners?.at(this.source.index(output)) ?? 0);
    if (!code) return null;
    const box = this.window(output).map(([start], axis) => [start, start + this.widths[axis]]);
    return placeAt(box, code - 1);
  }

  /**
   * The ruler that shows the outputs of what `input` shows. Outputs are evenly spaced and their
   * windows are not, so it is shifted by how far those in view have drifted.
   */
  ruler(input, axis) {
    const [step, bounds, windows] = [this.step(axis), this.box.at(axis), this.axes.at(axis)];
    const [from, to] = [input.element(0), input.element(input.pixels)];
    const drifts = numbersIn([0, 25]).map((sample) => {
      const element = Math.floor(from + ((to - from) * sample) / 24);
      const output = clamp(windows.readers([element, element + 1])[0], bounds[0], bounds[1] - 1);
      const [start, stop] = windows.window(output);
      return (start + stop) / 2 / step - (output + 0.5);
    });
    const hidden = clamp(1 - (to - from) / this.source.size.at(axis), 0, 0.5);
    const drift = (2 * hidden * sum(drifts)) / drifts.length;
    return new Ruler(from / step - drift, input.scale * step, input.pixels, bounds);
  }
}

/** An output that was left out of the page because it is just the input at the winners. */
class WinningValues extends Tensor {
  constructor(result) {
    const { dtype } = result.source.raster.values;
    super(null, dtype, result.winners.box);
    Object.assign(this, { result, planes: new Map() });
  }

  part(prefix) {
    const key = prefix.join();
    if (!this.planes.has(key)) this.planes.set(key, this.#lookUp(prefix));
    return this.planes.get(key);
  }

  #lookUp(prefix) {
    const { source, winners, widths, box } = this.result;
    const series = prefix.slice(0, source.series.length);
    const strides = source.size.map((_, axis) => product(source.size.slice(axis + 1)));
    const offsetOf = (place) => place.reduce((sum, at, axis) => sum + at * strides[axis], 0);
    const starts = this.result
      .axesOf(series)
      .map((axis, at) => numbersIn(box[at]).map((output) => axis.window(output)[0]));
    const slab = offsetOf(prefix.slice(series.length).map((at, axis) => starts[axis][at]));
    const inWindow = widths.map((width) => [0, width]);
    const offsets = [];
    const [input, codes] = [source.raster.values.part(series), winners.part(prefix)];
    const values = new TYPED_ARRAYS[this.dtype](codes.length);
    const lefts = starts.at(-1);
    starts.at(-2).forEach((top, row) => {
      const corner = slab + top * strides.at(-2);
      for (let column = 0, at = row * lefts.length; column < lefts.length; column++, at++) {
        const offset = (offsets[codes[at]] ??= offsetOf(placeAt(inWindow, codes[at] - 1)));
        values[at] = input[corner + lefts[column] + offset];
      }
    });
    return values;
  }
}

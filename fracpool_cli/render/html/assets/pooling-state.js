// What a pooling page shows at the moment: which result, which slices, and the cell pointed at.

import {
  boxOf,
  holds,
  middleOf,
  nearest,
  ordinal,
  placeAt,
  placesIn,
  samePlace,
  sizeOf,
} from "./arrays.js";
import { Result } from "./result.js";
import { Source } from "./source.js";
import { Rule } from "./window.js";

const MOST_TRIED = 100;

export class PoolingState {
  constructor(data) {
    this.source = new Source(data.source);
    /** Null on the page of a grid alone. */
    this.rule = data.rule ? new Rule(data.rule, this.source) : null;
    Object.assign(this, { variant: 0, playing: false });
    this.variants = data.variants.map(({ facts, stages }) => ({
      facts,
      stages: stages.map((stage) => new Result(stage, this.source)),
    }));
    this.layer = this.variants[0].stages.length - 1;
    this.shown = { grid: true, winners: true, gaps: true };
    this.input = nearest(this.source.placeBox, this.#middleOfView());
    this.pointAtInput(this.input);
    this.visit(data.firstOutput ?? this.#largestNearby());
    this.repaint();
  }

  get result() {
    return this.variants[this.variant].stages[this.layer];
  }

  /** Whether to tint shared elements. On a diverging scale, blue would read as negative. */
  get tintsShared() {
    const isDiverging = this.rule && this.source.colourScale().ramp === "diverging";
    return this.result.sharesEdges && !isDiverging;
  }

  /** The first scheme's grid, while another is shown to compare with it. Otherwise null. */
  get firstResult() {
    if (this.rule || this.variant === 0) return null;
    const first = this.variants[0].stages[this.layer];
    return samePlace(first.size, this.result.size) ? first : null;
  }

  /** Whether the first scheme places a window otherwise, along one axis. */
  differsAlong(axis, output) {
    const { firstResult, result } = this;
    if (!firstResult || !holds([firstResult.box.at(axis)], [output])) return false;
    return !samePlace(
      firstResult.axes.at(axis).extent(output),
      result.axes.at(axis).extent(output),
    );
  }

  differsFromFirst(output) {
    return output.some((at, axis) => this.differsAlong(axis, at));
  }

  /** The outputs to light: the one pointed at, or all that saw the input pointed at. */
  get outputs() {
    return this.side === "output" ? boxOf(this.output) : this.result.readers(this.input);
  }

  /** The rows and columns of the input that the cell pointed at is about. */
  get focus() {
    return (this.side === "output" ? this.result.window(this.output) : boxOf(this.input)).slice(-2);
  }

  /** Point at an input. The output follows to one that saw it, and if possible one that it won. */
  pointAtInput(place) {
    this.side = "input";
    this.input = nearest(this.source.placeBox, place);
    const readers = this.result.readers(this.input);
    const near = nearest(readers, this.output ?? this.input.map(() => 0));
    const wins = (output) => samePlace(this.input, this.result.winner(output) ?? []);
    const onSlice = [...boxOf(near.slice(0, -2)), ...readers.slice(-2)];
    const won = placesIn(onSlice, MOST_TRIED).find(wins);
    this.output = nearest(this.result.box, won ?? near);
  }

  /** Point at an output. The input's slice follows, if the one shown is not in its window. */
  pointAtOutput(place) {
    this.side = "output";
    this.output = nearest(this.result.box, place);
    const inWindow = nearest(this.result.window(this.output), this.input);
    this.input = nearest(this.source.placeBox, inWindow);
  }

  /** Step `by` windows in reading order. */
  advance(by) {
    const { box } = this.result;
    const count = sizeOf(box);
    this.visit(placeAt(box, (ordinal(box, this.output) + by + count) % count));
  }

  /** Point at an output, and turn to the slice of its winner. */
  visit(output) {
    this.input = this.result.winner(nearest(this.result.box, output)) ?? this.input;
    this.pointAtOutput(output);
  }

  /** Point at a place on the "input" or "output" side. With no arguments, at the same one anew. */
  pointAt(side = this.side, place = this[side]) {
    if (side === "output") this.pointAtOutput(place);
    else this.pointAtInput(place);
  }

  /** Show another layer, whose outputs are others, and stay on the same part of the input. */
  chooseLayer(layer) {
    const { side } = this;
    this.layer = layer;
    this.pointAtInput(this.input);
    if (side === "output") this.pointAtOutput(this.output);
  }

  /** Bring `planes` up to date with the present choices. Returns whether any changed. */
  repaint() {
    const { source, result } = this;
    const [inputDepth, outputDepth] = [this.input.slice(0, -2), this.output.slice(0, -2)];
    const inputKey = [source.series, source.inColour, inputDepth].join(";");
    const key = [inputKey, outputDepth, this.variant, this.layer].join(";");
    if (key === this.key) return false;
    const plane = (raster, depth, gain = 1) =>
      raster && source.plane(raster, depth, { extreme: this.rule.direction, gain });
    this.planes = {
      input: inputKey === this.inputKey ? this.planes.input : plane(source.raster, inputDepth),
      output: plane(result.raster, outputDepth, result.gain),
      theirs: plane(result.theirs, outputDepth, result.gain),
    };
    Object.assign(this, { key, inputKey });
    return true;
  }

  /** Of the outputs next to the present one, that with the largest window. */
  #largestNearby() {
    const near = placesIn(this.output.map((at) => [at - 1, at + 2]));
    const outputs = [this.output, ...near.map((place) => nearest(this.result.box, place))];
    const size = (output) => sizeOf(this.result.window(output));
    return outputs.reduce((best, output) => (size(output) > size(best) ? output : best));
  }

  #middleOfView() {
    const { placeBox, zoom } = this.source;
    return [...placeBox.slice(0, -2), ...(zoom ?? placeBox.slice(-2))].map(middleOf);
  }
}

// The input: its values, colours and place in the world, and which sample and channel is shown.

import { boxOf, clamp, lengthOf, numbersIn, ordinal, placesIn, product } from "./arrays.js";
import { ColourScale, pixelColours } from "./colours.js";
import { chooser, h, legendKey, slider, toggle } from "./dom.js";
import { chequers, shade } from "./marks.js";
import { linkOptions } from "./page.js";
import { Plane } from "./plane.js";
import { boxText, capitalised } from "./text.js";

const MOST_LISTED = 12;

/**
 * A raster is { values, missing }: tensors of [...samples, channel, ...depths, y, x]. A channel is
 * an index into these, and its `number` is the one that it has in the file.
 */
export class Source {
  constructor(data) {
    Object.assign(this, data);
    /** The index of each sample axis, then the channel. */
    this.series = [...data.opensOn];
    this.seriesBox = data.box.slice(0, this.series.length);
    this.placeBox = data.box.slice(this.series.length);
    this.inColour = data.colours > 1 && data.opensInColour;
    this.oneScale = Boolean(data.sharedScale);
    if (data.channels && linkOptions.has("channel")) this.#openOn(linkOptions.get("channel"));
  }

  get channel() {
    return this.series.at(-1);
  }

  /** The channels that are drawn together when one is chosen: a picture's colours, or it alone. */
  painted(channel = this.channel) {
    return this.inColour && channel < this.colours ? numbersIn([0, this.colours]) : [channel];
  }

  colourScale(channel = this.channel) {
    let data = this.#channelData(channel).scale;
    if (this.painted(channel).length > 1) data = this.pictureScale;
    else if (this.oneScale) data = this.sharedScale;
    else if (this.frameScales) {
      const { axis, scales } = this.frameScales;
      data = scales[this.series[axis] - this.seriesBox[axis][0]];
    }
    return new ColourScale(data, this.ramps, this.palette);
  }

  paletteColour(entry) {
    return this.palette.part([Math.min(entry, this.palette.shape[0] - 1)]).slice(0, 3);
  }

  /** A sample's and channel's ordinal among those that the page holds. */
  numberOf(series) {
    return ordinal(this.seriesBox, series);
  }

  /** A channel in words: "espresso (967)", "967" or "green". */
  labelOf(channel) {
    return this.#channelData(channel).label;
  }

  /** A place's full index into a raster, in the sample that is shown. */
  index(place, channel = this.channel) {
    return [...this.series.slice(0, -1), channel, ...place];
  }

  /** A place in words: "row 3, column 4". */
  where(place) {
    return boxText(boxOf(place), this.placeNouns);
  }

  valueAt(place, channel = this.channel) {
    return this.raster.values.number(this.index(place, channel));
  }

  isMissing(raster, place, channel = this.channel) {
    return Boolean(raster.missing?.at(this.index(place, channel)));
  }

  /** A pixel's alpha, from 0 for transparent to 1. */
  opacityAt(place) {
    if (this.colours % 2) return 1;
    return Number(this.valueAt(place, this.colours - 1)) / this.pictureScale.opaque;
  }

  text(raster, place) {
    const text = raster.values.text(this.index(place));
    return this.isMissing(raster, place) ? `missing (${text})` : text;
  }

  /** One slice of a raster, ready to draw. `gain` widens the colour scale, for sums. */
  plane({ values, missing }, depth, { channel = this.channel, extreme = 1, gain = 1 } = {}) {
    const [painted, scale] = [this.painted(channel), this.colourScale(channel).times(gain)];
    const parts = (tensor) => painted.map((at) => tensor.part(this.index(depth, at)));
    const [planes, flags] = [parts(values), missing && parts(missing)];
    const own = painted.indexOf(channel);
    const colour = pixelColours(planes, flags, scale, this.special);
    const box = values.box.slice(-2);
    return new Plane(box, planes[own], flags?.[own], colour, scale.stretched ? extreme : 0);
  }

  drawPlane(view, plane) {
    const seeThrough = this.painted().length % 2 === 0 || this.palette?.shape[1] === 4;
    if (seeThrough) shade(view, [view.box], chequers(view));
    plane.draw(view);
  }

  /** [name, text] pairs about an element of a raster. An output's has its window's `centre`. */
  facts(raster, place, centre) {
    const names = this.colours > 1 ? numbersIn([0, this.colours]) : [];
    const parts = names.map(
      (at) => `${this.labelOf(at)} ${raster.values.text(this.index(place, at))}`,
    );
    return [
      parts.length > 0 && ["Pixel", parts.join(", ")],
      this.world && [centre ? "Window's centre" : "World", worldText(this.world, centre ?? place)],
    ];
  }

  /** Show another sample and channel, as if their controls had been used. */
  choose(series) {
    this.series = series;
    this.seriesControls.forEach((control, axis) => control.show(series[axis]));
  }

  /** The controls for the sample, the channel and the colours. */
  controls(onChange) {
    const choose = (axis) => (value) => {
      this.series[axis] = value;
      onChange();
    };
    const samples = this.sampleNouns.map((noun, axis) => {
      const text = (at) => this.sampleLabels[axis][at] || String(at);
      return slider(capitalised(noun), this.seriesBox[axis], this.series[axis], choose(axis), text);
    });
    this.seriesControls = [...samples, this.#channelControl(choose(samples.length))];
    return [
      ...this.seriesControls,
      this.colours > 1 && toggle("Colour", this, "inColour", onChange),
      this.sharedScale && toggle("One scale", this, "oneScale", onChange),
    ];
  }

  /** The legend of the colour scale, and of the special values that `planes` show. */
  legend(planes, outputGain = 1) {
    const present = new Set(planes.flatMap((plane) => [...plane.survey.specials]));
    const key = (colour, name) => legendKey("filled", name, { background: `rgb(${colour})` });
    const scale = this.colourScale();
    return [
      [...present].map((name) => key(this.special[name], name)),
      this.classes.map((at) => key(this.paletteColour(at), `class ${at}`)),
      outputGain === 1 ? scale.bar() : [scale.bar("Input"), scale.times(outputGain).bar("Output")],
      this.painted().length > 1 &&
        h("span.key", {}, `numbers are the ${this.labelOf(this.channel)} channel's`),
    ];
  }

  /** The page's notes, beside the whole input if the page holds only the region framed on it. */
  notice(given) {
    const notes = [...given];
    if (this.lackedChannel) notes.push(`Channel ${this.lackedChannel} is not on this page.`);
    if (!notes.length) return null;
    const [rows, columns] = this.placeBox.slice(-2);
    const [height, width] = this.size.slice(-2);
    const percent = (part, whole) => `${(100 * part) / whole}%`;
    const style = {
      top: percent(rows[0], height),
      left: percent(columns[0], width),
      height: percent(lengthOf(rows), height),
      width: percent(lengthOf(columns), width),
    };
    const alt = "The whole input, with a frame around the region that this page holds";
    const overview = this.overview && [h("img", { src: this.overview, alt }), h("i", { style })];
    const text = notes.map((note) => h("p", {}, note));
    return h("aside.notice", {}, overview && h("div.overview", {}, overview), h("div", {}, text));
  }

  #channelData(channel) {
    return this.channels[channel - this.seriesBox.at(-1)[0]];
  }

  #channelNumbered(text) {
    const at = this.channels.findIndex(({ number }) => String(number) === text);
    return at < 0 ? null : this.seriesBox.at(-1)[0] + at;
  }

  #openOn(number) {
    const channel = this.#channelNumbered(number);
    if (channel === null) this.lackedChannel = number;
    else this.series[this.series.length - 1] = channel;
  }

  /** A list, or for many channels that have no names a slider. */
  #channelControl(choose) {
    const span = this.seriesBox.at(-1);
    const name = this.sampleNouns.includes("channel") ? "Band" : "Channel";
    const named = this.channels.some(({ number, label }) => label !== String(number));
    if (lengthOf(span) === 1 || (lengthOf(span) > MOST_LISTED && !named)) {
      return slider(name, span, this.channel, choose, (at) => this.labelOf(at));
    }
    const options = this.channels.map(({ number, label }) => [number, label]);
    const control = chooser(name, options, (number) => choose(this.#channelNumbered(number)));
    const showNumber = control.show;
    control.show = (channel) => showNumber(this.#channelData(channel).number);
    control.show(this.channel);
    return control;
  }
}

/** World coordinates such as "x 500012.5 m, y 4100020 m", interpolated between sampled `nodes`. */
function worldText({ names, units, ends, nodes, exact, decimals, wraps }, place) {
  const steps = place.map((at, axis) => {
    const [[first, last], count] = [ends[axis], nodes.shape[axis + 1]];
    const position = ((at - first) / (last - first)) * (count - 1);
    const node = clamp(Math.floor(position), 0, count - 2);
    return { node, share: position - node };
  });
  const corners = placesIn(steps.map(({ node }) => [node, node + 2]));
  const weight = (corner) =>
    product(steps.map(({ node, share }, axis) => (corner[axis] > node ? share : 1 - share)));
  const parts = names.map((name, which) => {
    const value = corners.reduce((sum, at) => sum + weight(at) * nodes.at([which, ...at]), 0);
    const rounded = Number((wraps[which] ? value % 360 : value).toFixed(decimals[which]));
    return `${name} ${exact ? "" : "≈ "}${rounded} ${units[which]}`.trim();
  });
  return parts.join(", ");
}

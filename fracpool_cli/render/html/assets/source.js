// The input, and which of its samples and channels is shown.

import { chooser, h, slider, toggle } from "./dom.js";
import { chequers, rectOf } from "./marks.js";
import { Plane } from "./plane.js";
import { lengthOf, numbersIn, ordinal } from "./spans.js";
import { capitalised, placeText } from "./text.js";
import { colourer, tonesKey } from "./tones.js";
import { worldText } from "./world.js";

const MOST_LISTED = 12;

/** A raster is { values, absent }: tensors of [...samples, channel, ...depths, y, x]. */
export class Source {
  constructor(data) {
    Object.assign(this, data);
    /** The index of each sample axis, then the channel. */
    this.series = [...data.opensOn];
    this.seriesBox = data.box.slice(0, this.series.length);
    this.placeBox = data.box.slice(this.series.length);
    this.inColour = data.colours > 1;
  }

  get channel() {
    return this.series.at(-1);
  }

  get painted() {
    const together = this.inColour && this.channel < this.colours;
    return together ? numbersIn([0, this.colours]) : [this.channel];
  }

  get tones() {
    if (this.stains) {
      const { axis, tones } = this.stains;
      return tones[this.series[axis] - this.seriesBox[axis][0]];
    }
    return this.painted.length > 1 ? this.colourTones : this.#channelData(this.channel).tones;
  }

  numberOf(series) {
    return ordinal(this.seriesBox, series);
  }

  nameOf(channel) {
    return this.#channelData(channel).name;
  }

  index(place, channel = this.channel) {
    return [...this.series.slice(0, -1), channel, ...place];
  }

  where(place) {
    return placeText(place, this.placeNouns);
  }

  isMissing(raster, place) {
    return Boolean(raster.absent?.at(this.index(place)));
  }

  isTransparent(place) {
    const hasAlpha = this.colours % 2 === 0;
    return hasAlpha && !this.raster.values.at(this.index(place, this.colours - 1));
  }

  text(raster, place) {
    const text = raster.values.text(this.index(place));
    return this.isMissing(raster, place) ? `missing (${text})` : text;
  }

  /** One slice of a raster, ready to draw. */
  plane({ values, absent }, depth, peaks = 1) {
    const parts = (tensor) => this.painted.map((at) => tensor.part(this.index(depth, at)));
    const [planes, flags] = [parts(values), absent && parts(absent)];
    const own = this.painted.indexOf(this.channel);
    const colour = colourer(planes, flags, this.tones, this.special);
    const box = values.box.slice(-2);
    return new Plane(box, planes[own], flags?.[own], colour, this.tones.stretched ? peaks : 0);
  }

  drawPlane(view, plane) {
    const seeThrough = this.painted.length % 2 === 0 || this.tones.colours?.shape[1] === 4;
    if (seeThrough) chequers(view.context, rectOf(view, [view.y.span, view.x.span]));
    plane.draw(view);
  }

  /** [name, text] pairs about an element of a raster. An output's has its window's `centre`. */
  facts(raster, place, centre) {
    const names = this.colours > 1 ? numbersIn([0, this.colours]) : [];
    const parts = names.map(
      (at) => `${this.nameOf(at)} ${raster.values.text(this.index(place, at))}`,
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

  controls(onChange) {
    const choose = (axis) => (value) => {
      this.series[axis] = Number(value);
      onChange();
    };
    const samples = this.sampleNouns.map((noun, axis) => {
      const text = (at) => this.sampleLabels[axis][at] || String(at);
      return slider(capitalised(noun), this.seriesBox[axis], this.series[axis], choose(axis), text);
    });
    this.seriesControls = [...samples, this.#channelControl(choose(samples.length))];
    const colour = toggle("Colour", this.inColour, (on) => {
      this.inColour = on;
      onChange();
    });
    return [...this.seriesControls, this.colours > 1 && colour];
  }

  /** The colour scale, and the colours of special values if `planes` show any. */
  keys(planes) {
    const present = new Set(planes.flatMap((plane) => [...plane.specials]));
    const { colours } = this.tones;
    const ofClass = (at) => colours.part([Math.min(at, colours.shape[0] - 1)]).slice(0, 3);
    const key = (colour, name) =>
      h("span.key", {}, h("i.swatch.filled", { style: { background: `rgb(${colour})` } }), name);
    return [
      [...present].map((name) => key(this.special[name], name)),
      this.classes.map((at) => key(ofClass(at), `class ${at}`)),
      tonesKey(this.tones),
      this.painted.length > 1 &&
        h("span.key", {}, `numbers are the ${this.nameOf(this.channel)} channel's`),
    ];
  }

  /** The page's notes, beside the whole input if the page holds only the region framed on it. */
  notice(notes) {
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

  #channelControl(choose) {
    const span = this.seriesBox.at(-1);
    const label = this.sampleNouns.includes("channel") ? "Band" : "Channel";
    if (lengthOf(span) === 1 || lengthOf(span) > MOST_LISTED) {
      return slider(label, span, this.channel, choose, (at) => this.nameOf(at));
    }
    const options = numbersIn(span).map((at) => [at, this.nameOf(at)]);
    const control = chooser(label, options, choose);
    control.show(this.channel);
    return control;
  }
}

export function factList(facts) {
  const rows = facts.filter(Boolean);
  const items = rows.map(([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text)));
  return h("dl.facts", {}, items);
}

export const legendKey = (kind, text) => h("span.key", {}, h(`i.swatch.${kind}`), text);

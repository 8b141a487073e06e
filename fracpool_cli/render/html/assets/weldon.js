// The page of a Weldon pooling: the ranked instances, linked to the image or tile map.

import { boxOf, middleOf, nearest, placeOfIndex, samePlace, unpacked } from "./arrays.js";
import { GESTURES } from "./camera.js";
import { ChannelList } from "./channels.js";
import { differenceButtons, factList, fill, h, slider, toggle } from "./dom.js";
import { inset, outline, rectOf, shade } from "./marks.js";
import { start, viewerLayout } from "./page.js";
import { Stage } from "./panel.js";
import { Ranks } from "./ranks.js";
import { ImageSheet, TileSheet } from "./sheets.js";
import { Source } from "./source.js";
import { capitalised, grouped } from "./text.js";

/** A rank that is clicked is zoomed to cells of this many pixels. */
const CHOSEN_CELL = 34;
/** The heat map's opacity on a photo, in percent. */
const OPACITY = 60;
const WORDS = [
  ["Bag", "All instances of one slide or image"],
  ["Instance", "One tile or pixel, numbered from 0 as the file lists them"],
  ["k", "How many of the highest, and of the lowest, are kept"],
  ["Descriptor", "The kept values in order: the highest, then the lowest"],
  ["Score", "One number, from the mean of each side"],
];

class WeldonPage {
  /** `photo` is the decoded image of `data.photo`, if there is one. */
  constructor(data, photo) {
    const source = new Source(data.source);
    const sheet = data.maps ? new TileSheet(source, data.maps) : new ImageSheet(source);
    Object.assign(this, { data, source, sheet, cell: sheet.box.map(middleOf), instance: -1 });
    Object.assign(this, { photo, opacity: OPACITY, showsMarks: true });
    this.reading = h("section.reading.brief", { ariaLive: "polite" });
    this.legend = h("footer.legend");
    const region = data.maps ? null : source.zoom;
    this.stage = new Stage(sheet.box, region, () => boxOf(this.cell));
    if (photo) this.#fitCameraToPhoto();
    if (sheet.label) this.stage.leaveRoomFor(sheet.label(0, sheet.box[0][1]));
    this.panel = this.stage.add(sheet.name, {
      draw: (view) => this.#draw(view),
      point: (cell) => this.#point(cell),
      isChosen: (cell) => samePlace(cell, this.cell),
      plane: () => this.plane,
      step: (by) => this.#step(by),
      marked: () => boxOf(this.cell),
      label: (axis, cell) => sheet.label?.(axis, cell),
      coordinates: (axis) => sheet.coordinates?.(axis),
    });
    this.ranks = new Ranks(data.ranks, source, {
      stage: this.stage,
      where: (instance) => sheet.where(instance),
      cellOf: (instance) => sheet.cellOf(instance),
      choose: (instance, pressed) => this.#choose(instance, pressed),
      onStep: () => this.#update(),
    });
    if (data.listsChannels) {
      this.channelList = new ChannelList(source, sheet, this.ranks, (channel) => {
        source.choose(source.series.with(-1, channel));
        this.#showSeries();
      });
    }
    if (data.differences) {
      this.differences = new Differences(data.differences, source, this.#showDifference.bind(this));
    }
  }

  elements() {
    const { data, source, ranks } = this;
    const kept = ranks.sides.map(({ k, name }) => `${grouped(k)} ${name}`).join(" and ");
    const summary = `Weldon pooling, the ${kept} of ${data.instances}`;
    const chip = data.rankedBy && h("span.chip", {}, `ranked by ${data.rankedBy}`);
    const subtitle = h("p.subtitle", {}, h("span", {}, summary), chip);
    const [whole, parts] = data.maps?.[0].coords ? ["slide", "tiles"] : ["bag", "instances"];
    const makes =
      ranks.alpha === null ? "their values are its descriptor" : "their means make its score";
    const redraw = () => this.stage.redraw();
    const fade = (opacity) => {
      this.opacity = opacity;
      redraw();
    };
    const choices = [
      source.controls(() => this.#showSeries()),
      this.#sliceSliders(),
      toggle("Marks", this, "showsMarks", redraw),
      this.photo && slider("Heat map", [0, 101], OPACITY, fade, (share) => `${share}%`),
      this.stage.releaseButton,
    ];
    this.#showSeries();
    this.differences?.show(0);
    return viewerLayout(data, source, {
      subtitle,
      gestures: GESTURES,
      words: WORDS,
      introduction: `Only a ${whole}'s most extreme ${parts} are kept, and ${makes}.`,
      invitation: "Point at a rank or a cell, click to hold it, or lower k.",
      moves: this.stage.controls(),
      choices,
      differences: this.differences?.element,
      main: h("main", {}, this.stage.element, ranks.element, this.channelList?.element),
      reading: this.reading,
      legend: this.legend,
    });
  }

  /** Give cells the photo's shape. A map may cover only a part of the photo, which shows whole. */
  #fitCameraToPhoto() {
    const [{ camera }, { cellShape, extents }] = [this.stage, this.data.photo];
    camera.cellShape = cellShape;
    if (this.data.maps) return;
    camera.extent = camera.box.map(([start, stop], axis) => [
      Math.min(start, extents[0][axis][0]),
      Math.max(stop, extents[0][axis][1]),
    ]);
    if (!this.source.zoom) camera.frame();
  }

  #showDifference({ series, instance, side, rank }, pressed) {
    this.stage.hold(Boolean(pressed));
    this.source.choose(series);
    this.ranks.resetK();
    this.#showSeries();
    if (instance >= 0) this.#choose(instance, true);
    // Rows have a height to scroll by only once the page is laid out.
    if (rank) requestAnimationFrame(() => this.ranks.lightRank(side, rank));
  }

  #sliceSliders() {
    const { source, sheet } = this;
    this.sliders = sheet.depth.map((at, axis) =>
      slider(capitalised(source.placeNouns[axis]), source.placeBox[axis], at, (value) => {
        sheet.depth[axis] = value;
        this.#repaint();
        this.#point(this.cell);
      }),
    );
    return this.sliders;
  }

  /** Show the sample and channel that were chosen, at their top rank unless a cell is held. */
  #showSeries() {
    const { camera } = this.stage;
    if (String(camera.box) !== String(this.sheet.box)) {
      camera.box = camera.extent = this.sheet.box;
      camera.frame();
    }
    this.ranks.update();
    this.#repaint();
    this.#point(nearest(camera.box, this.cell));
    const top = this.ranks.all.find(({ instance }) => instance >= 0);
    if (top && !this.stage.held) this.#choose(top.instance, false);
  }

  #repaint() {
    const { sheet, source } = this;
    this.plane = sheet.plane();
    this.sliders.forEach((control, axis) => control.show(sheet.depth[axis]));
    const channel = source.channelCount > 1 && `channel ${source.labelOf(source.channel)}`;
    this.panel.caption.textContent = [channel, sheet.caption].filter(Boolean).join(", ");
    fill(this.legend, this.ranks.legend(), source.legend([this.plane]));
  }

  /** Point at an instance, turning to its slice, and zoom to it if its rank was pressed. */
  #choose(instance, pressed) {
    const depth = String(this.sheet.depth);
    if (!this.sheet.turnTo(instance)) return;
    if (depth !== String(this.sheet.depth)) this.#repaint();
    Object.assign(this, { instance, cell: this.sheet.cellOf(instance) ?? this.cell });
    if (pressed) this.stage.camera.reveal(boxOf(this.cell), CHOSEN_CELL);
    this.#update();
  }

  #point(cell) {
    Object.assign(this, { cell, instance: this.sheet.instanceAt(cell) });
    this.#update();
  }

  #step(by) {
    this.#point(nearest(this.sheet.box, [this.cell[0] + by[0], this.cell[1] + by[1]]));
    this.stage.camera.reveal(boxOf(this.cell));
  }

  #update() {
    this.ranks.light(this.instance);
    this.channelList?.update();
    fill(this.reading, h("div.words", {}, this.#words()));
    this.stage.redraw();
  }

  #words() {
    const { source, instance } = this;
    if (instance < 0) return [h("h2", {}, "No tile here"), h("p", {}, "Point at a coloured cell.")];
    const place = placeOfIndex(instance, source);
    const value = h("strong.value", {}, source.text(source.raster, place));
    return [
      h("h2", {}, h("span.place", {}, `Value at ${this.sheet.where(instance)}`), " = ", value),
      h("p", {}, this.ranks.standing(instance) ?? this.#whyNotKept(place)),
      factList([["Instance", String(instance)], ...source.facts(source.raster, place)]),
    ];
  }

  #whyNotKept(place) {
    const { source, ranks } = this;
    if (source.isMissing(source.raster, place)) return "A missing value is no instance.";
    if (ranks.shown.some(({ unlisted }) => unlisted > 0)) return "Not among the ranks listed.";
    if (source.opacityAt(place) === 0) return "Not kept. It is transparent.";
    const value = source.valueAt(place);
    const { rankedBy } = this.data;
    const tie = !rankedBy && ranks.all.findLast((rank) => rank.value === value);
    if (tie) {
      return `Not kept: it ties with rank ${tie.rank} of the ${tie.side}, which comes first.`;
    }
    return `Not kept: it is not among the extremes${rankedBy ? ` by ${rankedBy}` : ""}.`;
  }

  #draw(view) {
    const { context, colours } = view;
    if (this.photo) {
      this.#drawOnPhoto(view);
    } else {
      // Darker than the middle of a diverging scale, so that no tile and a score of 0 differ.
      shade(view, [view.box], colours.line);
      this.source.drawPlane(view, this.plane);
      this.plane.drawNumbers(view);
    }
    outline(context, inset(rectOf(view, boxOf(this.cell), 14), -2), colours.focus);
    return this.showsMarks && this.ranks.draw(view, this.plane);
  }

  /** Draw the heat map over the photo, which turns grey so that their colours are not confused. */
  #drawOnPhoto(view) {
    const { context } = view;
    context.filter = `grayscale(${Math.min(100, 2 * this.opacity)}%)`;
    const extent = this.data.photo.extents[this.sheet.mapNumber ?? 0];
    context.drawImage(this.photo, ...rectOf(view, extent));
    Object.assign(context, { filter: "none", globalAlpha: this.opacity / 100 });
    this.plane.draw(view);
    context.globalAlpha = 1;
    if (this.opacity >= 90) this.plane.drawNumbers(view);
  }
}

/** The entries of someone's Weldon result that are not ours, one at a time. */
class Differences {
  /** `onTurn` gets a difference as { series, instance, side, rank }, and whether it was asked for. */
  constructor(data, source, onTurn) {
    Object.assign(this, data, { source, onTurn, current: 0, listed: data.ours.shape[0] });
    this.words = h("p", { ariaLive: "polite" });
    const buttons = differenceButtons((by) => this.show(this.current + by, true));
    this.element = h("section.difference", {}, buttons, this.words);
  }

  show(number, pressed) {
    const { source, listed } = this;
    this.current = (number + listed) % listed;
    const at = [this.current];
    const series = source.series.map((_, axis) => this.series.at([axis, ...at]));
    const instance = this.ourMask ? Number(this.ourMask.at(at)) : -1;
    const side = this.isLow?.at(at) ? "lowest" : "highest";
    const rank = this.ranks && Number(this.ranks.at(at));
    this.onTurn({ series, instance, side, rank }, pressed);
    let [ours, theirs] = [this.ours.text(at), this.theirs.text(at)];
    if (this.ourMask) ours += instance < 0 ? " (padding)" : `, instance ${instance}`;
    if (this.theirMask) theirs += `, instance ${this.theirMask.text(at)}`;
    const count = `Difference ${this.current + 1} of ${grouped(this.total)}`;
    const held = listed < this.total ? ` (this page has ${grouped(listed)})` : "";
    fill(
      this.words,
      h("b", {}, `${count}${held}: `),
      `${this.#where(series, side, rank)}. Ours is ${ours}. `,
      h("b.wrong", {}, `Theirs is ${theirs}.`),
    );
  }

  #where(series, side, rank) {
    const { source } = this;
    const parts = source.sampleNouns.map((noun, axis) => `${noun} ${series[axis]}`);
    if (source.channelCount > 1) parts.push(`channel ${source.labelOf(series.at(-1))}`);
    if (!this.ranks) return [...parts, `the score at k = ${this.k}`].join(", ");
    return [...parts, `rank ${grouped(rank)} of the ${side}`].join(", ");
  }
}

await start(async (packed) => {
  const data = await unpacked(packed);
  const photo = data.photo && h("img", { src: data.photo.uri });
  await photo?.decode();
  return new WeldonPage(data, photo).elements();
});

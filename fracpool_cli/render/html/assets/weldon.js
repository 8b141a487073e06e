// The page of a Weldon pooling: the ranked instances, linked to the image or tile map.

import { ChannelList } from "./channels.js";
import { Differences } from "./differences.js";
import { fill, h, slider, toggle } from "./dom.js";
import { GESTURES } from "./gestures.js";
import { inset, outline, rectOf } from "./marks.js";
import { Stage } from "./panel.js";
import { Ranks } from "./ranks.js";
import { ImageSheet, TileSheet } from "./sheets.js";
import { heading, help, start, toolbar, verdict } from "./shell.js";
import { factList, Source } from "./source.js";
import { boxOf, middleOf, nearest, placeOfIndex, samePlace } from "./spans.js";
import { unpacked } from "./tensor.js";
import { capitalised } from "./text.js";

const CHOSEN_CELL = 34;
/** Of the heat map on a photo, in percent. */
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
    if (photo) this.stage.camera.cellShape = data.photo.cellShape;
    if (sheet.label) this.stage.left = 18 + 7 * String(sheet.label(0, sheet.box[0][1])).length;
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
      where: (instance) => sheet.where(instance),
      cellOf: (instance) => sheet.cellOf(instance),
      choose: (instance, pressed) => {
        if (pressed) this.stage.hold(true);
        if (pressed || !this.stage.held) this.#choose(instance, pressed);
      },
      redraw: () => this.#update(),
    });
    if (data.listsChannels) {
      this.channelList = new ChannelList(source, sheet, this.ranks, (channel) => {
        source.choose(source.series.with(-1, channel));
        this.#showSeries();
      });
    }
    if (data.differences) {
      this.differences = new Differences(
        data.differences,
        source,
        (series, instance, side, rank) => {
          source.choose(series);
          this.ranks.resetK();
          this.#showSeries();
          if (instance >= 0) this.#choose(instance, true);
          // Rows have a height to scroll by only once the page is laid out.
          if (rank) requestAnimationFrame(() => this.ranks.showRank(side, rank));
        },
      );
    }
  }

  elements() {
    const { data, source, ranks } = this;
    const kept = ranks.sides
      .map(({ k, name }) => `${k.toLocaleString("en")} ${name}`)
      .join(" and ");
    const summary = `Weldon pooling, the ${kept} of ${data.instances}`;
    const chip = data.rankedBy && h("span.chip", {}, `ranked by ${data.rankedBy}`);
    const subtitle = h("p.subtitle", {}, h("span", {}, summary), chip);
    const [whole, parts] = data.maps?.[0].coords ? ["slide", "tiles"] : ["bag", "instances"];
    const makes =
      ranks.alpha === null ? "their values are its descriptor" : "their means make its score";
    const introduction = `Only a ${whole}'s most extreme ${parts} are kept, and ${makes}. `;
    const invitation = h("b", {}, "Point at a rank or a cell, click to hold it, or lower k.");
    const choices = [
      source.controls(() => this.#showSeries()),
      this.#slices(),
      this.#paintControls(),
      this.stage.releaseButton,
    ];
    this.#showSeries();
    this.differences?.show(0);
    const main = h("main", {}, this.stage.element, ranks.element, this.channelList?.element);
    return [
      heading(data, subtitle, help(GESTURES, WORDS)),
      h("p.introduction", {}, introduction, invitation),
      verdict(data.verdict),
      source.notice(data.notes),
      toolbar(this.stage.controls(), choices),
      this.differences?.element,
      h("div.workspace", {}, main, this.reading),
      this.legend,
    ];
  }

  #paintControls() {
    const set = (name) => (value) => {
      this[name] = value;
      this.stage.redraw();
    };
    return [
      toggle("Marks", true, set("showsMarks")),
      this.photo && slider("Heat map", [0, 101], OPACITY, set("opacity"), (share) => `${share}%`),
    ];
  }

  #slices() {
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

  /** After another sample or channel was chosen. */
  #showSeries() {
    const { camera } = this.stage;
    if (String(camera.box) !== String(this.sheet.box)) {
      camera.box = this.sheet.box;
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
    fill(this.legend, this.ranks.keys(), source.keys([this.plane]));
  }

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
    const tie = !this.data.rankedBy && ranks.all.findLast((rank) => rank.value === value);
    if (tie)
      return `Not kept: it ties with rank ${tie.rank} of the ${tie.side}, which comes first.`;
    return `Not kept: it is not among the extremes${this.data.rankedBy ? ` by ${this.data.rankedBy}` : ""}.`;
  }

  #draw(view) {
    const { context, colours } = view;
    if (this.photo) {
      this.#drawOnPhoto(view);
    } else {
      // Darker than the middle of a diverging scale, so that no tile and a score of 0 differ.
      context.fillStyle = colours.line;
      context.fillRect(...rectOf(view, [view.y.span, view.x.span]));
      this.source.drawPlane(view, this.plane);
      this.plane.drawNumbers(view);
    }
    outline(context, inset(rectOf(view, boxOf(this.cell), 14), -2), colours.focus);
    this.panel.hint.textContent = this.showsMarks ? this.ranks.draw(view, this.plane) : "";
  }

  /** The photo loses its colours as the heat map gains, so that theirs are not mistaken for its. */
  #drawOnPhoto(view) {
    const { context } = view;
    context.filter = `grayscale(${Math.min(100, 2 * this.opacity)}%)`;
    context.drawImage(
      this.photo,
      ...rectOf(view, this.data.photo.extents[this.sheet.mapNumber ?? 0]),
    );
    Object.assign(context, { filter: "none", globalAlpha: this.opacity / 100 });
    this.plane.draw(view);
    context.globalAlpha = 1;
    if (this.opacity >= 90) this.plane.drawNumbers(view);
  }
}

await start(async (packed) => {
  const data = await unpacked(packed);
  const photo = data.photo && h("img", { src: data.photo.uri });
  await photo?.decode();
  return new WeldonPage(data, photo).elements();
});

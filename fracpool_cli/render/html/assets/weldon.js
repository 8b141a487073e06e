// The page of a Weldon pooling: the ranked instances, linked to the image or tile map.

import { fill, h, slider } from "./dom.js";
import { GESTURES } from "./gestures.js";
import { outline, rectOf } from "./marks.js";
import { Stage } from "./panel.js";
import { Ranks } from "./ranks.js";
import { ImageSheet, TileSheet } from "./sheets.js";
import { heading, help, start, toolbar, verdict } from "./shell.js";
import { factList, Source } from "./source.js";
import { boxOf, middleOf, nearest, placeOfIndex } from "./spans.js";
import { unpacked } from "./tensor.js";
import { capitalised } from "./text.js";

const CHOSEN_CELL = 34;
const WORDS = [
  ["Bag", "All instances of one slide or image"],
  ["Instance", "One tile or pixel, numbered from 0 as the file lists them"],
  ["k", "How many of the highest, and of the lowest, are kept"],
  ["Descriptor", "The kept values in order: the highest, then the lowest"],
  ["Score", "One number, from the mean of each side"],
];

class WeldonPage {
  constructor(data) {
    const source = new Source(data.source);
    const sheet = data.maps ? new TileSheet(source, data.maps) : new ImageSheet(source);
    Object.assign(this, { data, source, sheet, cell: sheet.box.map(middleOf), instance: -1 });
    this.reading = h("section.reading.brief", { ariaLive: "polite" });
    this.legend = h("footer.legend");
    const region = data.maps ? null : source.zoom;
    this.stage = new Stage(sheet.box, region, () => boxOf(this.cell));
    if (sheet.label) this.stage.left = 18 + 7 * String(sheet.label(0, sheet.box[0][1])).length;
    this.panel = this.stage.add(sheet.name, {
      draw: (view) => this.#draw(view),
      point: (cell) => this.#point(cell),
      step: (by) => this.#step(by),
      marked: () => boxOf(this.cell),
      label: (axis, cell) => sheet.label?.(axis, cell),
      coordinates: (axis) => sheet.coordinates?.(axis),
    });
    this.ranks = new Ranks(data.ranks, source, {
      where: (instance) => sheet.where(instance),
      cellOf: (instance) => sheet.cellOf(instance),
      choose: (instance, pressed) => this.#choose(instance, pressed),
      redraw: () => this.#update(),
    });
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
    const makes = ranks.scores ? "their means make its score" : "their values are its descriptor";
    const introduction = `Only a ${whole}'s most extreme ${parts} are kept, and ${makes}. `;
    const invitation = h("b", {}, "Point at a rank or at any cell, or lower k.");
    const choices = [source.controls(() => this.#turn()), this.#slices()];
    this.#turn();
    return [
      heading(data.title, subtitle, help(GESTURES, WORDS)),
      h("p.introduction", {}, introduction, invitation),
      verdict(data.verdict),
      source.notice(data.notes),
      toolbar(this.stage.controls(), choices),
      h("main", {}, this.stage.element, ranks.element),
      this.reading,
      this.legend,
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
  #turn() {
    const { camera } = this.stage;
    if (String(camera.box) !== String(this.sheet.box)) {
      camera.box = this.sheet.box;
      camera.frame();
    }
    this.ranks.update();
    this.#repaint();
    this.#point(nearest(camera.box, this.cell));
    if (this.ranks.all.length) this.#choose(this.ranks.all[0].instance, false);
  }

  #repaint() {
    const { sheet, source } = this;
    this.plane = sheet.plane();
    this.sliders.forEach((control, axis) => control.show(sheet.depth[axis]));
    this.panel.caption.textContent = sheet.caption;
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
    if (source.isTransparent(place)) return "Not kept. It is transparent.";
    return "Not kept: it is not among the extremes.";
  }

  #draw(view) {
    this.source.drawPlane(view, this.plane);
    this.plane.drawNumbers(view);
    outline(view.context, rectOf(view, boxOf(this.cell), 18), view.colours.focus);
    this.ranks.draw(view, this.plane);
  }
}

await start(async (data) => new WeldonPage(await unpacked(data)).elements());

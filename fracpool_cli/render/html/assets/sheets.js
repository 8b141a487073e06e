// The two ways to lay a bag's instances on a panel: as an image, or as a map of tiles. Both tell
// the cell of an instance and the instance in a cell.

import { flatIndex, holds, middleOf, placeOfIndex, samePlace } from "./arrays.js";
import { Plane } from "./plane.js";

/** In place of a flag for a missing value: nothing to show, and nothing for the legend. */
const NO_TILE = 2;

/** Instances that are the elements of an image or volume. */
export class ImageSheet {
  constructor(source) {
    Object.assign(this, { source, name: "Input", box: source.placeBox.slice(-2) });
    this.depth = source.placeBox.slice(0, -2).map(middleOf);
  }

  get caption() {
    return this.source.where(this.depth);
  }

  plane() {
    return this.source.plane(this.source.raster, this.depth);
  }

  /** Turn to the slice that an instance is on. False if the page does not hold it. */
  turnTo(instance) {
    const place = placeOfIndex(instance, this.source);
    if (holds(this.source.placeBox, place)) this.depth = place.slice(0, -2);
    return holds(this.source.placeBox, place);
  }

  cellOf(instance) {
    const place = placeOfIndex(instance, this.source);
    return samePlace(this.depth, place) ? place.slice(-2) : null;
  }

  instanceAt(cell) {
    return flatIndex([...this.depth, ...cell], this.source);
  }

  where(instance) {
    return this.source.where(placeOfIndex(instance, this.source));
  }
}

/** Instances that are tiles with coordinates, or else stand in rows as words do. */
export class TileSheet {
  constructor(source, maps) {
    Object.assign(this, { source, maps, depth: [], held: source.placeBox.at(-1) });
    this.name = this.map.coords ? "Tile map" : "Instances, in reading order";
    this.caption = this.map.coords ? "x rightwards, y downwards" : "";
  }

  get mapNumber() {
    const bag = this.source.numberOf(this.source.series) / this.source.channels.length;
    return this.maps.length > 1 ? Math.floor(bag) : 0;
  }

  get map() {
    return this.maps[this.mapNumber];
  }

  get box() {
    return this.map.size.map((length) => [0, length]);
  }

  /** The bag laid out on its map. Of several tiles in one cell the highest shows. */
  plane() {
    const bag = this.source.plane(this.source.raster, []);
    const { size, cells } = this.map;
    const [rows, columns] = [cells.part([0]), cells.part([1])];
    const shown = new Int32Array(size[0] * size[1]).fill(-1);
    const values = new bag.values.constructor(shown.length);
    const missing = new Uint8Array(shown.length).fill(NO_TILE);
    rows.forEach((row, tile) => {
      const at = row * size[1] + columns[tile];
      if (row < 0 || (!missing[at] && (bag.missing?.[tile] || bag.values[tile] < values[at])))
        return;
      [shown[at], values[at], missing[at]] = [tile, bag.values[tile], bag.missing?.[tile] ?? 0];
    });
    this.shown = shown;
    const colour = (at) => (shown[at] < 0 ? 0 : bag.colour(shown[at]));
    return new Plane(this.box, values, missing, colour, 1);
  }

  turnTo(instance) {
    return holds([this.held], [instance]);
  }

  cellOf(instance) {
    const cell = [0, 1].map((axis) => this.map.cells.at([axis, instance - this.held[0]]));
    return cell[0] >= 0 ? cell : null;
  }

  /** The instance that a cell shows, or -1 where there is no tile. */
  instanceAt([row, column]) {
    const tile = this.shown[row * this.map.size[1] + column];
    return tile < 0 ? -1 : this.held[0] + tile;
  }

  where(instance) {
    const { coords } = this.map;
    if (!coords || !this.turnTo(instance)) return `instance ${instance}`;
    const [x, y] = [0, 1].map((axis) => coords.text([axis, instance - this.held[0]]));
    return `x ${x}, y ${y}`;
  }

  /** The coordinate of the first cell along an axis and the step to the next, if there are any. */
  coordinates(axis) {
    const { corner, pitch } = this.map;
    return corner && [corner[axis], pitch];
  }

  label(axis, cell) {
    const { corner, pitch, size } = this.map;
    if (!corner) return axis ? cell : this.held[0] + cell * size[1];
    return Number((corner[axis] + cell * pitch).toPrecision(7));
  }
}

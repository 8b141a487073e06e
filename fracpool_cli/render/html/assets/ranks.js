// A Weldon result: ranked lists, a slider up to k, what the ranks make, and their marks.

import { boxOf, clamp, holds, numbersIn } from "./arrays.js";
import { buttonList, fill, h, listButton, markCurrent, slider } from "./dom.js";
import { around, centreOf, inset, lines, marker, outline, rectOf } from "./marks.js";
import { capitalised, counted, distinctTexts, grouped } from "./text.js";

const MOST_BADGES = 12;
const MOST_IN_VECTOR = 40;
const BADGE = 20;
/** The highest have round badges, and the lowest square ones. */
const CORNERS = { highest: 1, lowest: 0.25 };
/** More markers than this would hide a map, unless each lies within a cell of `MARKED_CELL`. */
const MOST_MARKERS = 60;
const MARKED_CELL = 12;

export class Ranks {
  /**
   * `host` has the `stage`, `where(instance)` in words, `cellOf(instance)` on the panel or null,
   * `choose(instance, pressed)`, and `onStep()` for when k changes.
   */
  constructor(data, source, host) {
    Object.assign(this, data, { source, host, step: data.steps.length - 1 });
    const stepText = (step) => grouped(data.steps[step]);
    const move = (step) => this.#moveTo(step);
    this.control = slider("k", [0, data.steps.length], this.step, move, stepText);
    [this.outcome, this.lists] = [h("div.outcome"), h("div.lists")];
    this.element = h("aside.ranks", {}, this.control, this.outcome, this.lists);
    this.update();
  }

  /** Go back to the k that was asked for. */
  resetK() {
    this.control.show(this.steps.length - 1);
    this.#moveTo(this.steps.length - 1);
  }

  #moveTo(step) {
    this.step = step;
    this.update();
    this.host.onStep();
  }

  /** A channel's score in the present sample, at the present k. */
  scoreOf(channel) {
    return this.scores.number([...this.source.series.slice(0, -1), channel, this.step, 0]);
  }

  /** Read the ranks of the source's present sample and channel. */
  update() {
    const { series } = this.source;
    if (this.listedFor === `${series} ${this.step}`) return;
    this.listedFor = `${series} ${this.step}`;
    let entry = 0;
    this.shown = this.sides.map((side) => {
      const mask = side.mask.part(series);
      const ranks = numbersIn([0, Math.min(this.steps[this.step], mask.length)]).map((at) => ({
        side: side.name,
        rank: at + 1,
        instance: Number(mask[at]),
        value: side.values.number([...series, at]),
        text: side.values.text([...series, at]),
        entry: [...series, entry + at],
      }));
      entry += mask.length;
      const unlisted = Math.min(this.steps[this.step], side.k) - ranks.length;
      // Padding is no instance, so it is listed only where theirs differs.
      const listed = ranks.filter(({ instance, entry }) => instance >= 0 || this.#differs(entry));
      return { name: side.name, ranks: listed, values: ranks.map(({ value }) => value), unlisted };
    });
    this.all = this.shown.flatMap(({ ranks }) => ranks);
    fill(this.outcome, this.alpha === null ? this.#descriptor() : this.#score());
    fill(this.lists, ...this.shown.map((side) => this.#list(side)));
    this.light(this.lit);
  }

  /** Mark the rows of an instance. */
  light(instance) {
    this.lit = instance;
    for (const { row, instance: own } of this.all) markCurrent(row, own === instance && own >= 0);
  }

  /** Mark one rank's row, if it is listed. */
  lightRank(side, rank) {
    for (const each of this.all) markCurrent(each.row, each.side === side && each.rank === rank);
  }

  /** "Kept: rank 2 of the highest.", or null for an instance that is not listed. */
  standing(instance) {
    const found = this.all.filter((rank) => rank.instance === instance);
    const parts = found.map(({ rank, side }) => `rank ${rank} of the ${side}`);
    return found.length ? `Kept: ${parts.join(" and ")}.` : null;
  }

  legend() {
    return this.sides.map(({ name }) =>
      h("span.key", {}, h(`span.badge.${name}`, {}, 1), `${name}, by rank`),
    );
  }

  /** Mark the ranks on a panel, clear of its numbers. Returns a hint if some are not marked. */
  draw(view, plane) {
    const { context, colours, cellSize } = view;
    const inView = this.all
      .filter(({ instance }) => instance >= 0)
      .map((rank) => ({ ...rank, cell: this.host.cellOf(rank.instance) }))
      .filter(({ cell }) => cell && holds(view.box, cell))
      .sort((a, b) => a.rank - b.rank);
    const framed = plane.showsNumbers(view) || (cellSize >= BADGE && inView.length <= MOST_MARKERS);
    const marked = cellSize >= MARKED_CELL ? inView : inView.slice(0, MOST_MARKERS);
    const mark = ({ side }, rect) => marker(context, rect, colours[side], CORNERS[side]);
    const most = Math.min(MOST_BADGES, Math.min(view.x.pixels, view.y.pixels) / (2.5 * BADGE));
    const numbered = marked.filter(({ rank }) => framed || rank <= most);
    const occupied = numbered.map(({ cell }) => centreOf(view, cell));
    for (const rank of numbered) {
      const centre = centreOf(view, rank.cell);
      rank.badge = framed ? cornerOf(view, rank) : freePoint(view, centre, occupied);
      if (!framed) lines(context, [[...centre, ...rank.badge]], "#fff", 1.5, "#14141a");
    }
    for (const rank of [...marked].reverse()) {
      const frame = inset(rectOf(view, boxOf(rank.cell)), 3);
      if (framed) outline(context, frame, colours[rank.side], cellSize < 2 * BADGE ? 2 : 3);
      else mark(rank, around(centreOf(view, rank.cell), rank.badge ? 7 : 4));
    }
    context.font = "700 11px system-ui, sans-serif";
    for (const { badge, ...rank } of numbered) {
      const height = framed ? BADGE - 5 : BADGE - 2;
      const width = Math.max(height, context.measureText(rank.rank).width + 6);
      const x = clamp(badge[0], width / 2, view.x.pixels - width / 2);
      const y = clamp(badge[1], height / 2, view.y.pixels - height / 2);
      mark(rank, [x - width / 2, y - height / 2, width, height]);
      context.fillStyle = "#111";
      context.fillText(rank.rank, x, y + 0.5);
    }
    if (marked.length === inView.length) return "";
    return `${marked.length} of ${grouped(inView.length)} marked; zoom in for all`;
  }

  #list({ name, ranks, unlisted }) {
    const items = ranks.map((rank) => {
      const isPadding = rank.instance < 0;
      const choose = (pressed) => () => isPadding || this.#choose(rank.instance, pressed);
      const events = { onpointermove: choose(false), onclick: choose(true) };
      const cells = [h(`span.badge.${name}`, {}, rank.rank), h("span.value", {}, rank.text)];
      const where = h("span.where", {}, isPadding ? "padding" : this.host.where(rank.instance));
      const theirs = this.#differs(rank.entry) && this.#theirEntry(rank.entry);
      rank.row = listButton(events, cells, where, theirs);
      return h("li", {}, rank.row);
    });
    const more = unlisted > 0 && h("p.more", {}, `and ${counted(unlisted, "more rank")}`);
    const title = capitalised(name);
    return h(`section.${name}`, {}, h("h2", {}, title), buttonList(`${title} ranks`, items), more);
  }

  #choose(instance, pressed) {
    const { stage } = this.host;
    if (pressed) stage.hold(true);
    if (pressed || !stage.held) this.host.choose(instance, pressed);
  }

  /** Whether their descriptor has another entry here. */
  #differs(entry) {
    return this.alpha === null && Boolean(this.theirs?.differs.at(entry));
  }

  #theirEntry(entry) {
    const { values, mask } = this.theirs;
    const instance = mask ? `, instance ${mask.text(entry)}` : "";
    return h("span.differs", {}, `Theirs differs: ${values.text(entry)}${instance}`);
  }

  #descriptor() {
    const chips = this.shown.map(({ name, values, unlisted }) => [
      distinctTexts(values.slice(0, MOST_IN_VECTOR), 3).map((text) => h(`span.${name}`, {}, text)),
      (values.length > MOST_IN_VECTOR || unlisted > 0) && h("span", {}, "…"),
    ]);
    const several = this.source.channels.length > 1;
    const name = several ? "Descriptor: this channel's part" : "Descriptor";
    return [h("h2", {}, name), h("div.vector", {}, chips)];
  }

  #score() {
    const { source, sides, step, theirs } = this;
    const index = (term) => [...source.series, step, term];
    const means = sides.map((_, at) => this.scores.number(index(at + 1)));
    const [first, second] = distinctTexts(means, 6).map((text, at) =>
      h(`span.${sides[at].name}`, {}, `mean of ${sides[at].name} ${text}`),
    );
    const weight = this.alpha === 1 ? "" : `${this.alpha} × `;
    const entry = [...source.series, 0];
    // Their score is for the k that was asked for, and says nothing of a smaller one.
    const differs = step === this.steps.length - 1 && theirs?.differs.at(entry) > 0;
    return [
      h("h2", {}, "Score"),
      h("strong.score", {}, this.scores.text(index(0))),
      h("p.formula", {}, "= ", second ? ["(", first, ` + ${weight}`, second, ") / 2"] : first),
      !Number.isFinite(this.scores.at(index(0))) && h("p.caution", {}, this.#whyNotFinite()),
      differs && this.#theirEntry(entry),
    ];
  }

  #whyNotFinite() {
    const cause = this.all.find(({ value, instance }) => instance >= 0 && !isFinite(Number(value)));
    if (!cause) return "There is no finite score, as no finite value was kept.";
    const where = this.host.where(cause.instance);
    return `The score is not finite, as the value at ${where} is ${cause.text}.`;
  }
}

/** Where a framed cell has its badge: upper left for the highest, lower right for the lowest. */
function cornerOf(view, { cell, side }) {
  const [x, y, width, height] = inset(rectOf(view, boxOf(cell)), 3);
  return side === "highest" ? [x, y] : [x + width, y + height];
}

/** The nearest point with room for a badge, which is then `occupied` too. */
function freePoint(view, [x, y], occupied) {
  const inside = [view.x, view.y].map(({ pixels }) => [BADGE / 2, pixels - BADGE / 2]);
  const isFree = (at) => occupied.every(([a, b]) => Math.hypot(a - at[0], b - at[1]) > BADGE + 3);
  for (let reach = BADGE + 4; reach < 10 * BADGE; reach += BADGE / 2) {
    for (let turn = -3; turn < 21; turn++) {
      const angle = (turn * Math.PI) / 12;
      const at = [x + reach * Math.cos(angle), y + reach * Math.sin(angle)];
      if (holds(inside, at) && isFree(at)) {
        occupied.push(at);
        return at;
      }
    }
  }
  return [x, y];
}

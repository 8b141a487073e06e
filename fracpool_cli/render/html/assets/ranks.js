// A Weldon result: ranked lists, a slider up to k, what the ranks make, and their marks.

import { fill, h, slider } from "./dom.js";
import { around, blobs, centreOf, inset, lines, outline, rectOf } from "./marks.js";
import { boxOf, clamp, holds, numbersIn } from "./spans.js";
import { capitalised, counted, shortText } from "./text.js";

const MOST_BADGES = 12;
const MOST_IN_VECTOR = 40;
const BADGE = 20;

export class Ranks {
  /**
   * `host` has `where(instance)` in words, `cellOf(instance)` on the panel or null,
   * `choose(instance, pressed)` and `redraw()`.
   */
  constructor(data, source, host) {
    Object.assign(this, data, { source, host, step: data.steps.length - 1 });
    const stepText = (step) => data.steps[step].toLocaleString("en");
    const move = (step) => {
      this.step = step;
      this.update();
      host.redraw();
    };
    const control = slider("k", [0, data.steps.length], this.step, move, stepText);
    [this.outcome, this.lists] = [h("div.outcome"), h("div.lists")];
    this.element = h("aside.ranks", {}, control, this.outcome, this.lists);
    this.update();
  }

  /** Read the ranks of the source's present sample and channel. */
  update() {
    const { series } = this.source;
    let entry = 0;
    this.shown = this.sides.map((side) => {
      const mask = side.mask.part(series);
      const ranks = numbersIn([0, Math.min(this.steps[this.step], mask.length)]).map((at) => ({
        side: side.name,
        rank: at + 1,
        instance: Number(mask[at]),
        value: side.values.at([...series, at]),
        text: side.values.text([...series, at]),
        entry: [...series, entry + at],
      }));
      entry += mask.length;
      const unlisted = Math.min(this.steps[this.step], side.k) - ranks.length;
      return { name: side.name, ranks: ranks.filter(({ instance }) => instance >= 0), unlisted };
    });
    this.all = this.shown.flatMap(({ ranks }) => ranks);
    fill(this.outcome, this.scores ? this.#score() : this.#vector());
    fill(this.lists, ...this.shown.map((side) => this.#list(side)));
    this.light(this.lit);
  }

  light(instance) {
    this.lit = instance;
    for (const { row, instance: own } of this.all) {
      row.ariaCurrent = own === instance;
      if (own === instance) scrollWithin(row.closest("ol"), row);
    }
  }

  /** "Rank 2 of the highest." */
  standing(instance) {
    const found = this.all.filter((rank) => rank.instance === instance);
    const parts = found.map(({ rank, side }) => `rank ${rank} of the ${side}`);
    return found.length ? `Kept: ${parts.join(" and ")}.` : null;
  }

  keys() {
    return this.sides.map(({ name }) =>
      h("span.key", {}, h(`span.badge.${name}`, {}, 1), `${name}, by rank`),
    );
  }

  /** On a panel that shows `plane`, whose numbers must stay readable. */
  draw(view, plane) {
    const { context, colours } = view;
    const spots = this.all
      .map((rank) => ({ ...rank, cell: this.host.cellOf(rank.instance) }))
      .filter(({ cell }) => cell && holds([view.y.span, view.x.span], cell))
      .sort((a, b) => a.rank - b.rank);
    const large = plane.showsNumbers(view);
    const colourOf = ({ side }) => (side === "highest" ? colours.highest : colours.lowest);
    const blob = (spot, at, side) =>
      blobs(context, [around(at, side)], colourOf(spot), spot.side === "highest" ? 1 : 0.25);
    const most = Math.min(MOST_BADGES, Math.min(view.x.pixels, view.y.pixels) / (2.5 * BADGE));
    const numbered = spots.filter(({ rank }) => large || rank <= most);
    const taken = numbered.map(({ cell }) => centreOf(view, cell));
    for (const spot of numbered) {
      const centre = centreOf(view, spot.cell);
      spot.badge = large ? cornerOf(view, spot) : freePoint(view, centre, taken);
      if (!large) lines(context, [[...centre, ...spot.badge]], "#fff", 1.5, "#14141a");
    }
    for (const spot of [...spots].reverse()) {
      if (large) outline(context, inset(rectOf(view, boxOf(spot.cell)), 3), colourOf(spot), 2.5);
      else blob(spot, centreOf(view, spot.cell), 7);
    }
    context.font = "700 11px system-ui, sans-serif";
    for (const spot of numbered) {
      blob(spot, spot.badge, large ? BADGE - 5 : BADGE - 2);
      context.fillStyle = "#111";
      context.fillText(spot.rank, spot.badge[0], spot.badge[1] + 0.5, BADGE - 6);
    }
  }

  #list({ name, ranks, unlisted }) {
    const items = ranks.map((rank) => {
      const choose = (pressed) => () => this.host.choose(rank.instance, pressed);
      const events = {
        onpointermove: choose(false),
        onfocus: choose(false),
        onclick: choose(true),
      };
      const cells = [h(`span.badge.${name}`, {}, rank.rank), h("span.value", {}, rank.text)];
      const where = h("span.where", {}, this.host.where(rank.instance));
      rank.row = h("button", { type: "button", ...events }, cells, where, this.#theirs(rank.entry));
      return h("li", {}, rank.row);
    });
    const more = unlisted > 0 && h("p.more", {}, `and ${counted(unlisted, "more rank")}`);
    return h(`section.${name}`, {}, h("h2", {}, capitalised(name)), h("ol", {}, items), more);
  }

  #theirs(entry, isScore = false) {
    const { theirs } = this;
    if (!theirs || isScore !== Boolean(this.scores) || !theirs.differs.at(entry)) return null;
    const mask = theirs.mask ? `, instance ${theirs.mask.text(entry)}` : "";
    return h("span.differs", {}, `Theirs differs: ${theirs.values.text(entry)}${mask}`);
  }

  #vector() {
    const chips = this.shown.map(({ name, ranks, unlisted }) => [
      ranks.slice(0, MOST_IN_VECTOR).map(({ value }) => h(`span.${name}`, {}, shortText(value))),
      (ranks.length > MOST_IN_VECTOR || unlisted > 0) && h("span", {}, "…"),
    ]);
    const several = this.source.channels.length > 1;
    const name = several ? "Descriptor: this channel's part" : "Descriptor";
    return [h("h2", {}, name), h("div.vector", {}, chips)];
  }

  #score() {
    const index = (term) => [...this.source.series, this.step, term];
    const mean = ({ name }, at) =>
      h(`span.${name}`, {}, `mean of ${name} ${shortText(this.scores.at(index(at + 1)), 7)}`);
    const [first, second] = this.sides.map(mean);
    const weight = this.alpha === 1 ? "" : `${this.alpha} × `;
    return [
      h("h2", {}, "Score"),
      h("strong.score", {}, this.scores.text(index(0))),
      h("p.formula", {}, "= ", second ? ["(", first, ` + ${weight}`, second, ") / 2"] : first),
      this.#theirs([...this.source.series, 0], true),
    ];
  }
}

/** Unlike scrollIntoView, this leaves the page itself where it is. */
function scrollWithin(list, row) {
  const lowest = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = clamp(list.scrollTop, lowest, row.offsetTop);
}

function cornerOf(view, { cell, side }) {
  const [x, y, width, height] = inset(rectOf(view, boxOf(cell)), 3);
  return side === "highest" ? [x, y] : [x + width, y + height];
}

/** The nearest point with room for a badge, which is then `taken` too. */
function freePoint(view, [x, y], taken) {
  const inside = [view.x, view.y].map(({ pixels }) => [BADGE / 2, pixels - BADGE / 2]);
  const isFree = (at) => taken.every(([a, b]) => Math.hypot(a - at[0], b - at[1]) > BADGE + 3);
  for (let reach = BADGE + 4; reach < 10 * BADGE; reach += BADGE / 2) {
    for (let turn = -3; turn < 21; turn++) {
      const angle = (turn * Math.PI) / 12;
      const at = [x + reach * Math.cos(angle), y + reach * Math.sin(angle)];
      if (holds(inside, at) && isFree(at)) {
        taken.push(at);
        return at;
      }
    }
  }
  return [x, y];
}

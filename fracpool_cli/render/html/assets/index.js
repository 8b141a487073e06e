// The index of a folder run. Only one page of cards exists at a time, so any number stays quick.

import { clamp, unpacked } from "./arrays.js";
import { ColourScale, cssColour } from "./colours.js";
import { button, chooser, fill, group, h, searchBox } from "./dom.js";
import { heading, linkOptions, pageLink, setLinkOptions, start } from "./page.js";
import {
  byScore,
  counted,
  distinctDigits,
  exactText,
  grouped,
  roundedText,
  searchable,
} from "./text.js";

const CARDS_A_PAGE = 60;
const NAMES = new Intl.Collator("en", { numeric: true });
const NOT_A_NUMBER = { nan: NaN, inf: Infinity, "-inf": -Infinity };
/** As the chosen channel: each input's own best. No channel's key is empty. */
const STRONGEST = "";
/** With more channels than this, they are classes, and the index opens on each input's best. */
const MOST_COMPARED = 32;
const FILTERS = {
  all: () => true,
  warned: (row) => row.warnings.length > 0 || Object.keys(row.reasons ?? {}).length > 0,
  failed: (row) => Boolean(row.error),
};

const channelLabel = ([number, name]) => (name ? `${name} (${number})` : String(number));

/**
 * Give each of an input's channels the key by which other inputs' are matched with it. That is its
 * name, as tables may order their columns freely. Channels of one name add their numbers.
 */
function withKeys(channels) {
  const names = channels.map(([number, name]) => name || String(number));
  const counts = new Map();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return channels.map((channel, at) => {
    const label = channelLabel(channel);
    return { number: channel[0], label, key: counts.get(names[at]) > 1 ? label : names[at] };
  });
}

/** The colour scale that spans the finite ones of many numbers, or null if there are none. */
function scaleOver(numbers, ramps) {
  const finite = numbers.filter(Number.isFinite);
  if (!finite.length) return null;
  const [low, high] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b)));
  const ramp = low < 0 && high > 0 ? "diverging" : "viridis";
  return new ColourScale({ low, high, ramp, stretched: true }, ramps);
}

class IndexPage {
  constructor({ title, rows, channelLists, groups }, ramps) {
    Object.assign(this, { title, groups, ramps });
    this.rows = rows.sort((a, b) => NAMES.compare(a.name, b.name));
    const lists = channelLists.map(withKeys);
    for (const row of rows) {
      row.channels = lists[row.channels] ?? [];
      row.scores = row.scores?.map((score) => NOT_A_NUMBER[score] ?? score);
    }
    /** The inputs that have scores, of the latest run's settings. */
    this.latest = rows.filter(({ scores, group }) => scores && !group);
    this.channels = new Map(lists.flat().map(({ key, label }) => [key, label]));
    const order = this.channels.size ? "highest" : "name";
    this.chosen = { filter: "all", search: "", page: 0, order, ...Object.fromEntries(linkOptions) };
    if (!(this.chosen.filter in FILTERS)) this.chosen.filter = "all";
    if (this.chosen.channel !== STRONGEST && !this.channels.has(this.chosen.channel)) {
      this.chosen.channel = this.#usualChannel();
    }
    this.cards = h("ol.cards");
    this.legend = h("div.legend");
    this.pager = h("nav.pager", { ariaLabel: "Pages" });
  }

  elements() {
    const chip = (kind, test, text) => {
      const count = this.rows.filter(test).length;
      return count > 0 && h(`span.chip.${kind}`, {}, `${grouped(count)} ${text}`);
    };
    const total = h("span", {}, counted(this.rows.length, "input"));
    const chips = [
      chip("warned", ({ group }) => group, "with other settings"),
      chip("warned", FILTERS.warned, "with warnings"),
      chip("failed", FILTERS.failed, "failed"),
    ];
    this.#show();
    return [
      heading(this, h("p.subtitle", {}, total, chips)),
      this.#explanation(),
      h("nav.toolbar", { ariaLabel: "Controls" }, this.#controls()),
      this.legend,
      h("main", {}, this.cards),
      this.pager,
    ];
  }

  /** The channel that the run ranked by, or else the first of a few, or each input's best. */
  #usualChannel() {
    const [row] = this.latest;
    const ranking = row?.channels.find(({ number }) => number === row.rankChannel);
    if (ranking) return ranking.key;
    return row && this.channels.size <= MOST_COMPARED ? row.channels[0].key : STRONGEST;
  }

  /** How a score is made. A short bag's k is its own, so it is named only if all agree. */
  #explanation() {
    const rows = this.latest;
    if (!rows.length) return null;
    const { sides, k, alpha, noun } = rows[0].formula;
    const sameK = rows.every(({ formula }) => String(formula.k) === String(k));
    const [first, second] = sides.map((side, at) =>
      sameK && k[at] === 1
        ? `${side} ${noun}`
        : `mean of the ${sameK ? k[at] : "k"} ${side} ${noun}s`,
    );
    const weight = (alpha ?? 1) === 1 ? "" : `${alpha} × `;
    const short = rows.find(({ channels, channelCount }) => channels.length < channelCount);
    const sentences = [
      `A score is ${second ? `(${first} + ${weight}${second}) / 2` : `the ${first}`}.`,
      alpha === null && " It is shown only to sort by: the results hold the kept values.",
      short && ` This index holds the first ${short.channels.length} channels' scores.`,
    ];
    return h("p.introduction", {}, sentences);
  }

  #choose(changes) {
    setLinkOptions(Object.assign(this.chosen, { page: 0 }, changes));
    this.#show();
  }

  #controls() {
    const search = searchBox("Find a name", { value: this.chosen.search });
    search.oninput = () => this.#choose({ search: search.value });
    const list = (label, name, options) => {
      const control = chooser(label, options, (value) => this.#choose({ [name]: value }));
      control.show(this.chosen[name]);
      return control;
    };
    const filters = { all: "All", warned: "With warnings", failed: "Failed" };
    const orders = { highest: "Highest score", lowest: "Lowest score", name: "Name" };
    const channels = [...this.channels];
    return [
      search,
      list("Show", "filter", Object.entries(filters)),
      channels.length > 0 && list("Sort by", "order", Object.entries(orders)),
      channels.length > 1 &&
        list("Score of channel", "channel", [[STRONGEST, "each input's strongest"], ...channels]),
    ];
  }

  /** An input with its channel, score and tile map under the present choice, where it has them. */
  #entry(row) {
    const { channels, scores, tileMaps } = row;
    let at = channels.findIndex(({ key }) => key === this.chosen.channel);
    if (this.chosen.channel === STRONGEST && scores) {
      const better = (best, score, own) => (byScore(score, scores[best], -1) < 0 ? own : best);
      at = scores.reduce(better, 0);
    }
    const channel = channels[at];
    const map = tileMaps.find((each) => each.channel === channel?.number) ?? tileMaps[0];
    return { row, channel, map, score: scores?.[at], reason: row.reasons?.[at] };
  }

  #show() {
    const { filter, search, order, page } = this.chosen;
    const all = this.rows.map((row) => this.#entry(row));
    const scores = all.filter(({ row }) => !row.group).map(({ score }) => score);
    const tileEnds = all.flatMap(({ map }) => map?.scale ?? []);
    this.scoreScale = scaleOver(scores, this.ramps);
    this.tileScale = scaleOver(tileEnds, this.ramps);
    const wanted = searchable(search.trim());
    const found = all.filter(
      ({ row }) => FILTERS[filter](row) && searchable(row.name).includes(wanted),
    );
    found.sort((a, b) => a.row.group - b.row.group || compareEntries(a, b, order));
    const lastPage = Math.max(0, Math.ceil(found.length / CARDS_A_PAGE) - 1);
    this.page = clamp(Number(page) || 0, 0, lastPage);
    const shown = found.slice(this.page * CARDS_A_PAGE, (this.page + 1) * CARDS_A_PAGE);
    const shownScores = shown.map(({ score }) => score ?? NaN);
    const digits = distinctDigits(shownScores, 5, 10);
    const cards = shown.map((entry, at) => [
      entry.row.group > (shown[at - 1]?.row.group ?? 0) && this.#groupHeading(entry.row.group),
      this.#card(entry, roundedText(entry.score, digits)),
    ]);
    fill(this.cards, cards);
    fill(this.legend, this.tileScale?.bar("Tiles"), this.scoreScale?.bar("Scores"));
    fill(this.pager, found.length ? this.#pager(found.length, lastPage) : "No input matches.");
  }

  #groupHeading(group) {
    const why = "These are left from an earlier run, and are not ranked with the latest.";
    return h("li.apart", {}, h("b", {}, `Other settings: ${this.groups[group]}. `), why);
  }

  #pager(count, last) {
    if (!last) return null;
    const turn = (label, page) => {
      const control = button(label, () => {
        this.#choose({ page });
        this.cards.querySelector("a")?.focus({ preventScroll: true });
        scrollTo(0, 0);
      });
      return Object.assign(control, { disabled: page === this.page || page < 0 || page > last });
    };
    const [from, to] = [this.page * CARDS_A_PAGE + 1, (this.page + 1) * CARDS_A_PAGE];
    const range = `${grouped(from)}–${grouped(Math.min(to, count))} of ${grouped(count)}`;
    return [
      group(turn("First", 0), turn("Previous", this.page - 1)),
      h("span", { role: "status" }, range),
      group(turn("Next", this.page + 1), turn("Last", last)),
    ];
  }

  #card(entry, scoreText) {
    const { row, channel, score, reason } = entry;
    const picture = h("div.thumbnail", {}, this.#thumbnail(entry));
    const name = h("h2", { title: row.name }, row.name);
    const several = row.channels.length > 1;
    // The page hands `index` back in its link to this one.
    const options = { index: new URLSearchParams(this.chosen) };
    if (several && channel) options.channel = channel.number;
    const warnings = [...row.warnings];
    if (reason) warnings.unshift(`its score is ${scoreText}, as ${reason}`);
    return h(
      row.error ? "li.card.failed" : "li.card",
      {},
      row.href ? pageLink("a", row.href, options, picture, name) : name,
      row.summary && h("p.summary", {}, row.summary, several && this.#channelWords(entry)),
      score !== undefined && this.#scoreLine(entry, scoreText),
      warnings.map((warning) => h("p.message.warned", {}, h("b", {}, "Warning: "), warning)),
      row.error && h("p.message.failed", {}, h("b", {}, "Failed: "), row.error),
    );
  }

  /** Name the score's channel, and the picture's if that is another. */
  #channelWords({ row, channel, map }) {
    const pictured = map?.channel ?? row.pictureChannel;
    const parts = channel ? [`, channel ${channel.label}`] : [];
    if (pictured !== null && pictured !== channel?.number) {
      const other = row.channels.find(({ number }) => number === pictured);
      parts.push(`; the picture is of channel ${other?.label ?? pictured}`);
    }
    return parts;
  }

  #scoreLine({ row, score }, text) {
    const value = h("strong", { title: exactText(score) }, text);
    if (row.group) return h("p.score.warned", {}, "Score", value, h("b", {}, "other settings"));
    if (!Number.isFinite(score)) return h("p.score", {}, "Score", value);
    const { low, high } = this.scoreScale;
    const share = high > low ? (score - low) / (high - low) : 0.5;
    const style = {
      width: `${8 + 92 * share}%`,
      background: cssColour(this.scoreScale.colours()(score)),
    };
    return h("p.score", {}, "Score", value, h("span.bar", {}, h("i", { style })));
  }

  #thumbnail({ row: { thumbnail }, map }) {
    if (map) {
      const [image, canvas] = [h("img", { src: map.thumbnail }), h("canvas")];
      const colour = this.tileScale.colours();
      image.onload = () => recolour(image, canvas, map.scale, colour);
      return canvas;
    }
    if (!thumbnail) return "No picture";
    const isSmall = thumbnail.startsWith("data:image/png");
    return h(isSmall ? "img.sharp" : "img", { src: thumbnail, alt: "" });
  }
}

/** Compare by score. NaN comes first, as it calls for a look, and inputs with no score last. */
function compareEntries(a, b, order) {
  if (order === "name") return 0;
  const tier = ({ score }) => (score === undefined ? 1 : -Number.isNaN(score));
  return tier(a) - tier(b) || byScore(a.score, b.score, order === "highest" ? -1 : 1);
}

/** Turn grey levels on a slide's own scale into colours on the cohort's. Level 0 is no tile. */
function recolour(image, canvas, [low, high], colour) {
  const { naturalWidth: width, naturalHeight: height } = image;
  const context = Object.assign(canvas, { width, height }).getContext("2d");
  context.drawImage(image, 0, 0);
  const pixels = context.getImageData(0, 0, width, height);
  const packed = new Int32Array(pixels.data.buffer);
  for (let at = 0; at < packed.length; at++) {
    const level = packed[at] & 255;
    packed[at] = level === 0 ? 0 : colour(low + ((high - low) * level) / 255);
  }
  context.putImageData(pixels, 0, 0);
}

await start(async (data) => new IndexPage(data, await unpacked(data.ramps)).elements());

// The index of a folder run. Only one page of cards exists at a time, so any number stays quick.

import { ColourScale, cssColour } from "./colours.js";
import { button, chooser, fill, group, h } from "./dom.js";
import { heading, pageLink, start } from "./shell.js";
import { clamp } from "./spans.js";
import { unpacked } from "./tensor.js";
import { byScore, counted, distinctTexts, shortText } from "./text.js";

const PAGE = 60;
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

/** A name tells a channel better than its number, as tables may order their columns freely. */
const keyOf = ([number, name]) => name || String(number);
const channelLabel = ([number, name]) => (name ? `${name} (${number})` : String(number));

/** The colour scale that spans the finite ones of many numbers, or null if there are none. */
function scaleOver(numbers, ramps) {
  const finite = numbers.filter(Number.isFinite);
  if (!finite.length) return null;
  const [low, high] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b)));
  const ramp = low < 0 && high > 0 ? "diverging" : "viridis";
  return new ColourScale({ low, high, ramp, stretched: true }, ramps);
}

class IndexPage {
  constructor({ title, rows, channelLists }, ramps) {
    Object.assign(this, { title, ramps });
    this.rows = rows.sort((a, b) => NAMES.compare(a.name, b.name));
    for (const row of rows) {
      row.channels = channelLists[row.channels] ?? [];
      row.scores = row.scores?.map((score) => NOT_A_NUMBER[score] ?? score);
    }
    this.channels = new Map(channelLists.flat().map((channel) => [keyOf(channel), channel]));
    const order = this.channels.size ? "highest" : "name";
    // Kept in the browser's history, so that going back from an input returns to the same cards.
    this.chosen = { filter: "all", search: "", page: 0, order, ...history.state };
    const { channel } = this.chosen;
    if (channel !== STRONGEST && !this.channels.has(channel))
      this.chosen.channel = this.#usualChannel();
    this.cards = h("ol.cards");
    this.legend = h("div.legend");
    this.pager = h("nav.pager", { ariaLabel: "Pages" });
  }

  elements() {
    const count = (filter) => this.rows.filter(FILTERS[filter]).length;
    const chip = (kind, text) =>
      count(kind) > 0 && h(`span.chip.${kind}`, {}, `${count(kind).toLocaleString("en")} ${text}`);
    const total = h("span", {}, counted(this.rows.length, "input"));
    const chips = [chip("warned", "with warnings"), chip("failed", "failed")];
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

  #usualChannel() {
    const row = this.rows.find(({ scores }) => scores);
    const ranking = row?.channels.find(([number]) => number === row.rankChannel);
    if (ranking) return keyOf(ranking);
    return row && this.channels.size <= MOST_COMPARED ? keyOf(row.channels[0]) : STRONGEST;
  }

  /** How a score is made, as far as all inputs agree on it. */
  #explanation() {
    const rows = this.rows.filter(({ formula }) => formula);
    if (!rows.length) return null;
    const { sides, k, alpha, noun } = rows[0].formula;
    const agree = (part) => new Set(rows.map(({ formula }) => String(formula[part]))).size === 1;
    const means = sides.map(
      (side, at) => `mean of the ${agree("k") ? k[at] : "k"} ${side} ${noun}s`,
    );
    const weight = (alpha ?? 1) === 1 ? "" : `${alpha} × `;
    const formula =
      means.length > 1 ? `(${means[0]} + ${weight}${means[1]}) / 2` : `the ${means[0]}`;
    const sentences = [`A score is ${formula}.`];
    if (!agree("sides") || !agree("alpha"))
      sentences[0] = "These scores come of different settings; each page shows its own.";
    else if (alpha === null)
      sentences.push("It is shown only to sort by: the results hold the kept values.");
    const short = rows.find(({ channels, channelCount }) => channels.length < channelCount);
    if (short)
      sentences.push(`This index holds the first ${short.channels.length} channels' scores.`);
    return h("p.introduction", {}, sentences.join(" "));
  }

  #choose(changes) {
    history.replaceState(Object.assign(this.chosen, { page: 0 }, changes), "");
    this.#show();
  }

  #controls() {
    const search = h("input", { type: "search", placeholder: "Find a name", ariaLabel: "Find" });
    search.value = this.chosen.search;
    search.oninput = () => this.#choose({ search: search.value });
    const list = (label, name, options) => {
      const control = chooser(label, options, (value) => this.#choose({ [name]: value }));
      control.show(this.chosen[name]);
      return control;
    };
    const filters = { all: "All", warned: "With warnings", failed: "Failed" };
    const orders = { highest: "Highest score", lowest: "Lowest score", name: "Name" };
    const channels = [...this.channels].map(([key, channel]) => [key, channelLabel(channel)]);
    return [
      search,
      list("Show", "filter", Object.entries(filters)),
      channels.length > 0 && list("Sort by", "order", Object.entries(orders)),
      channels.length > 1 &&
        list("Score of channel", "channel", [[STRONGEST, "each input's strongest"], ...channels]),
    ];
  }

  /** An input with its channel, score and tile map under the present choice, where it has them. */
  #view(row) {
    const { channels, scores, tileMaps } = row;
    let at = channels.findIndex((channel) => keyOf(channel) === this.chosen.channel);
    if (this.chosen.channel === STRONGEST && scores) {
      at = scores.reduce(
        (best, score, own) => (byScore(score, scores[best], -1) < 0 ? own : best),
        0,
      );
    }
    const channel = channels[at];
    const map = tileMaps.find((each) => each.channel === channel?.[0]) ?? tileMaps[0];
    return { row, channel, map, score: scores?.[at], reason: row.reasons?.[at] };
  }

  #show() {
    const { filter, search, order } = this.chosen;
    const all = this.rows.map((row) => this.#view(row));
    this.scoreScale = scaleOver(
      all.map(({ score }) => score),
      this.ramps,
    );
    this.tileScale = scaleOver(
      all.flatMap(({ map }) => map?.scale ?? []),
      this.ramps,
    );
    const found = ({ row }) =>
      FILTERS[filter](row) && row.name.toLowerCase().includes(search.toLowerCase());
    let views = all.filter(found);
    if (order !== "name") {
      // A score of NaN comes first, as it calls for a look. Inputs with no score come last.
      const isNumber = ({ score }) => score !== undefined && !Number.isNaN(score);
      const sign = order === "highest" ? -1 : 1;
      views = [
        ...views.filter(({ score }) => Number.isNaN(score)),
        ...views.filter(isNumber).sort((a, b) => byScore(a.score, b.score, sign)),
        ...views.filter(({ score }) => score === undefined),
      ];
    }
    this.page = clamp(this.chosen.page, 0, Math.max(0, Math.ceil(views.length / PAGE) - 1));
    const shown = views.slice(this.page * PAGE, (this.page + 1) * PAGE);
    const texts = distinctTexts(
      shown.map(({ score }) => score ?? NaN),
      7,
      12,
    );
    fill(this.cards, ...shown.map((view, at) => this.#card(view, texts[at])));
    fill(this.legend, this.tileScale?.bar("Tiles"), this.scoreScale?.bar("Scores"));
    fill(this.pager, this.#pages(views.length));
  }

  #pages(count) {
    if (!count) return h("p", {}, "No input matches.");
    const last = Math.ceil(count / PAGE) - 1;
    const turn = (label, page) => {
      const control = button(label, () => {
        this.#choose({ page });
        this.cards.querySelector("a")?.focus({ preventScroll: true });
        scrollTo(0, 0);
      });
      return Object.assign(control, { disabled: page === this.page || page < 0 || page > last });
    };
    const ends = [this.page * PAGE + 1, Math.min(count, (this.page + 1) * PAGE), count];
    const [from, to, all] = ends.map((number) => number.toLocaleString("en"));
    if (!last) return null;
    return [
      group(turn("First", 0), turn("Previous", this.page - 1)),
      h("span", { role: "status" }, `${from}–${to} of ${all}`),
      group(turn("Next", this.page + 1), turn("Last", last)),
    ];
  }

  #card(view, scoreText) {
    const { row, channel, score, reason } = view;
    const picture = h("div.thumbnail", {}, this.#thumbnail(view));
    const name = h("h2", { title: row.name }, row.name);
    const several = row.channels.length > 1;
    const options = several && channel ? { channel: channel[0] } : {};
    const warnings = [...row.warnings];
    if (reason) warnings.unshift(`its score is ${scoreText}, as ${reason}`);
    return h(
      row.error ? "li.card.failed" : "li.card",
      {},
      row.href ? pageLink("a", row.href, options, picture, name) : name,
      row.summary && h("p.summary", {}, row.summary, several && this.#channelWords(view)),
      score !== undefined && this.#scoreLine(score, scoreText),
      warnings.map((warning) => h("p.message.warned", {}, h("b", {}, "Warning: "), warning)),
      row.error && h("p.message.failed", {}, h("b", {}, "Failed: "), row.error),
    );
  }

  /** Whose score it is, and whose picture if that is another channel's. */
  #channelWords({ row, channel, map }) {
    const pictured = map?.channel ?? row.pictureChannel;
    const parts = channel ? [`, channel ${channelLabel(channel)}`] : [];
    if (pictured !== null && pictured !== channel?.[0]) {
      const other = row.channels.find(([number]) => number === pictured) ?? [pictured];
      parts.push(`; the picture is of channel ${channelLabel(other)}`);
    }
    return parts;
  }

  #scoreLine(score, text) {
    const value = h("strong", { title: shortText(score, 24) }, text);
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
    return h(thumbnail.startsWith("data:image/png") ? "img.sharp" : "img", {
      src: thumbnail,
      alt: "",
    });
  }
}

/** From grey levels on a slide's own scale to colours on the cohort's. Level 0 is no tile. */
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

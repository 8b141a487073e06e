// The index of a folder run. Only one page of cards exists at a time, so any number stays quick.

import { button, chooser, fill, group, h } from "./dom.js";
import { heading, start } from "./shell.js";
import { clamp } from "./spans.js";
import { counted, shortText } from "./text.js";
import { colourBar } from "./tones.js";

const PAGE = 60;
const NAMES = new Intl.Collator("en", { numeric: true });
const FILTERS = {
  all: () => true,
  warned: (row) => row.warnings.length > 0,
  failed: (row) => Boolean(row.error),
};

/** The least and the greatest of many numbers, or null if there are none. */
function extentOf(numbers) {
  const least = numbers.reduce((a, b) => Math.min(a, b), Infinity);
  return numbers.length ? [least, numbers.reduce((a, b) => Math.max(a, b))] : null;
}

const shareOf = (value, [low, high]) => (high > low ? (value - low) / (high - low) : 0.5);

class IndexPage {
  constructor({ title, rows, ramp }) {
    Object.assign(this, { title, ramp });
    this.rows = rows.sort((a, b) => NAMES.compare(a.name, b.name));
    this.channels = [...new Set(rows.flatMap((row) => (row.scores ?? []).map(([name]) => name)))];
    const order = this.channels.length ? "highest" : "name";
    // Kept in the browser's history, so that going back from an input returns to the same cards.
    this.chosen = { filter: "all", search: "", page: 0, order, ...history.state };
    if (!this.channels.includes(this.chosen.channel)) [this.chosen.channel] = this.channels;
    this.tileScale = extentOf(rows.flatMap((row) => row.scale ?? []));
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
      heading(this.title, h("p.subtitle", {}, total, chips)),
      h("nav.toolbar", { ariaLabel: "Controls" }, this.#controls()),
      this.legend,
      h("main", {}, this.cards),
      this.pager,
    ];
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
    const channels = this.channels.map((name) => [name, name]);
    return [
      search,
      list("Show", "filter", Object.entries(filters)),
      channels.length > 0 && list("Sort by", "order", Object.entries(orders)),
      channels.length > 1 && list("Score of channel", "channel", channels),
    ];
  }

  #score(row) {
    return row.scores?.find(([name]) => name === this.chosen.channel)?.[1] ?? null;
  }

  #show() {
    const { filter, search, order } = this.chosen;
    const scores = new Map(this.rows.map((row) => [row, this.#score(row)]));
    this.scoreScale = extentOf([...scores.values()].filter((score) => score !== null));
    const found = (row) => row.name.toLowerCase().includes(search.toLowerCase());
    const rows = this.rows.filter(FILTERS[filter]).filter(found);
    const sign = { highest: -1, lowest: 1 }[order];
    const key = (row) => (scores.get(row) === null ? Number.MAX_VALUE : sign * scores.get(row));
    if (sign) rows.sort((a, b) => key(a) - key(b));
    this.page = clamp(this.chosen.page, 0, Math.max(0, Math.ceil(rows.length / PAGE) - 1));
    const shown = rows.slice(this.page * PAGE, (this.page + 1) * PAGE);
    fill(this.cards, ...shown.map((row) => this.#card(row)));
    fill(this.legend, this.#keys());
    fill(this.pager, this.#pages(rows.length));
  }

  #keys() {
    const colours = this.ramp.filter((_, at) => at % 15 === 0).map((rgb) => `rgb(${rgb})`);
    const key = (name, scale) => scale && h("span.key", {}, name, colourBar(colours, ...scale));
    const whose = this.channels.length > 1 ? `, channel ${this.channels[0]}` : "";
    return [key(`Tiles${whose}`, this.tileScale), key("Scores", this.scoreScale)];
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

  #card(row) {
    const picture = h("div.thumbnail", {}, row.thumbnail ? this.#thumbnail(row) : "No picture");
    const name = h("h2", { title: row.name }, row.name);
    return h(
      row.error ? "li.card.failed" : "li.card",
      {},
      row.href ? h("a", { href: row.href }, picture, name) : name,
      row.summary && h("p.summary", {}, row.summary),
      this.#scoreLine(this.#score(row)),
      row.warnings.map((warning) => h("p.message.warned", {}, h("b", {}, "Warning: "), warning)),
      row.error && h("p.message.failed", {}, h("b", {}, "Failed: "), row.error),
    );
  }

  #scoreLine(score) {
    if (score === null) return null;
    const share = shareOf(score, this.scoreScale);
    const style = {
      width: `${8 + 92 * share}%`,
      background: `rgb(${this.ramp[Math.round(255 * share)]})`,
    };
    const value = h("strong", { title: String(score) }, shortText(score, 7));
    return h("p.score", {}, "Score", value, h("span.bar", {}, h("i", { style })));
  }

  #thumbnail({ thumbnail, scale }) {
    const image = h("img", { src: thumbnail, alt: "" });
    const canvas = h("canvas");
    image.onload = () => {
      if (scale) this.#recolour(image, canvas, scale);
      else image.classList.toggle("sharp", thumbnail.startsWith("data:image/png"));
    };
    return scale ? canvas : image;
  }

  /** From grey levels on a slide's own scale to colours on the cohort's. Level 0 is no tile. */
  #recolour(image, canvas, [low, high]) {
    const { naturalWidth: width, naturalHeight: height } = image;
    const context = Object.assign(canvas, { width, height }).getContext("2d");
    context.drawImage(image, 0, 0);
    const pixels = context.getImageData(0, 0, width, height);
    for (let at = 0; at < pixels.data.length; at += 4) {
      const level = pixels.data[at];
      const share = shareOf(low + ((high - low) * level) / 255, this.tileScale);
      pixels.data.set([...this.ramp[clamp(Math.round(255 * share), 0, 255)], level && 255], at);
    }
    context.putImageData(pixels, 0, 0);
  }
}

await start((data) => new IndexPage(data).elements());

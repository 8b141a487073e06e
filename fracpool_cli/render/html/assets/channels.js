// The channels of a Weldon result, listed by score.

import { fill, h } from "./dom.js";
import { lengthOf, numbersIn, product } from "./spans.js";
import { byScore, distinctTexts } from "./text.js";

const MOST_CELLS_IN_THUMBNAIL = 1024;
const MOST_WITHOUT_SEARCH = 12;

export class ChannelList {
  /** `sheet` lays out the instances, and `onChoose` is called with a channel. */
  constructor(source, sheet, ranks, onChoose) {
    Object.assign(this, { source, sheet, ranks });
    const withThumbnails = !sheet.maps && product(source.size) <= MOST_CELLS_IN_THUMBNAIL;
    // A thumbnail is painted once it comes into view, as there may be thousands.
    this.observer = new IntersectionObserver((entries) => this.#paint(entries));
    this.rows = numbersIn(source.seriesBox.at(-1)).map((channel) => {
      const label = source.labelOf(channel);
      const thumbnail = withThumbnails && h("canvas", { channel });
      const score = h("span.value");
      const name = h("span.name", { title: label }, label);
      const onclick = () => onChoose(channel);
      const button = h("button", { type: "button", onclick }, thumbnail, name, score);
      return { channel, label, thumbnail, score, button, item: h("li", {}, button) };
    });
    this.search = h("input", { type: "search", placeholder: "Find a channel", ariaLabel: "Find" });
    this.search.oninput = () => this.#filter();
    this.search.hidden = this.rows.length <= MOST_WITHOUT_SEARCH;
    [this.heading, this.list] = [h("h2"), h("ol")];
    this.element = h("aside.channels", {}, this.heading, this.search, this.list);
  }

  /** Follow the source's sample and channel, the colour scale, and k. */
  update() {
    const { source, ranks, rows } = this;
    const shown = [
      source.series.slice(0, -1),
      ranks.step,
      source.oneScale,
      this.sheet.depth,
    ].join();
    if (shown !== this.shown) this.#sort();
    this.shown = shown;
    for (const { channel, button } of rows) button.ariaCurrent = channel === source.channel;
  }

  #sort() {
    const { ranks, rows } = this;
    const scores = rows.map(({ channel }) => ranks.scoreOf(channel));
    const texts = distinctTexts(scores, 5, scores.length > MOST_WITHOUT_SEARCH ? 6 : 9);
    rows.forEach((row, at) => (row.score.textContent = texts[at]));
    const order = numbersIn([0, rows.length]).sort((a, b) => byScore(scores[a], scores[b], -1));
    fill(this.list, ...order.map((at) => rows[at].item));
    const alpha = ranks.alpha === null ? ", at alpha 1" : "";
    this.heading.textContent = `${rows.length.toLocaleString("en")} channels by score${alpha}`;
    this.observer.disconnect();
    for (const { thumbnail } of rows) if (thumbnail) this.observer.observe(thumbnail);
  }

  #filter() {
    const wanted = this.search.value.toLowerCase();
    for (const { label, item } of this.rows) item.hidden = !label.toLowerCase().includes(wanted);
  }

  #paint(entries) {
    const { source, sheet } = this;
    for (const { target } of entries.filter(({ isIntersecting }) => isIntersecting)) {
      const plane = source.plane(source.raster, sheet.depth, { channel: target.channel });
      const [height, width] = plane.box.map(lengthOf);
      Object.assign(target, { width, height }).getContext("2d").drawImage(plane.whole(), 0, 0);
      this.observer.unobserve(target);
    }
  }
}

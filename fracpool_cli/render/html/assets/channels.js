// The channels of a Weldon result, listed by score.

import { lengthOf, numbersIn, product } from "./arrays.js";
import { buttonList, fill, h, listButton, markCurrent, searchBox } from "./dom.js";
import { byScore, counted, distinctTexts, searchable } from "./text.js";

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
      const button = listButton({ onclick: () => onChoose(channel) }, thumbnail, name, score);
      return { channel, label, thumbnail, score, button, item: h("li", {}, button) };
    });
    this.heading = h("h2");
    this.list = buttonList("Best first");
    this.noMatch = h("p", { role: "status" });
    const search = searchBox("Find a channel", { hidden: this.rows.length <= MOST_WITHOUT_SEARCH });
    search.oninput = () => this.#filter(search.value);
    search.onkeydown = ({ key }) => {
      if (key === "Enter") this.list.querySelector("li:not([hidden]) button")?.click();
    };
    this.element = h("aside.channels", {}, this.heading, search, this.noMatch, this.list);
  }

  /** Follow the source's sample and channel, the colour scale, and k. */
  update() {
    const { source, sheet, ranks, rows } = this;
    const sortedFor = [source.series.slice(0, -1), ranks.step, source.oneScale, sheet.depth].join();
    if (sortedFor === this.sortedFor && source.channel === this.channel) return;
    if (sortedFor !== this.sortedFor) this.#sort();
    Object.assign(this, { sortedFor, channel: source.channel });
    for (const { channel, button } of rows) markCurrent(button, channel === source.channel);
  }

  #sort() {
    const { ranks, rows } = this;
    const scores = rows.map(({ channel }) => ranks.scoreOf(channel));
    const texts = distinctTexts(scores, 4, scores.length > MOST_WITHOUT_SEARCH ? 4 : 7);
    rows.forEach((row, at) => (row.score.textContent = texts[at]));
    const order = numbersIn([0, rows.length]).sort((a, b) => byScore(scores[a], scores[b], -1));
    fill(this.list, ...order.map((at) => rows[at].item));
    const alpha = ranks.alpha === null ? ", at alpha 1" : "";
    this.heading.textContent = `${counted(rows.length, "channel")} by score${alpha}`;
    this.observer.disconnect();
    for (const { thumbnail } of rows) if (thumbnail) this.observer.observe(thumbnail);
  }

  #filter(typed) {
    const wanted = searchable(typed.trim());
    for (const { label, item } of this.rows) item.hidden = !searchable(label).includes(wanted);
    const noMatch = this.rows.every(({ item }) => item.hidden);
    this.noMatch.textContent = noMatch ? `No channel matches “${typed}”.` : "";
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

// The entries of someone's Weldon result that are not ours, one at a time.

import { button, fill, group, h, icon } from "./dom.js";
import { numbersIn } from "./spans.js";

export class Differences {
  /** `onTurn` is called with a difference's sample and channel, our instance or -1, and its rank. */
  constructor(data, source, onTurn) {
    Object.assign(this, data, { source, onTurn, current: 0, listed: data.ours.shape[0] });
    this.words = h("p", { ariaLive: "polite" });
    const buttons = group(
      button("Previous difference", () => this.show(this.current - 1), icon("back")),
      button("Next difference", () => this.show(this.current + 1)),
    );
    this.element = h("section.difference", {}, buttons, this.words);
  }

  show(number) {
    const { source, listed } = this;
    this.current = (number + listed) % listed;
    const at = [this.current];
    const series = numbersIn([0, source.series.length]).map((axis) =>
      this.series.at([axis, ...at]),
    );
    const instance = this.ourMask ? Number(this.ourMask.at(at)) : -1;
    const side = this.isLow?.at(at) ? "lowest" : "highest";
    const rank = this.ranks && Number(this.ranks.at(at));
    this.onTurn(series, instance, side, rank);
    let [ours, theirs] = [this.ours.text(at), this.theirs.text(at)];
    if (this.ourMask) ours += instance < 0 ? " (padding)" : `, instance ${instance}`;
    if (this.theirMask) theirs += `, instance ${this.theirMask.text(at)}`;
    const count = `Difference ${this.current + 1} of ${this.total.toLocaleString("en")}`;
    const held = listed < this.total ? ` (this page has ${listed.toLocaleString("en")})` : "";
    fill(
      this.words,
      h("b", {}, `${count}${held}: `),
      `${this.#where(series, side, rank)}. Ours is ${ours}. `,
      h("b.wrong", {}, `Theirs is ${theirs}.`),
    );
  }

  #where(series, side, rank) {
    const { source } = this;
    const parts = source.sampleNouns.map((noun, axis) => `${noun} ${series[axis]}`);
    if (source.channelCount > 1) parts.push(`channel ${source.labelOf(series.at(-1))}`);
    if (!this.ranks) return [...parts, `the score at k = ${this.k}`].join(", ");
    return [...parts, `rank ${rank.toLocaleString("en")} of the ${side}`].join(", ");
  }
}

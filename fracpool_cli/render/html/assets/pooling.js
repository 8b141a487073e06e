// The page of a fractional pooling, a comparison, or a grid alone.

import {
  boxOf,
  flatIndex,
  lengthOf,
  ordinal,
  placeAt,
  placeOfIndex,
  samePlace,
  sizeOf,
  unpacked,
} from "./arrays.js";
import { GESTURES } from "./camera.js";
import {
  button,
  differenceButtons,
  fill,
  group,
  h,
  icon,
  legendKey,
  slider,
  toggle,
} from "./dom.js";
import { start, viewerLayout } from "./page.js";
import { Stage } from "./panel.js";
import {
  drawInput,
  drawOutput,
  drawWindowBars,
  MOVED,
  SHARED,
  showsWindows,
} from "./pooling-drawing.js";
import { introduction, reading } from "./pooling-reading.js";
import { PoolingState } from "./pooling-state.js";
import { Ranks } from "./ranks.js";
import { capitalised } from "./text.js";
import { tableRows } from "./window.js";

const PLAY_MILLISECONDS = 550;
/** Cells of this many pixels are easy to tell apart. */
const CLEAR_CELL = 15;
const KEYS = [
  ["Space", "Play or pause"],
  ["[  ]", "Previous and next window"],
];
const WORDS = [
  ["Scheme", "The rule that places the windows"],
  ["u", "A number between 0 and 1, which decides where the longer steps fall"],
  ["Seed", "Gives the same grid again"],
  ["Kernel", "A fixed size for all windows"],
  ["Coverage", "The share of the input that lies in a window"],
  ["Index", "An element's number, counted row by row from 0"],
  ["Mask", "The index of an output's winner"],
];

class PoolingPage {
  constructor(data) {
    Object.assign(this, { data, state: new PoolingState(data), sliderUpdates: [] });
    const { source } = this.state;
    this.differs = this.state.result.theirs?.differs.data.includes(1);
    if (data.winnerColour) document.documentElement.style.setProperty("--won", data.winnerColour);
    this.stage = new Stage(source.placeBox.slice(-2), source.zoom, () => this.state.focus);
    this.subtitle = h("p.subtitle");
    this.introduction = h("span");
    this.reading = h("section.reading", { ariaLive: "polite" });
    this.reading.classList.toggle("brief", !source.raster);
    this.legend = h("footer.legend");
    this.main = h("main", {}, this.stage.element);
    this.#addPanels();
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  elements() {
    const { data, state } = this;
    const [rows, columns] = state.source.placeBox.slice(-2).map(lengthOf);
    this.stage.element.classList.toggle("stacked", columns > 3 * rows);
    const invitation = this.differs
      ? "Red frames mark where theirs differs from ours."
      : "Point at any cell, click to hold it, or press Play.";
    const { subtitle, introduction, main, reading, legend } = this;
    const controls = { moves: this.#moves(), choices: this.#choices() };
    const texts = {
      subtitle,
      introduction,
      invitation,
      gestures: [...GESTURES, ...KEYS],
      words: WORDS,
    };
    this.#describe();
    this.update();
    return viewerLayout(data, state.source, { ...texts, ...controls, main, reading, legend });
  }

  /** Bring the texts, sliders and panels up to date with the state. */
  update() {
    const { state } = this;
    if (state.repaint()) this.#describe();
    fill(this.reading, reading(state));
    for (const updateSlider of this.sliderUpdates) updateSlider();
    this.ranks?.light(state.side === "output" ? flatIndex(state.output, state.result) : -1);
    this.stage.redraw();
  }

  /** Update, and bring the cell pointed at into view with cells of at least `scale` pixels. */
  follow(scale = 0) {
    this.stage.camera.reveal(this.state.focus, scale);
    this.update();
  }

  /** Follow, and zoom in unless the cells are already easy to tell apart. */
  closeIn() {
    this.follow(this.stage.camera.scale < CLEAR_CELL ? 2 * CLEAR_CELL : 0);
  }

  play(on) {
    const { state } = this;
    clearInterval(this.timer);
    state.playing = on;
    this.reading.ariaLive = on ? "off" : "polite";
    fill(this.playButton, icon(on ? "pause" : "play"), on ? "Pause" : "Play");
    if (on) {
      this.timer = setInterval(() => this.#advance(1), PLAY_MILLISECONDS);
      this.stage.hold(true);
      state.visit(state.output);
      this.closeIn();
    }
    this.update();
  }

  #advance(by) {
    this.state.advance(by);
    this.follow();
  }

  /** Step to another window, and hold it. */
  #step(by) {
    this.play(false);
    this.stage.hold(true);
    this.#advance(by);
  }

  #addPanels() {
    const { state, stage } = this;
    const sideOf = (side) => ({
      point: (cell, pressed) => {
        if (state.playing && !pressed) return;
        state.pointAt(side, [...state[side].slice(0, -2), ...cell]);
        this.play(false);
      },
      isChosen: (cell) => state.side === side && samePlace(cell, state[side].slice(-2)),
      plane: () => state.planes[side],
      step: (by) => {
        const move = (at, axis, place) => at + (by[axis + 2 - place.length] ?? 0);
        state.pointAt(side, state[side].map(move));
        this.play(false);
        this.follow();
      },
    });
    stage.add("Input", {
      ...sideOf("input"),
      draw: (view) => {
        drawInput(view, state);
        return !showsWindows(view, state.result) && "Zoom in to see the windows";
      },
      drawBeside: (view, axis) => drawWindowBars(view, axis, state),
      marked: () => state.focus,
    });
    const names = state.result.theirs ? { output: "Ours", theirs: "Theirs" } : { output: "Output" };
    for (const [plane, name] of Object.entries(names)) {
      stage.add(name, {
        ...sideOf("output"),
        draw: (view) => {
          drawOutput(view, state, state.planes[plane]);
          return this.ranks?.draw(view, state.planes[plane]);
        },
        ruler: (axis) => state.result.ruler(stage.camera.ruler(axis), axis - 2),
        marked: () => (sizeOf(state.outputs) ? state.outputs : boxOf([-1, -1])).slice(-2),
      });
    }
  }

  /** Write the texts that change with the planes shown, and not with the cell pointed at. */
  #describe() {
    const { source, result, variants, variant, rule, planes, firstResult } = this.state;
    const sizes = [source, result].map(({ storedSize }) => storedSize.join(" × "));
    const name = rule ? `${capitalised(rule.title)}, ` : "";
    const facts = [...variants[variant].facts, `coverage ${result.coverage}`];
    const chips = facts.map((fact) => h("span.chip", {}, fact));
    fill(this.subtitle, h("span", {}, `${name}${sizes[0]} → ${sizes[1]}`), chips);
    this.stage.panels.forEach(({ caption }, at) => {
      const depth = source.where(this.state[at ? "output" : "input"].slice(0, -2));
      const size = `${at ? sizes[1] : sizes[0]}${source.flat ? " elements" : ""}`;
      caption.textContent = depth ? `${size}, ${depth}` : size;
    });
    this.introduction.textContent = introduction(this.state);
    this.reading.style.setProperty("--rows", tableRows(this.state));
    this.#showRanks();
    const whose = source.painted().length > 1 && !rule.rankedBy;
    const winner = whose ? `winner in the ${source.labelOf(source.channel)} channel` : "winner";
    const differs = `differs from ${variants[0].facts[0]}`;
    fill(
      this.legend,
      legendKey("edge", "window"),
      legendKey("focus", "the window and output pointed at"),
      result.winners && legendKey("won", winner),
      result.winners && source.size.length > 2 && legendKey("ring", "winner on another slice"),
      result.coverage !== "100%" && legendKey("hatched", "read by nothing"),
      this.state.tintsShared && legendKey("plain", "in two windows", { background: SHARED }),
      firstResult && legendKey("plain", differs, { background: MOVED }),
      result.theirs && legendKey("wrong", "differs"),
      this.ranks?.legend(),
      source.raster && source.legend([planes.input, planes.output], result.gain),
    );
  }

  /** Show the Weldon ranks of the result, if it has any. */
  #showRanks() {
    const { state } = this;
    const { result, source } = state;
    if (this.ranked === result) return this.ranks?.update();
    this.ranks?.element.remove();
    const host = {
      stage: this.stage,
      where: (instance) => source.where(placeOfIndex(instance, result)),
      cellOf: (instance) => {
        const place = placeOfIndex(instance, result);
        return samePlace(place.slice(0, -2), state.output) ? place.slice(-2) : null;
      },
      choose: (instance, pressed) => {
        if (!pressed && !host.cellOf(instance)) return;
        state.visit(placeOfIndex(instance, result));
        if (pressed) this.closeIn();
        else this.follow();
      },
      onStep: () => this.stage.redraw(),
    };
    this.ranked = result;
    this.ranks = result.ranks && new Ranks(result.ranks, source, host);
    if (this.ranks) this.main.append(this.ranks.element);
  }

  #moves() {
    const { state } = this;
    this.playButton = h("button.primary", { type: "button" }, icon("play"), "Play");
    this.playButton.onclick = () => this.play(!state.playing);
    return [
      group(
        button("Previous window", () => this.#step(-1), icon("back")),
        this.playButton,
        button("Next window", () => this.#step(1), icon("forward")),
      ),
      this.stage.controls(),
      this.differs && differenceButtons((by) => this.#stepToDifference(by)),
      this.#resultSliders(),
    ];
  }

  #choices() {
    const { state } = this;
    const switchFor = (name) => toggle(capitalised(name), state.shown, name, () => this.update());
    const hasGaps = state.variants.some(({ stages }) => stages.some((each) => each.mayHaveGaps));
    return [
      switchFor("grid"),
      state.result.winners && switchFor("winners"),
      hasGaps && switchFor("gaps"),
      state.source.raster && state.source.controls(() => this.#keepCell()),
      this.#sliceSliders(),
      this.stage.releaseButton,
    ];
  }

  /** Stay on the cell pointed at, after another sample, channel or variant was chosen. */
  #keepCell() {
    this.state.pointAt();
    this.update();
  }

  #resultSliders() {
    const { state } = this;
    const chooseLayer = (layer) => {
      state.chooseLayer(layer);
      this.update();
    };
    const chooseVariant = (variant) => {
      state.variant = variant;
      this.#keepCell();
    };
    const layers = state.variants[0].stages.length;
    const ofLayers = (at) => `${at + 1} of ${layers}`;
    const [name, text] = state.source.raster
      ? ["Variant", String]
      : ["Scheme", (at) => state.variants[at].facts[0]?.replace("scheme ", "")];
    return [
      slider("Layer", [0, layers], state.layer, chooseLayer, ofLayers),
      slider(name, [0, state.variants.length], 0, chooseVariant, text),
    ];
  }

  #sliceSliders() {
    const { state } = this;
    const sides = [
      ["input", () => state.source.placeBox, (place) => state.pointAtInput(place)],
      ["output", () => state.result.box, (place) => state.visit(place)],
    ];
    return state.source.placeNouns.slice(0, -2).flatMap((noun, axis) =>
      sides.map(([side, box, pointAt]) => {
        const move = (value) => {
          pointAt(state[side].with(axis, value));
          this.update();
        };
        const label = `${capitalised(side)} ${noun}`;
        const control = slider(label, box()[axis], state[side][axis], move);
        this.sliderUpdates.push(() => control.show(state[side][axis], box()[axis]));
        return control;
      }),
    );
  }

  /** Step to the next or previous difference, in all planes that the page holds. */
  #stepToDifference(by) {
    const { state } = this;
    const { data, box } = state.result.theirs.differs;
    const now = ordinal(box, state.source.index(state.output));
    const near = by > 0 ? data.indexOf(1, now + 1) : data.subarray(0, now).lastIndexOf(1);
    const wrapped = by > 0 ? data.indexOf(1) : data.lastIndexOf(1);
    const index = placeAt(box, near >= 0 ? near : wrapped);
    state.source.choose(index.slice(0, state.source.series.length));
    state.visit(index.slice(state.source.series.length));
    this.stage.hold(true);
    this.closeIn();
  }

  #onKey(event) {
    const by = { "[": -1, "]": 1 }[event.key];
    if (by) this.#step(by);
    else if (event.key === " " && event.target.matches("body, canvas")) {
      event.preventDefault();
      this.play(!this.state.playing);
    }
  }
}

await start(async (data) => new PoolingPage(await unpacked(data)).elements());

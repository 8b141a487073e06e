// A canvas with numbered rulers, and the stage on which one or more of them stand.

import { holds, numbersIn } from "./arrays.js";
import { Camera, handleGestures } from "./camera.js";
import { button, group, h, icon } from "./dom.js";
import { inset, rectOf, shade } from "./marks.js";
import { onTheme, themeColours } from "./page.js";

const TOP = 26;
const CLOSE_CELL = 44;

export class Stage {
  /** `focus` gives the rows and columns that zooming should keep in view. */
  constructor(box, region, focus) {
    Object.assign(this, { focus, panels: [], pending: false, colours: themeColours() });
    this.camera = new Camera(box, region, () => this.redraw());
    this.element = h("div.stage");
    this.releaseButton = button("Release", () => this.hold(false), "Held: release");
    this.hold(false);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.hold(false));
    this.leaveRoomFor(box[0][1]);
    onTheme(() => {
      this.colours = themeColours();
      this.redraw();
    });
  }

  /**
   * Add a panel. Its `content` has these methods:
   * - `draw(view)` paints it, and may return a hint for its heading. `plane()` is what it paints.
   * - `point(cell, pressed)`, `step(by)` and `isChosen(cell)` follow the mouse and the keys.
   * - `marked()` gives the rows and columns to light on the rulers.
   * - Optionally, `ruler(axis)` replaces the camera's, `label(axis, element)` and
   *   `coordinates(axis)` number it, and `drawBeside(view, axis)` paints next to it.
   */
  add(name, content) {
    const panel = new Panel(name, this, content);
    this.panels.push(panel);
    this.element.append(panel.element);
    return panel;
  }

  /** Hold the cell pointed at, so that the mouse can move away, or release it. */
  hold(on) {
    this.held = on;
    this.releaseButton.style.visibility = on ? "visible" : "hidden";
  }

  /** Make the left margin wide enough for the longest label on its ruler. */
  leaveRoomFor(label) {
    this.left = 18 + 7 * String(label).length;
  }

  /** The size of cell at which the first panel shows its numbers. */
  get closeCell() {
    const needed = this.panels[0].content.plane()?.numberedCell ?? 0;
    return Math.max(CLOSE_CELL, (needed + 1) / Math.min(...this.camera.cellShape));
  }

  redraw() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      for (const panel of this.panels) panel.draw();
    });
  }

  zoom(factor) {
    const about = this.focus().map(([a, b], axis) => this.camera.ruler(axis).at((a + b) / 2));
    const inView = about.every((pixel, axis) => pixel >= 0 && pixel <= this.camera.pixels[axis]);
    this.camera.zoom(factor, inView ? about : undefined);
  }

  controls() {
    return group(
      button("Zoom out", () => this.zoom(1 / 2), icon("minus")),
      button("Zoom in", () => this.zoom(2), icon("plus")),
      button("Whole", () => this.camera.frame()),
      button("Close up", () => this.camera.reveal(this.focus(), this.closeCell)),
    );
  }
}

class Panel {
  constructor(name, stage, content) {
    Object.assign(this, { stage, content, caption: h("span.caption"), hint: h("span.hint") });
    const ariaLabel = `${name}. The arrow keys move from cell to cell.`;
    this.canvas = h("canvas", { tabIndex: 0, role: "application", ariaLabel });
    const frame = h("div.frame", {}, this.canvas);
    this.element = h("section.panel", {}, h("h2", {}, name, this.caption, this.hint), frame);
    const pixelOf = (event) => {
      const { top, left } = this.canvas.getBoundingClientRect();
      return [event.clientY - top - TOP, event.clientX - left - stage.left];
    };
    handleGestures(this.canvas, stage.camera, pixelOf, {
      point: (pixel, pressed) => this.#point(pixel, pressed),
      step: (by) => {
        stage.hold(true);
        content.step(by);
      },
      zoom: (factor) => stage.zoom(factor),
    });
    new ResizeObserver(([{ contentRect }]) => this.#resize(contentRect)).observe(frame);
  }

  get rulers() {
    return [0, 1].map((axis) => this.content.ruler?.(axis) ?? this.stage.camera.ruler(axis));
  }

  /** Paint the canvas. Drawing functions get all that they need as a `view`. */
  draw() {
    const context = this.canvas.getContext("2d");
    const [[y, x], { left, colours }] = [this.rulers, this.stage];
    const view = {
      context,
      y,
      x,
      box: [y.span, x.span],
      cellSize: Math.min(y.scale, x.scale),
      colours,
    };
    context.resetTransform();
    context.clearRect(0, 0, this.canvas.width, this.canvas.height);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(left, TOP);
    Object.assign(context, { textAlign: "center", textBaseline: "middle" });
    drawWithin(context, [0, 0, x.pixels, y.pixels], () => {
      // The rim keeps a picture apart from a card of its own colour.
      context.fillStyle = colours.line;
      context.fillRect(...inset(rectOf(view, view.box), -1));
      shade(view, [view.box], colours.well);
      this.hint.textContent = this.content.draw(view) || "";
    });
    // The rulers keep close to a picture that does not fill the panel.
    const [down, across] = [y, x].map((ruler) => Math.max(0, ruler.edge(ruler.first) - 3));
    context.translate(across, 0);
    drawWithin(context, [-left, 0, left, y.pixels], () => this.#drawRuler(view, 0));
    context.translate(-across, down);
    drawWithin(context, [-8, -TOP, x.pixels + 18, TOP], () => this.#drawRuler(view, 1));
    // With nothing to drag into view, a finger scrolls the page instead.
    this.canvas.style.touchAction = this.stage.camera.showsAll ? "pan-y" : "none";
    // Where element [0, 0] begins and how large cells are, for whoever drives the page.
    this.canvas.dataset.cells = [TOP + y.at(0), left + x.at(0), y.scale, x.scale].join();
  }

  #drawRuler(view, axis) {
    const { context, colours } = view;
    const ruler = axis ? view.x : view.y;
    if (!axis && ruler.bounds[1] === 1) return;
    const [from, to] = this.content.marked()[axis];
    const room = axis ? 12 + 7 * this.#label(axis, ruler.bounds[1]).length : 17;
    context.textAlign = axis ? "center" : "right";
    for (const [at, text] of this.#ticks(ruler, axis, room)) {
      const pixel = ruler.at(at + 0.5);
      if (pixel < 4 || pixel > ruler.pixels - (axis ? room / 2 - 6 : 4)) continue;
      const lit = ruler.scale >= room && from <= at && at < to;
      context.font = `${lit ? 700 : 400} 11px system-ui, sans-serif`;
      context.fillStyle = lit ? colours.focus : colours.muted;
      context.fillText(text, ...(axis ? [pixel, -17] : [-12, pixel]));
    }
    this.content.drawBeside?.(view, axis);
  }

  #label(axis, element) {
    return String(this.content.label?.(axis, element) ?? element);
  }

  /** [element, label] pairs: for each element if there is room, and else at round numbers. */
  #ticks(ruler, axis, room) {
    if (ruler.scale >= room) return ruler.elements.map((at) => [at, this.#label(axis, at)]);
    const coordinates = this.content.coordinates?.(axis);
    const [first, pitch] = coordinates ?? [0, 1];
    const step = roundStep((1.6 * room * pitch) / ruler.scale);
    return numbersIn(ruler.span.map((end) => Math.ceil((first + end * pitch) / step))).map((n) => {
      const at = (n * step - first) / pitch;
      return [at, coordinates ? Number((n * step).toPrecision(12)) : this.#label(axis, at)];
    });
  }

  #point(pixel, pressed) {
    const { rulers, stage, content } = this;
    const cell = rulers.map((ruler, axis) => Math.floor(ruler.element(pixel[axis])));
    const inView = rulers.map((ruler) => ruler.span);
    if (Math.min(...pixel) < 0 || !holds(inView, cell)) return;
    if (pressed) stage.hold(!(stage.held && content.isChosen(cell)));
    if (pressed || !stage.held) content.point(cell, pressed);
  }

  #resize({ width, height }) {
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    this.stage.camera.resize([height - TOP, width - this.stage.left]);
    this.draw();
  }
}

/** Call `draw` with the canvas clipped to a rectangle. */
function drawWithin(context, rect, draw) {
  context.save();
  context.beginPath();
  context.rect(...rect);
  context.clip();
  draw();
  context.restore();
}

/** The least of 1, 2, 5, 10, 20 and so on that reaches `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

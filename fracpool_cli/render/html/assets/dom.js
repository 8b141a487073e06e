// Elements and controls. Strings only ever become text nodes, so no name can act as markup.

import { clamp } from "./arrays.js";

/** Make an element. `kind` is a tag with classes, as in "p.note". */
export function h(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "style") Object.assign(element.style, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

/** Replace an element's children. Those that are null or false are left out. */
export function fill(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...present);
  return element;
}

const ICONS = {
  play: "M7 4.5v15l12-7.5z",
  pause: "M6.5 5h4v14h-4zM13.5 5h4v14h-4z",
  back: "M6 5h2.5v14H6zM19 5v14L9 12z",
  forward: "M15.5 5H18v14h-2.5zM5 5v14l10-7z",
  plus: "M11 5h2v6h6v2h-6v6h-2v-6H5v-2h6z",
  minus: "M5 11h14v2H5z",
  theme: "M12 3a9 9 0 100 18 9 9 0 000-18zm0 2v14a7 7 0 010-14z",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [make("svg"), make("path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", ICONS[name]);
  path.setAttribute("fill-rule", "evenodd");
  return fill(svg, path);
}

/** A button. One that shows an icon as its `content` has `label` as its tooltip. */
export function button(label, onclick, content = label) {
  const named = content === label ? {} : { ariaLabel: label, title: label };
  return h("button", { type: "button", onclick, ...named }, content);
}

/** A switch for the property `name` of `owner`. */
export function toggle(label, owner, name, onChange) {
  const input = h("input", { type: "checkbox", role: "switch", checked: owner[name] });
  input.onchange = () => {
    owner[name] = input.checked;
    onChange();
  };
  return h("label.toggle", {}, input, label);
}

/** A slider over a span of whole numbers, which `show` moves. It hides if there is no choice. */
export function slider(label, [start, stop], value, onChange, text = String) {
  const input = h("input", { type: "range", ariaLabel: label });
  const shown = h("output");
  const element = h("label.slider", {}, label, input, shown);
  element.show = (now, span = [start, stop]) => {
    [start, stop] = span;
    Object.assign(input, { min: start, max: stop - 1, value: now, ariaValueText: text(now) });
    shown.textContent = text(now);
    element.hidden = stop - start < 2;
  };
  input.oninput = () => {
    element.show(input.valueAsNumber);
    onChange(input.valueAsNumber);
  };
  element.show(value);
  return element;
}

/** A drop-down list of [value, text] pairs, which `show` sets. */
export function chooser(label, options, onChange) {
  const choices = options.map(([value, text]) => h("option", { value }, text));
  const select = h("select", { ariaLabel: label, onchange: () => onChange(select.value) }, choices);
  return h("label.chooser", { show: (value) => (select.value = value) }, label, select);
}

export const group = (...controls) => h("div.group", {}, controls);

/** The two buttons that go through a comparison's differences. `step` gets -1 or 1. */
export function differenceButtons(step) {
  const back = button("Previous difference", () => step(-1), icon("back"));
  const next = button("Next difference", () => step(1));
  return group(back, next);
}

export const searchBox = (placeholder, properties) =>
  h("input", { type: "search", placeholder, ariaLabel: "Find", ...properties });

const LIST_STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -1e9, End: 1e9 };

/** A list of `listButton`s that is one tab stop. Within it, the arrow keys press the buttons. */
export function buttonList(ariaLabel, items) {
  const list = h("ol.buttons", { tabIndex: 0, ariaLabel }, items);
  list.onkeydown = (event) => {
    const buttons = [...list.querySelectorAll("li:not([hidden]) button")];
    if (!(event.key in LIST_STEPS) || !buttons.length) return;
    event.preventDefault();
    let now = buttons.indexOf(event.target);
    if (now < 0) now = buttons.findIndex(({ ariaCurrent }) => ariaCurrent === "true");
    const next = buttons[clamp(now + LIST_STEPS[event.key], 0, buttons.length - 1)];
    next.focus();
    next.click();
  };
  return list;
}

export const listButton = (properties, ...children) =>
  h("button", { type: "button", tabIndex: -1, ...properties }, children);

/** Mark a list's button as the current one, or not. Only the list scrolls to it, not the page. */
export function markCurrent(button, isCurrent) {
  button.ariaCurrent = isCurrent;
  if (!isCurrent) return;
  const list = button.closest("ol");
  const lowest = button.offsetTop + button.offsetHeight - list.clientHeight;
  list.scrollTop = clamp(list.scrollTop, lowest, button.offsetTop);
}

/** Show [name, text] pairs in a row. */
export function factList(facts) {
  const item = ([name, text]) => h("div", {}, h("dt", {}, name), h("dd", {}, text));
  return h("dl.facts", {}, facts.filter(Boolean).map(item));
}

export const legendKey = (kind, text, style = {}) =>
  h("span.key", {}, h(`i.swatch.${kind}`, { style }), text);

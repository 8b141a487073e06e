// Elements and controls. Strings only ever become text nodes, so no name can act as markup.

/** `kind` is a tag with classes, as in "p.note". Children that are null or false are left out. */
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

export function button(label, onclick, content = label) {
  const named = content === label ? {} : { ariaLabel: label, title: label };
  return h("button", { type: "button", onclick, ...named }, content);
}

export function toggle(label, checked, onChange) {
  const input = h("input", { type: "checkbox", role: "switch", checked });
  input.onchange = () => onChange(input.checked);
  return h("label.toggle", {}, input, label);
}

/** Whole numbers from `start` up to `stop`. With only one to choose from, it is hidden. */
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

/** `options` are [value, text] pairs. */
export function chooser(label, options, onChange) {
  const choices = options.map(([value, text]) => h("option", { value }, text));
  const select = h("select", { ariaLabel: label, onchange: () => onChange(select.value) }, choices);
  return h("label.chooser", { show: (value) => (select.value = value) }, label, select);
}

export const group = (...controls) => h("div.group", {}, controls);

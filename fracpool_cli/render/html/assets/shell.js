// What all pages share: starting up, the heading, the theme and the help.

import { button, h, icon } from "./dom.js";

/** Show the elements that `build` makes of the page's data, or else say what went wrong. */
export async function start(build) {
  const [opening, data] = ["opening", "data"].map((id) => document.getElementById(id));
  try {
    opening.replaceWith(...(await build(JSON.parse(data.textContent))).filter(Boolean));
    data.remove();
  } catch (error) {
    opening.textContent = `This browser could not open the page: ${error.message}`;
    throw error;
  }
}

export function heading(title, subtitle, ...tools) {
  const theme = button("Switch between light and dark", switchTheme, icon("theme"));
  const names = h("div.names", {}, h("h1", {}, title), subtitle);
  return h("header", {}, names, h("div.tools", {}, tools, theme));
}

/** `moves` stay in reach on a phone, while `choices` scroll with the page. */
export const toolbar = (moves, choices) =>
  h(
    "nav.toolbar",
    { ariaLabel: "Controls" },
    h("div.moves", {}, moves),
    h("div.choices", {}, choices),
  );

/** What a comparison found, if the page is of one. */
export const verdict = (lines = []) =>
  lines.length > 0 && h("aside.notice", {}, h("div", {}, ...lines.map((line) => h("p", {}, line))));

/** A button, and the panel that it opens. Both lists are of [term, meaning] pairs. */
export function help(gestures, words) {
  const section = (title, pairs) => [
    h("h2", {}, title),
    h("dl", {}, ...pairs.map(([term, meaning]) => [h("dt", {}, term), h("dd", {}, meaning)])),
  ];
  const sections = [section("Getting around", gestures), section("Words", words)];
  const panel = h("div.help", { popover: "auto" }, sections);
  return [h("button", { type: "button", popoverTargetElement: panel }, "Help"), panel];
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const themeListeners = [];
let switched = false;

function switchTheme() {
  switched = !switched;
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = prefersDark.matches === switched ? "light" : "dark";
  for (const listener of themeListeners) listener();
}

export function setColour(name, colour) {
  document.documentElement.style.setProperty(`--${name}`, colour);
}

export const onTheme = (listener) => themeListeners.push(listener);

/** The theme's colours, for drawing on a canvas. */
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const names = "ink muted card well line accent focus won highest lowest tint".split(" ");
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

prefersDark.addEventListener("change", applyTheme);
applyTheme();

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

/** What the link to this page asked for, after its "#". */
export const asked = new URLSearchParams(location.hash.slice(1));

/** A link to another of our pages. It carries the theme, as files may not share their storage. */
export function pageLink(kind, path, options, ...children) {
  const link = h(kind, {}, children);
  const aim = () => {
    const all = new URLSearchParams(options);
    if (chosenTheme) all.set("theme", chosenTheme);
    link.href = String(all) ? `${path}#${all}` : path;
  };
  aim();
  for (const event of ["pointerdown", "focus", "click"]) link.addEventListener(event, aim);
  return link;
}

/** `page` has a title, and may have the address of its folder's index. */
export function heading({ title, index }, subtitle, ...tools) {
  const theme = button("Switch between light and dark", switchTheme, icon("theme"));
  const names = h("div.names", {}, h("h1", {}, title), subtitle);
  const back = index && pageLink("a.button", index, {}, "Index");
  return h("header", {}, names, h("div.tools", {}, back, tools, theme));
}

/** On a phone, `moves` stand above the panels and `choices` below them. */
export const toolbar = (moves, choices) =>
  h(
    "nav.toolbar",
    { ariaLabel: "Controls" },
    h("div.moves", {}, moves),
    h("div.choices", {}, choices),
  );

/** What a comparison found, if the page is of one. */
export const verdict = (lines = []) =>
  lines.length > 0 &&
  h("aside.notice.verdict", {}, h("div", {}, ...lines.map((line) => h("p", {}, line))));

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
const THEME_KEY = "fracpool-theme";
let chosenTheme = null;

/** A browser may forbid storage. The theme then lasts as far as links carry it. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function chooseTheme(theme) {
  chosenTheme = theme;
  withStorage((storage) => storage.setItem(THEME_KEY, theme));
  applyTheme();
}

function switchTheme() {
  chooseTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
}

function recallTheme() {
  chosenTheme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? chosenTheme;
  applyTheme();
}

function applyTheme() {
  document.documentElement.dataset.theme = chosenTheme ?? (prefersDark.matches ? "dark" : "light");
  for (const listener of themeListeners) listener();
}

export function setColour(name, colour) {
  document.documentElement.style.setProperty(`--${name}`, colour);
}

export const onTheme = (listener) => themeListeners.push(listener);

/** The theme's colours, for drawing on a canvas. */
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const names = "ink muted card well line accent focus won highest lowest tint wrong".split(" ");
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

prefersDark.addEventListener("change", applyTheme);
addEventListener("pageshow", recallTheme);
recallTheme();
if (asked.has("theme")) {
  chooseTheme(asked.get("theme"));
  // Left in the address, it would undo a later switch when the page is opened again.
  asked.delete("theme");
  history.replaceState(history.state, "", `#${asked}`);
}

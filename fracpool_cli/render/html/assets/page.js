// What all pages share: starting up, links, the heading, the help and the theme.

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

/** The options in this page's address, after its "#". */
export const linkOptions = new URLSearchParams(location.hash.slice(1));

/** Change the options in the address, so that a reload or the browser's Back finds them. */
export const setLinkOptions = (options) =>
  history.replaceState(null, "", `#${new URLSearchParams(options)}`);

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

/** The title and the tools. The link to a folder's `index` restores the choices made there. */
export function heading({ title, index }, subtitle, ...tools) {
  const theme = button("Switch between light and dark", switchTheme, icon("theme"));
  const breakable = title.split(/(?<=\/)/).map((part) => [part, h("wbr")]);
  const names = h("div.names", {}, h("h1", {}, breakable), subtitle);
  const back = index && pageLink("a.button", index, linkOptions.get("index") ?? "", "Index");
  return h("header", {}, names, h("div.tools", {}, back, tools, theme));
}

/** Lay out a pooling or Weldon page. On a phone, `moves` stay above the panels, and `choices` go below. */
export function viewerLayout(data, source, parts) {
  const verdict = (data.verdict ?? []).map((line) => h("p", {}, line));
  const controls = [h("div.moves", {}, parts.moves), h("div.choices", {}, parts.choices)];
  return [
    heading(data, parts.subtitle, help(parts.gestures, parts.words)),
    verdict.length > 0 && h("aside.notice.verdict", {}, verdict),
    h("p.introduction", {}, parts.introduction, " ", h("b", {}, parts.invitation)),
    source.notice(data.notes),
    h("nav.toolbar", { ariaLabel: "Controls" }, controls),
    parts.differences,
    h("div.workspace", {}, parts.main, parts.reading),
    parts.legend,
  ];
}

/** The Help button, and the panel that it opens. Both lists are of [term, meaning] pairs. */
function help(gestures, words) {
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
const COLOURS = "ink muted card well line accent focus won highest lowest tint".split(" ");
const THEME_KEY = "fracpool-theme";
let chosenTheme = null;

/** Use the browser's storage, if it allows that. If not, only links carry the theme. */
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

export const onTheme = (listener) => themeListeners.push(listener);

/** The theme's colours, for drawing on a canvas. */
export function themeColours() {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

prefersDark.addEventListener("change", applyTheme);
addEventListener("pageshow", recallTheme);
recallTheme();
if (linkOptions.has("theme")) {
  chooseTheme(linkOptions.get("theme"));
  // Left in the address, it would undo a later switch when the page is opened again.
  linkOptions.delete("theme");
  setLinkOptions(linkOptions);
}

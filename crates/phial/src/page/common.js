// What every page shares: its data, making elements, and the choice of light or dark.

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => document.getElementById(id);

const data = JSON.parse(byId("data").textContent);

/** @typedef {Node | string | false | null | undefined} Child A string is always text, never markup. */

/**
 * Gives an element attributes, listeners (`onclick`) and children.
 * @template {Element} T
 * @param {T} element @param {Record<string, unknown>} attributes @param {(Child | Child[])[]} children
 * @returns {T}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** @param {string} tag @param {Record<string, unknown>} attributes @param {...(Child | Child[])} children */
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {Element} element @param {...(Child | Child[])} children */
function replace(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

/** The names whose flag is set, as a class attribute. @param {Record<string, unknown>} flags */
const classes = (flags) =>
  Object.keys(flags)
    .filter((name) => flags[name])
    .join(" ");

/** @param {number} number */
const figure = (number) => number.toLocaleString("en-US");

/** Hues a golden angle apart, so that neighbours differ. @param {number} index */
const hue = (index) => Math.round(250 + index * 137.5) % 360;

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

byId("theme").addEventListener("click", switchTheme);
byId("title").textContent = byId("title").title = data.title;
document.title = `${data.title} · phial`;

// What stands in place of the cards while there are none to show, and the line that says what is wrong.

import { make, part } from "./dom.js";

/**
 * @param {string} title
 * @param {(Node | string)[]} details
 */
export function showSplash(title, ...details) {
  part("splash", HTMLElement).replaceChildren(make("h2", {}, title), ...details);
  showCards(false);
}

/** @param {boolean} [areShown] */
export function showCards(areShown = true) {
  part("splash", HTMLElement).hidden = areShown;
  for (const it of document.querySelectorAll("main, #filters, #tools, #count, #skip"))
    it.toggleAttribute("hidden", !areShown);
}

/**
 * @param {string} table
 * @param {{done: number, total: number}} progress
 */
export function showIndexing(table, { done, total }) {
  const bar = make("progress", { "aria-label": "Indexing" });
  if (total > 0) bar.value = done / total;
  const advice = make(
    "p",
    {},
    "To skip this next time, make an index with ",
    make("code", {}, "bitsift index"),
    ".",
  );
  showSplash(`Indexing ${table}`, bar, advice);
}

/**
 * The cards stay, dimmed, since they are not of the present filters.
 * @param {string} text Empty if all is well.
 */
export function showTrouble(text) {
  const line = part("trouble", HTMLElement);
  line.textContent = text;
  line.hidden = !text;
  document.body.classList.toggle("stale", Boolean(text));
}

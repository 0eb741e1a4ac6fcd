// The top of the page: how many rows are selected, their measure, and the legend.

import { make, part } from "./dom.js";
import { amount, counted, duration, share } from "./format.js";

/** @import { Value } from "./api.js" */

/**
 * @typedef {object} Summary
 * @property {number} count The selected rows.
 * @property {number} total All rows.
 * @property {boolean} isFiltered
 * @property {Value} measure
 * @property {string} measureName Empty if rows are counted.
 * @property {number} milliseconds The server's time.
 */

/** @param {Summary} summary */
export function drawSummary({ count, total, isFiltered, measure, measureName, milliseconds }) {
  const figure = (/** @type {Value | number} */ value, /** @type {string} */ words) =>
    make("span", {}, make("b", {}, amount(value)), ` ${words}`);
  const rows = total === 1 ? "row" : "rows";
  const parts = [
    figure(count, isFiltered ? `of ${counted(total, "row")} · ${share(count, total)}` : rows),
  ];
  if (measureName) parts.push(figure(measure, measureName));
  if (isFiltered && count === 0) parts.push(make("span", {}, "No row meets all the filters"));
  const line = part("count", HTMLElement);
  Object.assign(line.dataset, { count, measure: measure ?? "" });
  line.replaceChildren(...parts);

  const title =
    "Counts and sums are drawn as shares of their own totals, so that a small selection shows its shape";
  const keys = [
    make("span", { class: "key own", title }, "selection"),
    make("span", { class: "key whole", title }, "all rows"),
  ];
  const time = make(
    "span",
    { class: "time", title: "The time that bitsift took" },
    duration(milliseconds),
  );
  part("legend", HTMLElement).replaceChildren(...(isFiltered ? keys : []), time);
  document.body.classList.toggle("narrowed", isFiltered);
}

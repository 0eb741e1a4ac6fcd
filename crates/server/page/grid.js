// Rows as a table, and the buttons that page through them.

import { button, fill, make } from "./dom.js";
import { amount, shown } from "./format.js";
import { isNumber } from "./types.js";

/** @import { Result } from "./api.js" */

/** @typedef {{sort: string, isDescending: boolean, choose: (column: string) => void}} Order */

/**
 * @param {HTMLElement} parent
 * @param {Result} result
 * @param {string} ifEmpty
 * @param {Order} [order] With it, the names are buttons that sort.
 */
export function drawGrid(parent, { columns, rows, error }, ifEmpty, order) {
  if (error) return fill(parent, [make("pre", { class: "trouble" }, error)]);
  const kinds = columns.map((it) => ({ class: isNumber(it.type) ? "number" : "" }));
  const heads = columns.map(({ name, type }, at) => {
    const label = [make("bdi", {}, name), make("small", {}, type)];
    const content = order
      ? [button({ "data-key": `sort ${name}` }, () => order.choose(name), ...label)]
      : label;
    const head = make("th", { scope: "col", ...kinds[at] }, ...content);
    if (order?.sort === name)
      head.setAttribute("aria-sort", order.isDescending ? "descending" : "ascending");
    return head;
  });
  const cell = (/** @type {string | null} */ value, /** @type {number} */ at) => {
    const element = make("td", kinds[at], shown(value));
    if (value && value.length > 40) element.title = value.slice(0, 2000);
    return element;
  };
  const body = make("tbody", {}, ...rows.map((row) => make("tr", {}, ...row.map(cell))));
  const table = make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body);
  fill(parent, rows.length > 0 ? [table] : [table, make("p", { class: "nothing" }, ifEmpty)]);
}

/**
 * @param {HTMLElement} parent
 * @param {{page: number, size: number, total: number}} place
 * @param {(page: number) => void} turn
 */
export function drawPager(parent, { page, size, total }, turn) {
  const last = Math.max(0, Math.ceil(total / size) - 1);
  const step = (
    /** @type {string} */ name,
    /** @type {string} */ sign,
    /** @type {number} */ to,
  ) => {
    const element = button(
      { "aria-label": `${name} page`, "data-key": name },
      () => turn(to),
      sign,
    );
    element.disabled = to < 0 || to > last || to === page;
    return element;
  };
  const [from, to] = [page * size + 1, Math.min(total, (page + 1) * size)];
  const range = make(
    "span",
    {},
    from <= to ? `${amount(from)}–${amount(to)} of ${amount(total)}` : "",
  );
  const steps = [
    step("First", "«", 0),
    step("Previous", "‹", page - 1),
    step("Next", "›", page + 1),
    step("Last", "»", last),
  ];
  fill(parent, last > 0 || page > 0 ? [range, ...steps] : [range]);
}

// What the cards of all columns share: a title, the share of NULLs, and a way to clear the filter.

import { button, make } from "./dom.js";
import { counted, share } from "./format.js";

/** @import { Field } from "./fields.js" */
/** @import { Pair } from "./scale.js" */
/** @import { Rows } from "./sql.js" */
/** @import { Store } from "./state.js" */

/**
 * The rows that one card is about: those that all other filters keep, and all rows.
 * @typedef {{own: Rows, whole: Rows, isAdditive: boolean}} View
 */
/** @typedef {View & {totals: Pair, rows: number, nulls: number}} Measured */

export class Card {
  body = make("div", { class: "body" });
  footer = make("footer");
  #trouble = make("p", { class: "trouble", hidden: "" });
  #clear;
  #nulls;
  #noNulls;

  /**
   * @param {Field} column
   * @param {Store} store
   */
  constructor(column, store) {
    this.column = column;
    this.store = store;
    const { name, type } = column;
    this.#clear = button(
      { class: "clear", "aria-label": `Clear the filter on ${name}` },
      () => {
        store.setFilter(name, undefined);
        this.element.focus({ preventScroll: true });
      },
      "Clear",
    );
    this.#nulls = button({ class: "nulls" }, (event) => store.toggle(name, null, event.altKey));
    const exclude = { class: "exclude", "aria-label": "Exclude NULL", title: "Exclude NULL" };
    this.#noNulls = button(exclude, () => store.toggle(name, null, true));
    this.footer.append(make("span", { class: "missing" }, this.#noNulls, this.#nulls));
    const title = make("h2", { title: name }, make("bdi", {}, name));
    this.header = make("header", {}, title, make("span", { class: "type" }, type), this.#clear);
    const attributes = { class: "card", "aria-label": name, "data-column": name, tabindex: "-1" };
    this.element = make("section", attributes, this.header, this.body, this.#trouble, this.footer);
  }

  get filter() {
    return this.store.filterOf(this.column.name);
  }

  /** Shows its own filter. That needs no answer, so it follows the mouse at once. */
  mark() {
    const { filter } = this;
    const hasNull = Boolean(filter?.values?.includes(null));
    this.#clear.hidden = !filter;
    this.element.classList.toggle("filtered", Boolean(filter));
    this.#nulls.setAttribute("aria-pressed", String(hasNull && !filter?.isExcluded));
    this.#noNulls.setAttribute("aria-pressed", String(hasNull && Boolean(filter?.isExcluded)));
  }

  /** @param {Measured} measured */
  drawNulls({ rows, nulls }) {
    this.#nulls.dataset.nulls = String(nulls);
    this.#nulls.textContent =
      nulls > 0 ? `${share(nulls, rows)} NULL` : rows > 0 ? "no NULL" : "no rows";
    this.#nulls.title = `NULL in ${counted(nulls, "row")}`;
    this.#nulls.disabled = this.#noNulls.hidden =
      nulls === 0 && !this.filter?.values?.includes(null);
    this.#nulls.style.setProperty("--share", String(nulls / (rows || 1)));
  }

  /** @param {string} [error] */
  drawTrouble(error) {
    this.#trouble.textContent = error ?? "";
    this.#trouble.hidden = !error;
    this.body.hidden = Boolean(error);
  }
}

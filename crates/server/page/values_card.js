// The card of a column of texts, tags or booleans: its top values.

import { Card } from "./card.js";
import { button, fill, make } from "./dom.js";
import { amount, brief, counted, shown } from "./format.js";
import { bars, drawBar } from "./scale.js";
import { isList } from "./types.js";

/** @import { Result, Value } from "./api.js" */
/** @import { Field } from "./fields.js" */
/** @import { Measured, View } from "./card.js" */
/** @import { Rows } from "./sql.js" */
/** @import { Store } from "./state.js" */

const [FEW, MANY] = [6, 30];
/** So many of all rows' top values are fetched, which for most columns is all of them. */
const KNOWN = 201;

const byValue = (/** @type {Result[]} */ ...results) =>
  new Map(results.flatMap((it) => it.rows).map(([value, measure]) => [value ?? "", measure]));

export class ValuesCard extends Card {
  #limit = FEW;
  /** What its last statements were made for. The user may have moved on by the time that they are answered. */
  #asked = { search: "", limit: FEW, chosen: /** @type {string[]} */ ([]) };
  #list = make("ul", { class: "values" });
  #none = make("p", { class: "nothing" });
  #size = make("span", { class: "range" });
  #search;
  #more;

  /**
   * @param {Field} column
   * @param {Store} store
   * @param {() => void} redraw
   */
  constructor(column, store, redraw) {
    super(column, store);
    const { name } = column;
    this.#search = make("input", {
      type: "search",
      placeholder: "Search",
      "aria-label": `Search ${name}`,
      hidden: "",
    });
    this.#search.addEventListener("input", () => {
      const others = store.state.searches.filter((it) => it[0] !== name);
      const { value } = this.#search;
      store.change({ searches: value ? [...others, [name, value]] : others }, `search ${name}`);
    });
    this.#more = button({ class: "link", hidden: "" }, () => {
      this.#limit = FEW + MANY - this.#limit;
      redraw();
    });
    this.header.append(this.#search);
    this.body.append(this.#list, this.#none);
    this.footer.prepend(this.#size, this.#more);
  }

  get #searched() {
    return this.store.state.searches.find((it) => it[0] === this.column.name)?.[1] ?? "";
  }

  /** @param {View} view */
  statements({ own, whole }) {
    const search = this.#searched;
    const chosen = (this.filter?.values ?? []).filter((it) => it !== null).slice(-MANY);
    this.#asked = { search, limit: this.#limit, chosen };
    // One more than is shown tells whether there are more.
    const limit = own.conditions.length > 0 || search ? this.#limit + 1 : KNOWN;
    return [own.top(this.column, { limit, search }), whole.top(this.column, { limit: KNOWN })];
  }

  /**
   * The values to show. Chosen ones stay in sight, and a few keep their order under any filter.
   * @param {Result[]} results Those of `statements`.
   */
  #values([own, whole]) {
    const { search, limit, chosen } = this.#asked;
    const first = [...byValue(whole.rows.length <= FEW && !search ? whole : own).keys()].slice(
      0,
      limit,
    );
    const others = search ? [] : chosen.filter((it) => !first.includes(it));
    return [...first, ...others];
  }

  /**
   * For shown values that those statements have left out.
   * @param {View} view
   * @param {Result[]} results
   */
  furtherStatements({ own, whole }, results) {
    const values = this.#values(results);
    const lookUp = (
      /** @type {Rows} */ rows,
      /** @type {Result} */ top,
      /** @type {number} */ limit,
    ) => {
      const known = byValue(top);
      const only = values.filter((it) => !known.has(it));
      return only.length > 0 && top.rows.length >= limit
        ? rows.top(this.column, { limit: KNOWN, only })
        : "";
    };
    return [lookUp(own, results[0], this.#asked.limit + 1), lookUp(whole, results[1], KNOWN)];
  }

  /**
   * @param {Measured} measured
   * @param {Result[]} results
   * @param {Result[][]} further Those of `furtherStatements`.
   */
  draw({ own: rows, totals, isAdditive }, results, further) {
    const [own, whole] = results.map((it, at) => byValue(it, ...further[at]));
    const [values, zero] = [this.#values(results), isAdditive ? "0" : null];
    const measure = (/** @type {Map<string, Value>} */ all, /** @type {string} */ value) =>
      all.has(value) ? all.get(value) : zero;
    const pairs = values.map((it) => ({ own: measure(own, it), whole: measure(whole, it) }));
    const sizes = bars(pairs, totals, { isAdditive, cutsSpike: false });
    fill(
      this.#list,
      values.map((value, at) => {
        const [ownBar, wholeBar] = [
          make("span", { class: "own" }),
          make("span", { class: "whole" }),
        ];
        drawBar(ownBar, sizes[at].own, "right");
        drawBar(wholeBar, sizes[at].whole, "right");
        return this.#item(value, pairs[at], [wholeBar, ownBar]);
      }),
    );

    const distinct = results[1].rows.length;
    const noun = isList(this.column.type) ? "tag" : "value";
    this.#none.hidden = values.length > 0;
    const none = rows.conditions.length > 0 ? "No selected row has" : "No row has";
    this.#none.textContent = `${none} ${this.#asked.search ? "that text" : `a ${noun}`}`;
    this.#size.textContent =
      distinct < KNOWN ? counted(distinct, noun) : `over ${KNOWN - 1} ${noun}s`;
    this.#search.hidden =
      distinct <= FEW && !this.#searched && document.activeElement !== this.#search;
    this.#more.hidden = results[0].rows.length <= FEW;
    this.#more.textContent = this.#limit === FEW ? "Show more" : "Show fewer";
    this.mark();
  }

  /**
   * @param {string} value
   * @param {import("./scale.js").Pair} pair
   * @param {HTMLElement[]} drawn
   */
  #item(value, { own, whole }, drawn) {
    const toggle = (/** @type {boolean} */ isExcluded) =>
      this.store.toggle(this.column.name, value, isExcluded);
    const title = `${value.slice(0, 300)}\n${amount(own)} in the selection, ${amount(whole)} in all rows`;
    const keep = button(
      { class: "keep", title, "data-key": `keep ${value}` },
      (event) => toggle(event.altKey),
      make("span", { class: "label" }, shown(value)),
      make("span", { class: "number" }, brief(own), make("small", {}, ` / ${brief(whole)}`)),
      make("span", { class: "track" }, ...drawn),
    );
    const label = {
      "aria-label": `Exclude ${value}`,
      title: "Exclude",
      "data-key": `exclude ${value}`,
    };
    const numbers = { "data-value": value, "data-measure": own ?? "", "data-whole": whole ?? "" };
    return make(
      "li",
      numbers,
      keep,
      button({ class: "exclude", ...label }, () => toggle(true)),
    );
  }

  /** @override */
  mark() {
    super.mark();
    const { filter } = this;
    if (this.#search.value !== this.#searched) this.#search.value = this.#searched;
    for (const item of this.#list.querySelectorAll("li")) {
      const isListed = Boolean(filter?.values?.includes(item.dataset.value ?? ""));
      const isExcluded = Boolean(filter?.isExcluded);
      item.classList.toggle("out", Boolean(filter) && isListed === isExcluded);
      item.classList.toggle("struck", isListed && isExcluded);
      item.children[0].setAttribute("aria-pressed", String(isListed && !isExcluded));
      item.children[1].setAttribute("aria-pressed", String(isListed && isExcluded));
    }
  }
}

// One table: asks for what its cards and rows need, and draws them.

import { Answers } from "./answers.js";
import { drawChips } from "./chips.js";
import { make, offer, part } from "./dom.js";
import { amount, counted, duration, share } from "./format.js";
import { drawGrid, drawPager } from "./grid.js";
import { HistogramCard } from "./histogram_card.js";
import { Rows, aggregate, columnsOf, condition, spreadOf } from "./sql.js";
import { isMoment, isNumber } from "./types.js";
import { ValuesCard } from "./values_card.js";

/** @import { Column, Result } from "./api.js" */

/** @import { Store } from "./state.js" */

const CARDS_A_PAGE = 24;
const ROWS_A_PAGE = 20;

export class Board {
  /** @type {Map<string, HistogramCard | ValuesCard>} */
  #cards = new Map();
  /** @type {Map<string, Column>} */
  #columns = new Map();
  #answers;
  #store;
  #redraw;

  /**
   * @param {string} table
   * @param {Store} store
   * @param {() => void} redraw
   */
  constructor(table, store, redraw) {
    this.table = table;
    this.#answers = new Answers(table);
    this.#store = store;
    this.#redraw = redraw;
  }

  get held() {
    return this.#answers.held;
  }

  get columns() {
    return [...this.#columns.values()];
  }

  /** @param {AbortSignal} signal */
  async open(signal) {
    const { columns, error } = (await this.#answers.ask([columnsOf(this.table)], signal))(
      columnsOf(this.table),
    );
    if (error) throw new Error(error);
    this.#columns = new Map(columns.map((it) => [it.name, it]));
  }

  /** Those of the address that are about a column of this table. */
  get #filters() {
    return this.#store.state.filters.flatMap((filter) => {
      const type = this.#columns.get(filter.column)?.type;
      return type ? [{ filter, type }] : [];
    });
  }

  /** `undefined` if rows are counted. */
  get #measure() {
    const { measure, measured } = this.#store.state;
    return aggregate(measure, this.#columns.get(measured));
  }

  /**
   * The rows that the filters keep.
   * @param {(column: string) => boolean} [counts] Whether the filter of a column is among them.
   */
  selection(counts = () => true) {
    const filters = this.#filters.filter((it) => counts(it.filter.column));
    return new Rows(
      this.table,
      filters.map((it) => condition(it.filter, it.type)),
      this.#measure ?? "count(*)",
    );
  }

  /** Draws all that follows from the state alone, and returns the cards that are shown. */
  mark() {
    const [store, { state }] = [this.#store, this.#store];
    const found = this.columns.filter((it) =>
      it.name.toLowerCase().includes(state.find.toLowerCase()),
    );
    const columns = found.slice(state.columnPage * CARDS_A_PAGE).slice(0, CARDS_A_PAGE);
    const cards = columns.map((it) => this.#cards.get(it.name) ?? this.#cardOf(it));
    const grid = part("cards", HTMLElement);
    if (cards.length === 0) {
      grid.replaceChildren(make("p", { class: "nothing" }, "No column has such a name"));
    } else if (
      cards.length !== grid.children.length ||
      cards.some((it, at) => it.element !== grid.children[at])
    ) {
      grid.replaceChildren(...cards.map((it) => it.element));
    }
    this.#cards = new Map(cards.map((it) => [it.column.name, it]));
    cards.forEach((it) => it.mark());

    part("columns", HTMLElement).hidden =
      this.#columns.size <= CARDS_A_PAGE && !state.find && !state.columnPage;
    const find = part("find", HTMLInputElement);
    if (find.value !== state.find) find.value = state.find;
    const place = { page: state.columnPage, size: CARDS_A_PAGE, total: found.length };
    drawPager(part("column-pages", HTMLElement), place, (columnPage) =>
      store.change({ columnPage }),
    );
    drawChips(this.#filters, store);
    part("sql", HTMLElement).textContent = this.selection().select();
    this.#markMeasure();
    return cards;
  }

  /** @param {Column} column */
  #cardOf(column) {
    const isOrdered = isNumber(column.type) || isMoment(column.type);
    return isOrdered
      ? new HistogramCard(column, this.#store)
      : new ValuesCard(column, this.#store, this.#redraw);
  }

  /**
   * The columns that can have this measure.
   * @param {string} measure
   */
  measurable(measure) {
    return this.columns.filter((it) => aggregate(measure, it)).map((it) => it.name);
  }

  #markMeasure() {
    const { measure, measured } = this.#store.state;
    const [kinds, columns] = [
      part("measure", HTMLSelectElement),
      part("measured", HTMLSelectElement),
    ];
    kinds.value = this.#measure ? measure : "rows";
    for (const option of kinds.options) {
      option.disabled =
        option.value !== "rows" && !this.columns.some((it) => aggregate(option.value, it));
    }
    columns.hidden = !this.#measure;
    offer(columns, this.measurable(kinds.value), measured);
  }

  /**
   * Whatever changes meanwhile, it draws the state that it began with.
   * @param {AbortSignal} signal
   */
  async draw(signal) {
    const [cards, answers] = [this.mark(), this.#answers];
    const spent = answers.milliseconds;
    await this.#chooseEdges(cards, signal);
    const { state } = this.#store;
    const names = cards.map((it) => it.column.name);
    const [selection, whole] = [this.selection(), this.selection(() => false)];
    const isAdditive = !this.#measure || state.measure !== "mean";
    const views = cards.map((card, at) => {
      const view = { own: this.selection((it) => it !== card.column.name), whole, isAdditive };
      const [totals, place] = card.filter
        ? [view.own.totals([names[at]]), 0]
        : [selection.totals(names), at];
      return { card, view, totals, place, statements: card.statements(view) };
    });
    const sort = this.#columns.has(state.sort) ? state.sort : "";
    const order = { sort, isDescending: state.isDescending };
    const shown =
      names.length > 0 ? names : this.columns.slice(0, CARDS_A_PAGE).map((it) => it.name);
    const page = selection.page(shown, {
      ...order,
      offset: state.rowPage * ROWS_A_PAGE,
      limit: ROWS_A_PAGE,
    });
    const [count, all] = [selection.totals(names), whole.totals(names)];
    const results = await answers.ask(
      [count, all, ...views.flatMap((it) => [it.totals, ...it.statements]), page],
      signal,
    );
    const failed = [count, all].map(results).find((it) => it.error);
    if (failed) throw new Error(failed.error);

    const further = views.map(({ card, view, statements }) =>
      card.furtherStatements(view, statements.map(results)),
    );
    const lacking = further.flat().filter(Boolean);
    const more = lacking.length > 0 ? await answers.ask(lacking, signal) : results;
    views.forEach(({ card, view, totals, place, statements }, at) => {
      const [own, rest] = [
        statements.map(results),
        further[at].map((it) => (it ? [more(it)] : [])),
      ];
      const { error } = [results(totals), ...own, ...rest.flat()].find((it) => it.error) ?? {};
      card.drawTrouble(error);
      if (error) return;
      const [rows, measure, ...present] = results(totals).rows[0];
      const sums = { own: measure, whole: results(all).rows[0][1] };
      const measured = {
        ...view,
        totals: sums,
        rows: Number(rows),
        nulls: Number(rows) - Number(present[place]),
      };
      card.draw(measured, own, rest);
      card.drawNulls(measured);
    });
    this.#drawCount(results(count), results(all), answers.milliseconds - spent);
    this.#drawRows(
      results(page),
      state.rowPage,
      order,
      [count, all].map((it) => Number(results(it).rows[0][0])),
    );
  }

  /**
   * @param {(HistogramCard | ValuesCard)[]} cards
   * @param {AbortSignal} signal
   */
  async #chooseEdges(cards, signal) {
    const fresh = cards.filter((it) => it instanceof HistogramCard).filter((it) => !it.edges);
    if (fresh.length === 0) return;
    const statements = fresh.map((it) => spreadOf(this.table, it.column));
    const results = statements.map(await this.#answers.ask(statements, signal));
    const failed = results.find((it) => it.error);
    if (failed) throw new Error(failed.error);
    fresh.forEach((card, at) => card.chooseEdges(results[at]));
  }

  /**
   * @param {Result} selected
   * @param {Result} all
   * @param {number} milliseconds
   */
  #drawCount(selected, all, milliseconds) {
    const [[count, measure], total] = [selected.rows[0], Number(all.rows[0][0])];
    const [line, isFiltered] = [part("count", HTMLElement), this.#filters.length > 0];
    const words = isFiltered
      ? ` of ${counted(total, "row")} · ${share(Number(count), total)}`
      : total === 1
        ? " row"
        : " rows";
    const { measure: kind, measured } = this.#store.state;
    const what = kind === "distinct" ? ` distinct ${measured}` : ` ${kind} of ${measured}`;
    const added = this.#measure ? [make("span", {}, make("b", {}, amount(measure)), what)] : [];
    if (isFiltered && count === "0") added.push(make("span", {}, "No row meets all the filters"));
    Object.assign(line.dataset, { count, measure: measure ?? "" });
    line.replaceChildren(make("span", {}, make("b", {}, amount(count)), words), ...added);

    const key = (/** @type {string} */ kind, /** @type {string} */ text) =>
      make("span", { class: `key ${kind}` }, text);
    const keys = isFiltered ? [key("own", "selection"), key("whole", "all rows")] : [];
    const legend = part("legend", HTMLElement);
    legend.title =
      "Counts and sums are drawn as shares of their own totals, so that a small selection shows its shape";
    legend.replaceChildren(
      ...keys,
      make("span", { class: "time", title: "The time that bitsift took" }, duration(milliseconds)),
    );
    document.body.classList.toggle("narrowed", isFiltered);
  }

  /**
   * @param {Result} result
   * @param {number} page
   * @param {{sort: string, isDescending: boolean}} order
   * @param {number[]} counts Of the selection, and of all rows.
   */
  #drawRows(result, page, order, [total, all]) {
    const store = this.#store;
    // Up, then down, then in the table's own order again.
    const choose = (/** @type {string} */ column) => {
      const { sort, isDescending } = store.state;
      const isSame = column === sort;
      store.change({
        sort: isSame && isDescending ? "" : column,
        isDescending: isSame && !isDescending,
        rowPage: 0,
      });
    };
    const ifEmpty =
      all === 0
        ? "This table has no rows yet"
        : total === 0
          ? "No row meets all the filters"
          : "This page is past the last row";
    drawGrid(part("rows-table", HTMLElement), result, ifEmpty, { ...order, choose });
    drawPager(part("row-pages", HTMLElement), { page, size: ROWS_A_PAGE, total }, (rowPage) =>
      store.change({ rowPage }),
    );
  }
}

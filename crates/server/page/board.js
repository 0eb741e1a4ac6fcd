// One table: asks for what its cards and rows need, and draws them.

import { Answers } from "./answers.js";
import { query } from "./api.js";
import { drawChips } from "./chips.js";
import { make, offer, part } from "./dom.js";
import { fieldsOf } from "./fields.js";
import { drawGrid, drawPager } from "./grid.js";
import { HistogramCard } from "./histogram_card.js";
import { Rows, aggregate, condition, describe, endsOf, spreadOf, typesOf } from "./sql.js";
import { drawSummary } from "./summary.js";
import { isMoment, isNumber, isWhole } from "./types.js";
import { ValuesCard } from "./values_card.js";

/** @import { Result } from "./api.js" */
/** @import { Field } from "./fields.js" */

/** @import { Store } from "./state.js" */

const CARDS_A_PAGE = 24;
const ROWS_A_PAGE = 20;
const MOST_COLUMNS = 100_000;
/** Whole numbers that are far apart, and no more than this, are codes and get a list. */
const MOST_CODES = 12;

export class Board {
  /** @type {Map<string, HistogramCard | ValuesCard>} */
  #cards = new Map();
  /** @type {Map<string, Field>} */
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
    const ask = async (/** @type {string} */ sql) => {
      const { results } = await query([sql], MOST_COLUMNS, signal, this.held);
      if (results[0].error) throw new Error(results[0].error);
      return results[0];
    };
    // The first request has the server hold the table.
    await this.#answers.ask([], signal);
    const fields = fieldsOf(this.table, (await ask(describe(this.table))).rows);
    const { columns } = await ask(typesOf(this.table, fields));
    this.#columns = new Map(fields.map((it, at) => [it.name, { ...it, type: columns[at].type }]));
  }

  /** Those of the address that are about a column of this table. */
  get #filters() {
    return this.#store.state.filters.flatMap((filter) => {
      const field = this.#columns.get(filter.column);
      return field ? [{ filter, field }] : [];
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
    const { sort, isDescending } = this.#store.state;
    const filters = this.#filters.filter((it) => counts(it.filter.column));
    return new Rows(
      this.table,
      filters.map((it) => condition(it.filter, it.field)),
      this.#measure ?? "count(*)",
      { by: this.#columns.get(sort), isDescending },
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
    drawChips(store, (column) => this.#columns.get(column)?.type);
    part("sql", HTMLElement).textContent = this.selection().select();
    this.#markMeasure();
    return cards;
  }

  /** @param {Field} column */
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
    const [answers, spent] = [this.#answers, this.#answers.milliseconds];
    let cards;
    do cards = this.mark();
    while (await this.#chooseEdges(cards, signal));
    const { state } = this.#store;
    const columns = cards.map((it) => it.column);
    const [selection, whole] = [this.selection(), this.selection(() => false)];
    const of = state.measure === "distinct" ? "distinct" : `${state.measure} of`;
    const measureName = this.#measure ? `${of} ${state.measured}` : "";
    const isAdditive = !this.#measure || state.measure !== "mean";
    const views = cards.map((card, at) => {
      const view = { own: this.selection((it) => it !== card.column.name), whole, isAdditive };
      const [totals, place] = card.filter
        ? [view.own.totals([card.column]), 0]
        : [selection.totals(columns), at];
      return { card, view, totals, place, statements: card.statements(view) };
    });
    const sort = this.#columns.has(state.sort) ? state.sort : "";
    const order = { sort, isDescending: state.isDescending };
    const shown = columns.length > 0 ? columns : this.columns.slice(0, CARDS_A_PAGE);
    const page = selection.page(shown, state.rowPage * ROWS_A_PAGE, ROWS_A_PAGE);
    const [count, all] = [selection.totals(columns), whole.totals(columns)];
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
    const [[selected, measure], [total]] = [count, all].map((it) => results(it).rows[0]);
    const counts = { count: Number(selected), total: Number(total) };
    const [isFiltered, milliseconds] = [
      selection.conditions.length > 0,
      answers.milliseconds - spent,
    ];
    drawSummary({ ...counts, isFiltered, measure, measureName, milliseconds });
    this.#drawRows(results(page), state.rowPage, order, counts);
  }

  /**
   * Returns whether any card lacked them.
   * @param {(HistogramCard | ValuesCard)[]} cards
   * @param {AbortSignal} signal
   */
  async #chooseEdges(cards, signal) {
    const fresh = cards.filter((it) => it instanceof HistogramCard).filter((it) => !it.edges);
    if (fresh.length === 0) return false;
    const statements = fresh.map(({ column }) =>
      [spreadOf, endsOf].map((it) => it(this.table, column)),
    );
    const results = await this.#answers.ask(statements.flat(), signal);
    const failed = statements
      .flat()
      .map(results)
      .find((it) => it.error);
    if (failed) throw new Error(failed.error);
    fresh.forEach((card, at) => card.chooseEdges(statements[at].map(results)));

    // Only those whose quantiles repeat can have few values, and only wide bins would mix those up.
    const suspects = fresh.filter(
      ({ column, edges = [] }, at) =>
        isWhole(column.type) &&
        edges.length > 1 &&
        BigInt(edges[edges.length - 1]) - BigInt(edges[0]) >= edges.length &&
        new Set(results(statements[at][0]).rows[0]).size < 6,
    );
    const tops = suspects.map((it) =>
      this.selection(() => false).top(it.column, { limit: MOST_CODES + 1 }),
    );
    const values = tops.length > 0 ? tops.map(await this.#answers.ask(tops, signal)) : [];
    for (const { column } of suspects.filter((_, at) => values[at].rows.length <= MOST_CODES)) {
      this.#cards.set(column.name, new ValuesCard(column, this.#store, this.#redraw));
    }
    return true;
  }

  /**
   * @param {Result} result
   * @param {number} page
   * @param {{sort: string, isDescending: boolean}} order
   * @param {{count: number, total: number}} counts Of the selection, and of all rows.
   */
  #drawRows(result, page, order, { count, total }) {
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
    const ifSome = count === 0 ? "No row meets all the filters" : "This page is past the last row";
    const ifEmpty = total === 0 ? "This table has no rows yet" : ifSome;
    drawGrid(part("rows-table", HTMLElement), result, ifEmpty, { ...order, choose });
    drawPager(
      part("row-pages", HTMLElement),
      { page, size: ROWS_A_PAGE, total: count },
      (rowPage) => store.change({ rowPage }),
    );
  }
}

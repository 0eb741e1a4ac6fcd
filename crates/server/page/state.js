// What the user has chosen. It lives in the address, after the #.

/** @import { Value } from "./api.js" */

/**
 * It keeps the rows that have one of `values`, or else those in a range, or if `isExcluded` all others.
 * @typedef {{column: string, values?: Value[], from?: string, below?: string, isExcluded?: boolean}} Filter
 */

/**
 * @typedef {object} State
 * @property {string} table
 * @property {Filter[]} filters
 * @property {string} measure One of rows, sum, mean and distinct.
 * @property {string} measured Its column.
 * @property {string[][]} searches A column and what its values must contain.
 * @property {string} find What the names of the shown columns must contain.
 * @property {number} columnPage
 * @property {string} sort
 * @property {boolean} isDescending
 * @property {number} rowPage
 * @property {string} query
 */

/** @type {State} */
export const BLANK = {
  table: "",
  filters: [],
  measure: "rows",
  measured: "",
  searches: [],
  find: "",
  columnPage: 0,
  sort: "",
  isDescending: false,
  rowPage: 0,
  query: "",
};

/** Browsers refuse a page that rewrites its address at every move of the mouse. */
const PAUSE = 150;

const isText = (/** @type {unknown} */ it) => typeof it === "string";

/** @param {Partial<Filter> | null} it */
function isFilter(it) {
  const { column, values, from, below } = it ?? {};
  if (!isText(column) || [from, below].some((end) => end !== undefined && !isText(end)))
    return false;
  if (values === undefined) return (from ?? below) !== undefined;
  return (
    Array.isArray(values) && values.length > 0 && values.every((it) => it === null || isText(it))
  );
}

/**
 * Anyone can write an address, so whatever has the wrong shape is left out.
 * @returns {State}
 */
function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(BLANK).map(([name, blank]) => {
    const text = given.get(name);
    if (text === null || isText(blank)) return [name, text ?? blank];
    if (typeof blank === "boolean") return [name, text === "true"];
    if (typeof blank === "number") return [name, /^\d{1,12}$/.test(text) ? Number(text) : 0];
    const isPair = (/** @type {unknown} */ it) =>
      Array.isArray(it) && it.length === 2 && it.every(isText);
    try {
      return [name, JSON.parse(text).filter(name === "filters" ? isFilter : isPair)];
    } catch {
      return [name, blank];
    }
  });
  return Object.fromEntries(entries);
}

/** @param {State} state */
function address(state) {
  const spell = (/** @type {unknown} */ it) => (isText(it) ? it : JSON.stringify(it));
  const blanks = new Map(Object.entries(BLANK));
  const chosen = Object.entries(state).filter(
    ([name, it]) => spell(it) !== spell(blanks.get(name)),
  );
  return `#${new URLSearchParams(chosen.map(([name, it]) => [name, spell(it)]))}`;
}

export class Store {
  state = read();
  #redraw;
  /** What the user is in the middle of, such as a drag. All its steps are one step for Back. */
  #gesture = "";
  #timer = 0;

  /** @param {() => void} redraw */
  constructor(redraw) {
    this.#redraw = redraw;
    addEventListener("popstate", () => {
      clearTimeout(this.#timer);
      [this.state, this.#gesture, this.#timer] = [read(), "", 0];
      redraw();
    });
  }

  /**
   * @param {Partial<State>} changes
   * @param {string} [gesture]
   */
  change(changes, gesture = "") {
    const next = { ...this.state, ...changes };
    if (address(next) === address(this.state)) return;
    if (gesture && gesture === this.#gesture) {
      this.#timer ||= setTimeout(() => this.#write(), PAUSE);
    } else {
      if (this.#timer) this.#write();
      history.pushState(null, "", address(next));
    }
    [this.state, this.#gesture] = [next, gesture];
    this.#redraw();
  }

  endGesture() {
    if (this.#timer) this.#write();
    this.#gesture = "";
  }

  #write() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    history.replaceState(null, "", address(this.state));
  }

  /** @param {string} column */
  filterOf(column) {
    return this.state.filters.find((it) => it.column === column);
  }

  /**
   * @param {string} column
   * @param {Omit<Filter, "column"> | undefined} filter
   * @param {string} [gesture]
   */
  setFilter(column, filter, gesture) {
    const { filters } = this.state;
    const own = filter && filter.values?.length !== 0 ? [{ ...filter, column }] : [];
    const replaced = filters.flatMap((it) => (it.column === column ? own : [it]));
    this.change(
      { filters: this.filterOf(column) ? replaced : [...filters, ...own], rowPage: 0 },
      gesture,
    );
  }

  /**
   * Adds `value` to those that `column` keeps or excludes, or takes it from them again.
   * @param {string} column
   * @param {Value} value
   * @param {boolean} isExcluded
   */
  toggle(column, value, isExcluded) {
    const old = this.filterOf(column);
    const isAlike = Boolean(old?.isExcluded) === isExcluded;
    if (old?.values?.includes(value) && (isAlike || !isExcluded)) {
      this.setFilter(column, { ...old, values: old.values.filter((it) => it !== value) });
    } else {
      const values = [...((isAlike && old?.values) || []), value];
      this.setFilter(column, { values, isExcluded: isExcluded || undefined });
    }
  }
}

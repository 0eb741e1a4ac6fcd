// All the SQL that the page makes. Names and values get into it only through `name` and `literal`.

import { elementOf, isFloat, isList, isMoment, isNumber } from "./types.js";

/** @import { Column, Value } from "./api.js" */
/** @import { Filter } from "./state.js" */

/** Where the tails of a histogram begin, and its quartiles. */
const FRACTIONS = [0.01, 0.25, 0.75, 0.99];

/** @param {string} text */
export const name = (text) => `"${text.replaceAll('"', '""')}"`;

/** @param {string} text */
const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

/**
 * @param {string} value
 * @param {string} type
 */
function literal(value, type) {
  if (isNumber(type) && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/.test(value)) return value;
  if (type === "boolean" && /^(true|false)$/.test(value)) return value;
  return isMoment(type) ? `${type.toUpperCase()} ${quoted(value)}` : quoted(value);
}

/**
 * @param {Value[]} values
 * @param {string} type
 */
const literals = (values, type) => values.flatMap((it) => (it === null ? [] : [literal(it, type)]));

/**
 * @param {string} subject
 * @param {string[]} items
 * @param {boolean} [isNegated]
 */
function among(subject, items, isNegated) {
  if (items.length === 1) return `${subject} ${isNegated ? "<>" : "="} ${items[0]}`;
  return `${subject} ${isNegated ? "NOT IN" : "IN"} (${items.join(", ")})`;
}

/**
 * Excluding a value keeps the NULLs, as anyone who clicks would expect.
 * @param {Filter} filter
 * @param {string} type
 */
export function condition({ column, values, from, below, isExcluded }, type) {
  const subject = name(column);
  const [items, hasNull] = [literals(values ?? [], elementOf(type)), values?.includes(null)];
  let test;
  if (!values) {
    const [low, high] = isExcluded ? ["<", ">="] : [">=", "<"];
    const end = (/** @type {string} */ sign, /** @type {string | undefined} */ it) =>
      it === undefined ? [] : [`${subject} ${sign} ${literal(it, type)}`];
    test = [...end(low, from), ...end(high, below)].join(isExcluded ? " OR " : " AND ");
  } else if (items.length === 0) {
    return `${subject} IS ${isExcluded ? "NOT NULL" : "NULL"}`;
  } else if (isList(type)) {
    test = `${isExcluded ? "NOT " : ""}list_has_any(${subject}, [${items.join(", ")}])`;
  } else {
    test = among(subject, items, isExcluded);
  }
  return Boolean(hasNull) === Boolean(isExcluded) ? test : `(${test} OR ${subject} IS NULL)`;
}

/**
 * What is added up, or `undefined` if `column` cannot be.
 * @param {string} measure
 * @param {Column} [column]
 */
export function aggregate(measure, column) {
  if (!column) return undefined;
  if (measure === "distinct") return `count(DISTINCT t.${name(column.name)})`;
  const call = { sum: "sum", mean: "avg" }[measure];
  return typeof call === "string" && isNumber(column.type)
    ? `${call}(t.${name(column.name)})`
    : undefined;
}

/** @param {string} table */
export const columnsOf = (table) => `SELECT * FROM ${name(table)} LIMIT 0`;

/**
 * The least value, four quantiles and the greatest value. Those of times are milliseconds.
 * @param {string} table
 * @param {Column} column
 */
export function spreadOf(table, { name: column, type }) {
  const points = ["low", ...FRACTIONS.map((_, at) => `parts[${at + 1}]`), "high"];
  const it = name(column);
  const finite = isFloat(type) ? ` WHERE ${it} > '-inf' AND ${it} < 'inf'` : "";
  const bounded = isMoment(type) ? ` WHERE ${it} >= '0001-01-01' AND ${it} < '9999-01-01'` : finite;
  return `SELECT ${points.map((point) => (isMoment(type) ? `epoch_ms(${point})` : point)).join(", ")}
    FROM (SELECT min(${it}) AS low, quantile_disc(${it}, [${FRACTIONS}]) AS parts, max(${it}) AS high
      FROM ${name(table)}${bounded})`;
}

/** Some rows of a table, and what is measured of them. */
export class Rows {
  /**
   * @param {string} table
   * @param {string[]} conditions
   * @param {string} measure
   */
  constructor(table, conditions, measure) {
    this.table = table;
    this.conditions = conditions;
    this.measure = measure;
  }

  /** @param {string[]} more */
  #where(...more) {
    const all = [...this.conditions, ...more];
    return all.length > 0 ? `\nWHERE ${all.join("\n  AND ")}` : "";
  }

  /** @param {string} [list] */
  select(list = "*") {
    return `SELECT ${list}\nFROM ${name(this.table)}${this.#where()}`;
  }

  /**
   * The distinct values of `column` but NULL.
   * @param {string} column
   */
  ids(column) {
    const where = this.#where(`${name(column)} IS NOT NULL`);
    return `SELECT DISTINCT ${name(column)} FROM ${name(this.table)}${where}`;
  }

  /**
   * Their number, their measure, and how many have a value in each of `columns`.
   * @param {string[]} columns
   */
  totals(columns) {
    const list = ["count(*)", this.measure, ...columns.map((it) => `count(${name(it)})`)];
    return `SELECT ${list.join(", ")} FROM ${name(this.table)} t${this.#where()}`;
  }

  /**
   * @param {string} column
   * @param {string[]} edges
   * @param {string} type
   */
  histogram(column, edges, type) {
    const bin = `width_bucket(${name(column)}, [${literals(edges, type).join(", ")}])`;
    return `SELECT ${bin}, ${this.measure} FROM ${name(this.table)} t${this.#where()} GROUP BY 1`;
  }

  /**
   * The values of `column`, or the elements of its lists, with the highest measure first.
   * @param {Column} column
   * @param {{limit: number, search?: string, only?: string[]}} wanted
   */
  top({ name: column, type }, { limit, search, only }) {
    // The conditions name columns alone, so an element must not share a name with one of those.
    let element = "element";
    while (this.conditions.some((it) => it.toLowerCase().includes(name(element)))) element += "_";
    const value = isList(type) ? `u.${element}` : `t.${name(column)}`;
    const from = `${name(this.table)} t${isList(type) ? `, unnest(list_distinct(t.${name(column)})) u(${element})` : ""}`;
    const text = elementOf(type) === "text" ? value : `${value}::text`;
    const where = this.#where(
      only ? among(value, literals(only, elementOf(type))) : `${value} IS NOT NULL`,
      ...(search ? [`contains(lower(${text}), lower(${quoted(search)}))`] : []),
    );
    return `SELECT ${value}, ${this.measure} FROM ${from}${where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${limit}`;
  }

  /**
   * @param {string[]} columns
   * @param {{sort: string, isDescending: boolean, offset: number, limit: number}} part
   */
  page(columns, { sort, isDescending, offset, limit }) {
    const order = sort ? ` ORDER BY ${name(sort)}${isDescending ? " DESC" : ""}` : "";
    return `${this.select(columns.map(name).join(", "))}${order} LIMIT ${limit} OFFSET ${offset}`;
  }
}

// All the SQL that the page makes. Names and values get into it only through `name` and `literal`.

import { elementOf, isFloat, isList, isMoment, isNumber } from "./types.js";

/** @import { Value } from "./api.js" */
/** @import { Field } from "./fields.js" */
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
 * @param {Field} field
 */
export function condition({ values, from, below, isExcluded }, { sql: subject, type }) {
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
 * @param {Field} [column]
 */
export function aggregate(measure, column) {
  if (!column) return undefined;
  if (measure === "distinct") return `count(DISTINCT t.${column.sql})`;
  const call = { sum: "sum", mean: "avg" }[measure];
  return typeof call === "string" && isNumber(column.type) ? `${call}(t.${column.sql})` : undefined;
}

/** @param {string} table */
export const describe = (table) => `DESCRIBE SELECT * FROM ${name(table)}`;

/**
 * No rows, but the types of `fields`.
 * @param {string} table
 * @param {{sql: string}[]} fields
 */
export const typesOf = (table, fields) =>
  `SELECT ${fields.map((it) => it.sql).join(", ")} FROM ${name(table)} LIMIT 0`;

/**
 * The least and the greatest value.
 * @param {string} table
 * @param {Field} field
 */
export const endsOf = (table, { sql }) => `SELECT min(${sql}), max(${sql}) FROM ${name(table)}`;

/**
 * The least value, four quantiles and the greatest value, of those that an axis can show. Those of
 * times are milliseconds.
 * @param {string} table
 * @param {Field} field
 */
export function spreadOf(table, { sql: it, type }) {
  const points = ["low", ...FRACTIONS.map((_, at) => `parts[${at + 1}]`), "high"];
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
   * @param {{by?: Field, isDescending: boolean}} order
   */
  constructor(table, conditions, measure, { by, isDescending }) {
    this.order = by ? `\nORDER BY ${by.sql}${isDescending ? " DESC" : ""}` : "";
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
    return `SELECT ${list}\nFROM ${name(this.table)}${this.#where()}${this.order}`;
  }

  /**
   * The distinct values of `column` but NULL.
   * @param {Field} column
   */
  ids(column) {
    const where = this.#where(`${column.sql} IS NOT NULL`);
    return `SELECT DISTINCT ${column.sql} FROM ${name(this.table)}${where}`;
  }

  /**
   * Their number, their measure, and how many have a value in each of `columns`.
   * @param {Field[]} columns
   */
  totals(columns) {
    const list = ["count(*)", this.measure, ...columns.map((it) => `count(${it.sql})`)];
    return `SELECT ${list.join(", ")} FROM ${name(this.table)} t${this.#where()}`;
  }

  /**
   * @param {Field} column
   * @param {string[]} edges
   */
  histogram({ sql, type }, edges) {
    const bin = `width_bucket(${sql}, [${literals(edges, type).join(", ")}])`;
    return `SELECT ${bin}, ${this.measure} FROM ${name(this.table)} t${this.#where()} GROUP BY 1`;
  }

  /**
   * The values of `column`, or the elements of its lists, with the highest measure first.
   * @param {Field} column
   * @param {{limit: number, search?: string, only?: string[]}} wanted
   */
  top({ sql, type }, { limit, search, only }) {
    // The conditions name columns alone, so an element must not share a name with one of those.
    let element = "element";
    while (this.conditions.some((it) => it.toLowerCase().includes(name(element)))) element += "_";
    const value = isList(type) ? `u.${element}` : `t.${sql}`;
    const from = `${name(this.table)} t${isList(type) ? `, unnest(list_distinct(t.${sql})) u(${element})` : ""}`;
    const text = elementOf(type) === "text" ? value : `${value}::text`;
    const where = this.#where(
      only ? among(value, literals(only, elementOf(type))) : `${value} IS NOT NULL`,
      ...(search ? [`contains(lower(${text}), lower(${quoted(search)}))`] : []),
    );
    return `SELECT ${value}, ${this.measure} FROM ${from}${where} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT ${limit}`;
  }

  /**
   * @param {Field[]} columns
   * @param {number} offset
   * @param {number} limit
   */
  page(columns, offset, limit) {
    const list = columns.map((it) => `${it.sql} AS ${name(it.name)}`).join(", ");
    return `${this.select(list)} LIMIT ${limit} OFFSET ${offset}`;
  }
}

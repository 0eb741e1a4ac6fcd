// What gets a card: each column, or the stored fields of one that holds JSON objects.

import { name } from "./sql.js";

/** @import { Value } from "./api.js" */

/** @typedef {{name: string, type: string, sql: string}} Field */

const KEY = /"(?:[^"]|"")*"|[^"., ]+/g;
const LISTED = new RegExp(
  `(?:^fields:|,) ((?:${KEY.source})(?:\\.(?:${KEY.source}))*) [A-Z ]+(?:\\(\\d+,\\d+\\))?(?:\\[\\])?`,
  "gy",
);

/**
 * The keys that lead to each field which has none inside it.
 * @param {string} extra As `DESCRIBE` lists them.
 */
function leaves(extra) {
  const paths = [...extra.matchAll(LISTED)].map((it) => it[1]);
  const parents = new Set(
    paths.flatMap((path) => [...path.matchAll(KEY)].map((it) => path.slice(0, it.index))),
  );
  const unquoted = (/** @type {string} */ key) =>
    key.startsWith('"') ? key.slice(1, -1).replaceAll('""', '"') : key;
  return paths
    .filter((it) => !parents.has(`${it}.`))
    .map((it) => (it.match(KEY) ?? []).map(unquoted));
}

/**
 * @param {string} table
 * @param {Value[][]} described The rows of `DESCRIBE`.
 * @returns {Omit<Field, "type">[]}
 */
export function fieldsOf(table, described) {
  const columns = new Set(described.map((it) => it[0]));
  return described.flatMap((row) => {
    const column = row[0] ?? "";
    // Before a dot, these would be taken for the table or for its aliases.
    const isAmbiguous = [table.toLowerCase(), "t", "u"].includes(column.toLowerCase());
    const paths = leaves(isAmbiguous ? "" : (row[5] ?? "")).map((keys) => [column, ...keys]);
    const names = new Set(paths.map((it) => it.join(".")));
    const areClear = names.size === paths.length && ![...names].some((it) => columns.has(it));
    return (paths.length > 0 && areClear ? paths : [[column]]).map((path) => ({
      name: path.join("."),
      sql: path.map(name).join("."),
    }));
  });
}

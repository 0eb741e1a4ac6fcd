// The results that are known about one table, so that each statement is sent once for each version of it.

import { query } from "./api.js";
import { versionOf } from "./sql.js";

/** @import { Result } from "./api.js" */

const MOST_KEPT = 2000;
const MOST_ROWS = 500;

/** The table has changed since the last answers, so all must be asked again. */
export class Changed extends Error {}

export class Answers {
  /** @type {Map<string, Result>} */
  #known = new Map();
  #version = "";
  #table;
  /** The server's time for all that has been asked. */
  milliseconds = 0;

  /** @param {string} table */
  constructor(table) {
    this.#table = table;
  }

  /**
   * Finds the results that are missing, and checks that the others still hold.
   * @param {string[]} statements
   * @param {AbortSignal} signal
   * @returns {Promise<(statement: string) => Result>}
   */
  async ask(statements, signal) {
    const found = new Map(statements.map((sql) => [sql, this.#known.get(sql)]));
    const missing = [...found.keys()].filter((sql) => !found.get(sql));
    const asked = await query([versionOf(this.#table), ...missing], MOST_ROWS, signal);
    const [version, ...results] = asked.results;
    if (version.error) throw new Error(version.error);
    const [earlier, latest] = [this.#version, String(version.rows)];
    this.#version = latest;
    if (earlier && earlier !== latest) throw new Changed();
    this.milliseconds += asked.milliseconds;
    missing.forEach((sql, at) => found.set(sql, results[at]));
    for (const [sql, result] of found) {
      // A map keeps its order, so the one that has gone unused longest comes first.
      this.#known.delete(sql);
      if (result && !result.error) this.#known.set(sql, result);
    }
    for (const sql of [...this.#known.keys()].slice(0, -MOST_KEPT)) this.#known.delete(sql);
    return (sql) => /** @type {Result} */ (found.get(sql));
  }
}

// The results that are known about one table, which the server holds at one version. So each statement is sent once.

import { query } from "./api.js";

/** @import { Result } from "./api.js" */

const MOST_KEPT = 2000;
const MOST_ROWS = 500;

/** The server no longer has that version, so all must be asked again. */
export class Changed extends Error {}

export class Answers {
  /** @type {Map<string, Result>} */
  #known = new Map();
  /** The server's time for all that has been asked. */
  milliseconds = 0;

  /** @param {string} table */
  constructor(table) {
    this.held = { table, version: "" };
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
    const { results, milliseconds, version } = await query(missing, MOST_ROWS, signal, this.held);
    if (this.held.version && version !== this.held.version) throw new Changed();
    this.held.version = version;
    this.milliseconds += milliseconds;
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

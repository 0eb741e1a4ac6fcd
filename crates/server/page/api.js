// Calls to the server.

/** @typedef {string | null} Value As bitsift prints it, so that no digit is lost. */
/** @typedef {{name: string, type: string}} Column */
/** @typedef {{columns: Column[], rows: Value[][], cut: boolean, notices: string[], error?: string}} Result */
/** @typedef {{table: string, version: string}} Held A table, and the version that the server holds of it. */
/** @typedef {{source: string, indexing: {done: number, total: number} | null}} Status */

const token = new URLSearchParams(location.search).get("token") ?? "";

/** The server does not answer. */
export class Lost extends Error {}

/** The server does not know this page's token. */
export class Unwelcome extends Error {}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 */
async function call(path, body, signal) {
  let response, text;
  try {
    response = await fetch(`/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal,
    });
    text = await response.text();
  } catch (cause) {
    throw signal?.aborted ? cause : new Lost();
  }
  if (response.status === 401 || response.status === 403) throw new Unwelcome();
  const answer = JSON.parse(text);
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * Runs `statements` on one version of the tables. Aborting stops them.
 * @param {string[]} statements
 * @param {number} rows The most for each.
 * @param {AbortSignal} [signal]
 * @param {Held} [held] Without it, they see the latest.
 * @returns {Promise<{results: Result[], milliseconds: number, version: string}>}
 */
export async function query(statements, rows, signal, held) {
  const { results, milliseconds, version } = await call(
    "query",
    { statements, rows, ...held },
    signal,
  );
  const empty = { columns: [], rows: [], cut: false, notices: [] };
  return {
    results: results.map((/** @type {Result} */ it) => ({ ...empty, ...it })),
    milliseconds,
    version,
  };
}

/** @returns {Promise<Status>} */
export function status() {
  return call("status");
}

/**
 * Has the server write a file.
 * @param {string} sql
 * @param {string} format
 * @param {Held} held
 * @returns {Promise<{url: string, notices: string[]}>}
 */
export function prepareExport(sql, format, held) {
  return call("export", { sql, format, name: held.table, ...held });
}

// Calls to the server.

/** @typedef {string | null} Value As bitsift prints it, so that no digit is lost. */
/** @typedef {{name: string, type: string}} Column */
/** @typedef {{columns: Column[], rows: Value[][], cut: boolean, notices: string[], error?: string}} Result */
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
 * @returns {Promise<{results: Result[], milliseconds: number}>}
 */
export async function query(statements, rows, signal) {
  const { results, milliseconds } = await call("query", { statements, rows }, signal);
  const empty = { columns: [], rows: [], cut: false, notices: [] };
  return {
    results: results.map((/** @type {Result} */ it) => ({ ...empty, ...it })),
    milliseconds,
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
 * @param {string} name
 * @returns {Promise<{url: string, notices: string[]}>}
 */
export function prepareExport(sql, format, name) {
  return call("export", { sql, format, name });
}

// Starts the page, and keeps what it shows in step with the state.

import { Changed } from "./answers.js";
import { Lost, Unwelcome, query, status } from "./api.js";
import { Board } from "./board.js";
import { make, offer, part } from "./dom.js";
import { addExports } from "./exports.js";
import { QueryBox } from "./query_box.js";
import { showCards, showIndexing, showSplash, showTrouble } from "./splash.js";
import { name } from "./sql.js";
import { BLANK, Store } from "./state.js";
import { isNumber, isWhole } from "./types.js";

/** A request that is younger than this, in milliseconds, may end first, so that a drag draws as it goes. */
const GRACE = 120;
const [PROGRESS_PAUSE, RETRY_PAUSE] = [250, 2000];
const MOST_TABLES = 10_000;

const store = new Store(redraw);
const queryBox = new QueryBox(store);

/** @type {Board | undefined} */
let board;
/** @type {AbortController | undefined} */
let running;
let [isStale, hasCards, timer, retry] = [false, false, 0, 0];

/** Draws the state as it then is. A request for an earlier one is cancelled. */
function redraw() {
  isStale = true;
  document.body.dataset.busy = "true";
  if (board && hasCards && (store.state.table || board.table) === board.table) board.mark();
  if (running) timer ||= setTimeout(() => running?.abort(), GRACE);
  else void drawUntilFresh();
}

async function drawUntilFresh() {
  while (isStale) {
    clearTimeout(timer);
    [isStale, timer, running] = [false, 0, new AbortController()];
    try {
      await draw(running.signal);
      showTrouble("");
    } catch (error) {
      if (error instanceof Changed) [board, isStale] = [undefined, true];
      else if (!running.signal.aborted) explain(error);
    }
  }
  running = undefined;
  document.body.dataset.busy = "false";
}

/** @param {AbortSignal} signal */
async function draw(signal) {
  const { table } = store.state;
  if (!board || board.table !== (table || part("table", HTMLSelectElement).options[0]?.value)) {
    board = undefined;
    board = await open(table, signal);
  }
  if (!board) return;
  await board.draw(signal);
  hasCards = true;
  showCards();
  queryBox.follow(store.state.query, `SELECT count(*) FROM ${name(board.table)}`);
}

/**
 * @param {string} wanted The first table, if it is empty.
 * @param {AbortSignal} signal
 */
async function open(wanted, signal) {
  const [{ rows, error }] = (await query(["SHOW TABLES"], MOST_TABLES, signal)).results;
  if (error) throw new Error(error);
  const [tables, chooser] = [rows.map((it) => String(it[0])), part("table", HTMLSelectElement)];
  const table = wanted || tables[0];
  hasCards &&= chooser.value === table;
  offer(chooser, tables, table);
  chooser.hidden = tables.length === 0 || (tables.length === 1 && table === tables[0]);
  const title = part("name", HTMLElement);
  title.textContent = table ?? (await status()).source;
  title.classList.toggle("unseen", !chooser.hidden);
  document.title = `${title.textContent} · bitsift`;
  if (!table) {
    showSplash(
      "There are no tables here",
      make("p", {}, "Put a data file or an index in the folder, and reload."),
    );
    return undefined;
  }
  if (!hasCards) showSplash("", make("progress", { class: "late", "aria-label": "Loading" }));

  const opened = new Board(table, store, redraw);
  let isOpening = true;
  const watch = async () => {
    const { indexing } = await status().catch(() => ({ indexing: null }));
    if (indexing && isOpening) showIndexing(table, indexing);
  };
  const watching = setInterval(watch, PROGRESS_PAUSE);
  try {
    await opened.open(signal);
  } finally {
    isOpening = false;
    clearInterval(watching);
  }
  return opened;
}

/** @param {unknown} error */
function explain(error) {
  const problem = String(Object(error).message);
  if (error instanceof Unwelcome) {
    const advice = [
      "Open the address that ",
      make("code", {}, "bitsift explore"),
      " has printed. It has a new token at each start.",
    ];
    showTrouble("");
    showSplash("This address is no longer valid", make("p", {}, ...advice));
  } else if (error instanceof Lost) {
    showTrouble(
      "The server does not answer. Your filters are in the address, and this page keeps trying.",
    );
    clearTimeout(retry);
    retry = setTimeout(redraw, RETRY_PAUSE);
  } else if (hasCards && board) {
    showTrouble(problem);
  } else {
    const reset = make(
      "a",
      { href: `#${new URLSearchParams({ table: store.state.table })}` },
      "Start without filters",
    );
    const way = store.state.filters.length > 0 ? [reset] : [];
    showSplash("This table cannot be shown", make("pre", { class: "trouble" }, problem), ...way);
  }
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @param {string} event
 * @param {(element: Kind) => unknown} act
 */
function on(id, kind, event, act) {
  const element = part(id, kind);
  element.addEventListener(event, () => act(element));
}

on("table", HTMLSelectElement, "change", ({ value }) =>
  store.change({ ...BLANK, table: value, query: store.state.query }),
);
on("measure", HTMLSelectElement, "change", ({ value }) => {
  const [columns, { measured }] = [board?.measurable(value) ?? [], store.state];
  // Whole numbers are more often ids or years than amounts.
  const likely = board?.columns.find(
    (it) => value !== "distinct" && isNumber(it.type) && !isWhole(it.type),
  );
  store.change({
    measure: value,
    measured: columns.includes(measured) ? measured : (likely?.name ?? columns[0] ?? ""),
  });
});
on("measured", HTMLSelectElement, "change", ({ value }) => store.change({ measured: value }));
on("find", HTMLInputElement, "input", ({ value }) =>
  store.change({ find: value, columnPage: 0 }, "find"),
);
on("skip", HTMLElement, "click", () => part("rows", HTMLElement).focus());
on("edit", HTMLElement, "click", () => queryBox.edit(board?.selection().select() ?? ""));
on("copy", HTMLElement, "click", async (button) => {
  const sql = part("sql", HTMLElement);
  const isCopied = await navigator.clipboard.writeText(sql.textContent ?? "").then(
    () => true,
    () => false,
  );
  if (!isCopied) getSelection()?.selectAllChildren(sql);
  button.textContent = isCopied ? "Copied" : "Press Ctrl + C";
  setTimeout(() => (button.textContent = "Copy"), RETRY_PAUSE);
});
addExports(() => board);

// A notebook's link has a one-time code in place of the token, since it is saved with the notebook.
const code = new URLSearchParams(location.search).get("code");
if (code) location.replace(`/open/${encodeURIComponent(code)}`);
else redraw();

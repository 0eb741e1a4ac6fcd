// The box for any query, and its result.

import { Lost, query } from "./api.js";
import { make, part } from "./dom.js";
import { amount, counted, duration } from "./format.js";
import { drawGrid } from "./grid.js";

/** @import { Store } from "./state.js" */

const MOST_ROWS = 500;
/** More cells than this would make the page slow. */
const MOST_CELLS = 30_000;

export class QueryBox {
  #text = part("query", HTMLTextAreaElement);
  #running = new AbortController();
  #shown = "";

  /** @param {Store} store */
  constructor(store) {
    const form = part("ask", HTMLFormElement);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const reveal = () => part("result", HTMLElement).scrollIntoView({ block: "nearest" });
      void this.#run(this.#text.value.trim()).then(reveal);
      store.change({ query: this.#shown });
      reveal();
    });
    this.#text.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    });
    part("stop", HTMLElement).addEventListener("click", () => {
      this.#running.abort();
      this.#say("stopped", false);
    });
  }

  /**
   * Runs the query of the address, unless it has.
   * @param {string} sql
   * @param {string} example
   */
  follow(sql, example) {
    this.#text.placeholder = example;
    if (sql === this.#shown) return;
    this.#text.value = sql;
    void this.#run(sql);
  }

  /** @param {string} sql */
  edit(sql) {
    this.#text.value = sql;
    this.#text.focus();
  }

  /**
   * @param {string} text
   * @param {boolean} isRunning
   */
  #say(text, isRunning) {
    part("result-size", HTMLElement).textContent = text;
    part("stop", HTMLElement).hidden = !isRunning;
    part("result", HTMLElement).setAttribute("aria-busy", String(isRunning));
  }

  /** @param {string} sql */
  async #run(sql) {
    this.#running.abort();
    const [{ signal }, grid] = [
      (this.#running = new AbortController()),
      part("result-table", HTMLElement),
    ];
    this.#shown = sql;
    part("result", HTMLElement).hidden = !sql;
    if (!sql) return;
    grid.replaceChildren();
    this.#say("running…", true);
    try {
      const {
        results: [result],
        milliseconds,
      } = await query([sql], MOST_ROWS, signal);
      const rows = result.rows.slice(0, Math.ceil(MOST_CELLS / result.columns.length));
      const size =
        result.cut || rows.length < result.rows.length
          ? `the first ${amount(rows.length)} rows`
          : counted(rows.length, "row");
      drawGrid(grid, { ...result, rows }, "No rows");
      grid.append(...result.notices.map((it) => make("p", { class: "notice" }, it)));
      this.#say(result.error ? "" : `${size} in ${duration(milliseconds)}`, false);
    } catch (error) {
      if (signal.aborted) return;
      const problem =
        error instanceof Lost ? "The server does not answer." : String(Object(error).message);
      grid.replaceChildren(make("pre", { class: "trouble" }, problem));
      this.#say("", false);
    }
  }
}

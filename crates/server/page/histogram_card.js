// The card of a column of numbers or times: its histogram.

import { drawAxis, isLogarithmic } from "./axis.js";
import { addBrush } from "./brush.js";
import { Card } from "./card.js";
import { make } from "./dom.js";
import { amount, edgeLabel, rangeLabel } from "./format.js";
import { numberEdges } from "./number_edges.js";
import { bars, drawBar } from "./scale.js";
import { timeEdges } from "./time_edges.js";
import { isFloat, isMoment, isWhole } from "./types.js";

/** @import { Result } from "./api.js" */
/** @import { Field } from "./fields.js" */
/** @import { Run } from "./brush.js" */
/** @import { Measured, View } from "./card.js" */
/** @import { Pair } from "./scale.js" */
/** @import { Store } from "./state.js" */

/** @typedef {{from?: string, below?: string, pair: Pair, element: HTMLElement}} Bin */

const KEYS =
  "Arrow keys move, Enter picks a bar, Shift with an arrow picks a range, and Escape clears";

export class HistogramCard extends Card {
  /** @type {string[] | undefined} */
  edges;
  /** @type {Bin[]} */
  #bins = [];
  /** @type {number | undefined} */
  #pointed;
  #summary = "";
  #chart;
  #axis = make("div", { class: "axis", "aria-hidden": "true" });
  #readout = make("p", { class: "readout", "aria-live": "polite" });
  #none = make("p", { class: "nothing", hidden: "" }, "No values");

  /**
   * @param {Field} column
   * @param {Store} store
   */
  constructor(column, store) {
    super(column, store);
    const label = `Histogram of ${column.name}. ${KEYS}`;
    this.#chart = make("div", {
      class: "chart",
      tabindex: "0",
      role: "application",
      "aria-label": label,
    });
    this.body.append(this.#readout, this.#chart, this.#axis, this.#none);
    this.range = make("span", { class: "range" });
    this.footer.prepend(this.range);
    addBrush(this.#chart, {
      count: () => this.#bins.length,
      binAt: (x) => {
        const at = this.#bins.findIndex((it) => x < it.element.getBoundingClientRect().right);
        return at < 0 ? this.#bins.length - 1 : at;
      },
      run: () => (this.filter?.isExcluded ? undefined : this.#run()),
      pick: (run, isGesture) => {
        const { from, below } = run
          ? { from: this.#bins[run[0]].from, below: this.#bins[run[1]].below }
          : {};
        const range = (from ?? below) === undefined ? undefined : { from, below };
        store.setFilter(column.name, range, isGesture ? `drag ${column.name}` : "");
      },
      endGesture: () => store.endGesture(),
      point: (bin) => {
        this.#pointed = bin;
        this.#read();
      },
    });
  }

  /** @param {Result[]} results Those of `spreadOf` and `endsOf`. */
  chooseEdges([{ rows }, ends]) {
    const { type } = this.column;
    const spread = rows[0].filter((it) => it !== null);
    const isEmpty = spread.length < rows[0].length;
    // With no finite value, the bins for outliers may still have rows.
    const any = isFloat(type) ? ["0", "1"] : isMoment(type) ? ["1970-01-01", "1970-01-02"] : [];
    this.edges = isEmpty ? any : (isMoment(type) ? timeEdges : numberEdges)(spread, type);
    const day = (/** @type {string} */ it) => it.replace(/ \d\d:.*/, "");
    const label = (/** @type {string} */ it) =>
      isMoment(type) || isWhole(type) ? edgeLabel(day(it), type) : amount(it);
    this.range.textContent = [...new Set(ends.rows[0].filter((it) => it !== null).map(label))].join(
      " to ",
    );
    this.range.title = "The least and the greatest value of all rows";
  }

  /** @param {View} view */
  statements({ own, whole }) {
    const { edges, column } = this;
    return edges?.length ? [own, whole].map((it) => it.histogram(column, edges)) : [];
  }

  furtherStatements() {
    return [];
  }

  /**
   * @param {Measured} measured
   * @param {Result[]} results
   */
  draw({ totals, isAdditive }, results) {
    const edges = this.edges ?? [];
    const [own, whole] = [0, 1].map(
      (at) => new Map(results[at]?.rows.map(([bin, it]) => [bin, it])),
    );
    // The bins before the first edge and after the last one are for outliers.
    const hasValues = [...whole.keys()].some((it) => it !== null);
    const numbers = [...edges.keys(), edges.length]
      .filter(() => hasValues)
      .filter((at) => (at > 0 && at < edges.length) || whole.has(String(at)));
    const zero = isAdditive ? "0" : null;
    const pairs = numbers.map(String).map((it) => ({
      own: own.has(it) ? own.get(it) : zero,
      whole: whole.has(it) ? whole.get(it) : zero,
    }));
    if (numbers.length !== this.#bins.length || this.#bins[0]?.below !== edges[numbers[0]])
      this.#lay(numbers);
    bars(pairs, totals, { isAdditive, cutsSpike: true }).forEach((sizes, at) => {
      const { element } = Object.assign(this.#bins[at], { pair: pairs[at] });
      const [wholeBar, ownBar] = element.querySelectorAll("span");
      drawBar(wholeBar, sizes.whole, "up");
      drawBar(ownBar, sizes.own, "up");
      Object.assign(element.dataset, {
        measure: pairs[at].own ?? "",
        whole: pairs[at].whole ?? "",
      });
    });
    this.#chart.hidden = this.#axis.hidden = this.#readout.hidden = numbers.length === 0;
    this.#none.hidden = numbers.length > 0;
    this.mark();
  }

  /**
   * Makes the bins and the axis.
   * @param {number[]} numbers Those that `width_bucket` gives.
   */
  #lay(numbers) {
    const [edges, { type }] = [this.edges ?? [], this.column];
    this.#bins = numbers.map((at) => {
      /** @type {{from?: string, below?: string}} */
      const { from, below } = { from: edges[at - 1], below: edges[at] };
      const kind = from === undefined || below === undefined ? "bin outliers" : "bin";
      const attributes = { class: kind, "data-from": from ?? "", "data-below": below ?? "" };
      const element = make(
        "div",
        attributes,
        make("span", { class: "whole" }),
        make("span", { class: "own" }),
      );
      return { from, below, pair: { own: null, whole: null }, element };
    });
    this.#chart.replaceChildren(...this.#bins.map((it) => it.element));

    this.#summary = isLogarithmic(edges, type) ? "logarithmic axis" : "";
    drawAxis(this.#axis, edges, type, { before: Number(numbers[0] === 0), all: numbers.length });
  }

  /**
   * The bins that its range covers.
   * @returns {Run | undefined}
   */
  #run() {
    const { filter } = this;
    if (!filter || filter.values) return undefined;
    const first =
      filter.from === undefined ? 0 : this.#bins.findIndex((it) => it.from === filter.from);
    const last =
      filter.below === undefined
        ? this.#bins.length - 1
        : this.#bins.findIndex((it) => it.below === filter.below);
    return first >= 0 && last >= first ? [first, last] : undefined;
  }

  /** @override */
  mark() {
    super.mark();
    const [run, { filter }] = [this.#run(), this];
    this.#bins.forEach(({ element }, at) => {
      const isPicked = Boolean(run && run[0] <= at && at <= run[1]);
      element.classList.toggle("picked", isPicked && !filter?.isExcluded);
      element.classList.toggle(
        "out",
        Boolean(run ?? filter?.values) && isPicked === Boolean(filter?.isExcluded),
      );
    });
    this.#read();
  }

  /** Says what the pointer is on, or else what is picked. */
  #read() {
    const [bin, { filter, column }] = [this.#bins[this.#pointed ?? -1], this];
    this.#bins.forEach((it) => it.element.classList.toggle("pointed", it === bin));
    if (bin) {
      const { own, whole } = bin.pair;
      const all = own === whole ? [] : [make("small", {}, ` / ${amount(whole)}`)];
      const numbers = make("span", { class: "number" }, amount(own), ...all);
      this.#readout.replaceChildren(
        make("span", { class: "label" }, rangeLabel(bin, column.type)),
        numbers,
      );
    } else if (filter && !filter.values) {
      const range = `${filter.isExcluded ? "not " : ""}${rangeLabel(filter, column.type)}`;
      this.#readout.replaceChildren(make("span", { class: "label" }, range));
    } else {
      this.#readout.replaceChildren(make("small", {}, this.#summary));
    }
  }
}

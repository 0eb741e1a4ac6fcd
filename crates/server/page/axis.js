// The labels below a histogram.

import { make } from "./dom.js";
import { edgeLabel, tickLabel } from "./format.js";
import { isMoment, isWhole } from "./types.js";

/** @typedef {{at: number, label: string}} Tick `at` counts bins from the first edge. */

/** About how many characters fit below a card, and how many must part two labels. */
const [ROOM, GAP] = [46, 3];

/**
 * @param {Tick[]} ticks
 * @param {number} bins
 */
function fit(ticks, bins) {
  const distance = (/** @type {number} */ at) => ((ticks[at].at - ticks[at - 1].at) * ROOM) / bins;
  const longest = Math.max(...ticks.map((it) => it.label.length));
  return ticks.every(
    (_, at) => at === 0 || distance(at) >= longest * (longest > 5 ? 1.3 : 1) + GAP,
  );
}

/**
 * Ways to label numbers, from the densest. The labelled ones are multiples of a round step.
 * @param {string[]} edges
 * @param {string} type
 * @returns {Tick[][]}
 */
function numberTicks(edges, type) {
  const ticks = edges.map((it, at) => ({ at, label: tickLabel(it, type) }));
  if (isLogarithmic(edges, type)) {
    const powers = ticks.filter(({ at }) => /^-?(0|10*|0\.0*1|1e-?\d+)$/.test(edges[at]));
    const zero = Math.max(
      0,
      powers.findIndex((it) => it.label === "0"),
    );
    return [1, 2, 3, 4, 6, 10].map((stride) =>
      powers.filter((_, at) => (at - zero) % stride === 0),
    );
  }
  const areSingle = isWhole(type) && BigInt(edges[1]) - BigInt(edges[0]) === 1n;
  // A bin that holds one whole number has its label in the middle.
  const placed = areSingle ? ticks.slice(0, -1).map((it) => ({ ...it, at: it.at + 0.5 })) : ticks;
  const first = Math.round(Number(edges[0]) / (Number(edges[1]) - Number(edges[0])));
  const offset = Number.isSafeInteger(first) ? first : 0;
  return [1, 2, 5, 10, 20, 25, 50].map((stride) =>
    placed.filter((_, at) => (offset + at) % stride === 0),
  );
}

/**
 * The same for times. A label is where a year, a month, a day or an hour begins, even inside a bin.
 * @param {string[]} edges
 * @returns {Tick[][]}
 */
function timeTicks(edges) {
  const moments = edges.map((it) =>
    Date.parse(`${it.replace("+00", "").replace(" ", "T")}${it.length > 10 ? "Z" : ""}`),
  );
  const [first, last] = [moments[0], moments[moments.length - 1]];
  const tick = (/** @type {number} */ moment, /** @type {(text: string) => string} */ label) => {
    const bin = Math.min(
      moments.findLastIndex((it) => it <= moment),
      moments.length - 2,
    );
    const text = new Date(moment)
      .toISOString()
      .replace("T", " ")
      .replace(/(\.000)?Z/, "");
    return {
      at: bin + (moment - moments[bin]) / (moments[bin + 1] - moments[bin]),
      label: label(text),
    };
  };
  const multiples = (
    /** @type {number} */ from,
    /** @type {number} */ to,
    /** @type {number} */ step,
  ) => {
    const length = Math.floor(to / step) - Math.ceil(from / step) + 1;
    return length > 16
      ? []
      : Array.from({ length }, (_, at) => (Math.ceil(from / step) + at) * step);
  };
  const day = (/** @type {string} */ text) => edgeLabel(text.slice(0, 10), "date").split(" ");
  const clock = (/** @type {string} */ text) =>
    edgeLabel(text, "timestamp").split(" ")[3] ?? day(text).slice(0, 2).join(" ");
  const month = (/** @type {string} */ text) => day(text)[text.slice(5, 7) === "01" ? 2 : 1];
  const seconds = [
    0.01,
    0.1,
    1,
    5,
    15,
    60,
    300,
    900,
    1800,
    ...[1, 3, 6, 12, 24, 48, 120, 240].map((it) => 3600 * it),
  ];
  const months = [first, last].map(
    (it) => 12 * new Date(it).getUTCFullYear() + new Date(it).getUTCMonth(),
  );
  const startOf = (/** @type {number} */ count) => new Date(0).setUTCFullYear(0, count);
  const finest = moments[1] - first;
  return [
    ...seconds
      .filter((it) => 1000 * it >= finest && finest <= 86_400_000)
      .map((it) => multiples(first, last, 1000 * it).map((moment) => tick(moment, clock))),
    ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24_000].map((step) =>
      multiples(months[0], months[1], step)
        .map(startOf)
        .filter((it) => it >= first)
        .map((it) => tick(it, month)),
    ),
  ];
}

/**
 * @param {string[]} edges
 * @param {string} type
 */
export function isLogarithmic(edges, type) {
  if (isMoment(type)) return false;
  const numbers = edges.map(Number);
  const steps = numbers.slice(1).map((it, at) => it - numbers[at]);
  return Math.min(...steps) > 0 && Math.max(...steps) > 4 * Math.min(...steps);
}

/**
 * @param {HTMLElement} axis
 * @param {string[]} edges
 * @param {string} type
 * @param {{before: number, all: number}} bins How many there are before the first edge, and in all.
 */
export function drawAxis(axis, edges, type, { before, all }) {
  const ways = edges.length < 2 ? [] : isMoment(type) ? timeTicks(edges) : numberTicks(edges, type);
  const ticks = ways.find((it) => it.length > 0 && fit(it, all)) ?? [];
  const labels = ticks.map(({ at, label }) => {
    const [tick, place] = [make("span", {}, label), (at + before) / all];
    // A long label near an end is pushed inwards.
    const half = (label.length - 2) / ROOM / 2;
    tick.style.setProperty("--place", String(place));
    tick.style.setProperty("--pull", String(place < half ? 0 : place > 1 - half ? 1 : 0.5));
    return tick;
  });
  axis.replaceChildren(...labels);
}

// Chooses the edges of a timeline: whole units of the calendar, in UTC.

const MOST_BINS = 60;
/** An extreme that lies this many times the bulk's width beyond it is left to a bin for outliers. */
const FAR = 1;

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
/** 1970 began on a Thursday. */
const MONDAY = 4 * DAY;
const LENGTHS = [
  ...[1, 10, 100],
  ...[1, 5, 15, 30].map((it) => it * SECOND),
  ...[1, 5, 15, 30].map((it) => it * MINUTE),
  ...[1, 3, 6, 12].map((it) => it * HOUR),
  ...[1, 7].map((it) => it * DAY),
];
const MONTHS = [1, 3, 6, 12, 24, 60, 120, 600, 1200, 2400];

/** @typedef {{count: (moment: number) => number, start: (count: number) => number}} Unit */

/**
 * @param {number} length
 * @returns {Unit}
 */
const fixed = (length) => ({
  count: (moment) => Math.floor((moment - MONDAY) / length),
  start: (count) => MONDAY + count * length,
});

/**
 * @param {number} length
 * @returns {Unit}
 */
const months = (length) => ({
  count: (moment) =>
    Math.floor((12 * new Date(moment).getUTCFullYear() + new Date(moment).getUTCMonth()) / length),
  start: (count) =>
    new Date(0).setUTCFullYear(0, Math.min(Math.max(count * length, 12), 12 * 9999)),
});

/**
 * @param {number} moment
 * @param {string} type
 */
function spell(moment, type) {
  const [day, time] = new Date(moment).toISOString().split(/T|Z/);
  if (type === "date") return day;
  return `${day} ${time.replace(".000", "")}${type === "timestamptz" ? "+00" : ""}`;
}

/**
 * @param {string[]} spread As `spreadOf` selects it.
 * @param {string} type
 */
export function timeEdges(spread, type) {
  const [least, start, , , end, most] = spread.map(Number);
  const isFar = (/** @type {number} */ gap) => end > start && gap > FAR * (end - start);
  const [low, high] = [isFar(start - least) ? start : least, isFar(most - end) ? end : most];
  // Times that are all at the start of a day or an hour would leave every finer bin empty.
  const isAligned = (/** @type {number} */ length) =>
    spread.every((it) => Number(it) % length === 0);
  const finest = [DAY, HOUR, MINUTE, SECOND].find(isAligned) ?? 1;
  const units = [...LENGTHS.filter((it) => it >= finest).map(fixed), ...MONTHS.map(months)];
  const unit =
    units.find((it) => it.count(high) - it.count(low) < MOST_BINS) ?? units[units.length - 1];
  const length = unit.count(high) - unit.count(low) + 2;
  return Array.from({ length }, (_, at) => spell(unit.start(unit.count(low) + at), type));
}

// Numbers, times and ranges as people read them.

import { make } from "./dom.js";
import { isMoment, isWhole } from "./types.js";

/** @import { Value } from "./api.js" */

const LOCALE = "en-US";
const plain = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(LOCALE, { notation: "compact", maximumSignificantDigits: 4 });
const month = new Intl.DateTimeFormat(LOCALE, { month: "short", timeZone: "UTC" });
/** Of a text, more than fits any card or cell. */
const LONGEST = 500;

/**
 * A count with all its digits, or another measure with a few.
 * @param {Value | number | undefined} value
 */
export function amount(value) {
  if (value === null || value === undefined) return "–";
  if (/^-?\d+$/.test(String(value))) return plain.format(BigInt(value));
  // Money keeps its last zero, and every digit.
  const cents = /^(-?)(\d+)(\.\d\d)$/.exec(String(value));
  if (cents) return cents[1] + plain.format(BigInt(cents[2])) + cents[3];
  const size = Math.abs(Number(value));
  if (!Number.isFinite(size)) return String(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value).toExponential(2);
  return (size < 1 ? small : plain).format(Number(value));
}

/**
 * The same where there is little room.
 * @param {Value | undefined} value
 */
export function brief(value) {
  const size = Math.abs(Number(value));
  return size >= 1e8 && size < 1e15 ? compact.format(Number(value)) : amount(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * It says 0% and 100% only where they are exact.
 * @param {number} part
 * @param {number} whole
 */
export function share(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  if (percent > 99.9 && percent < 100) return ">99.9%";
  return `${Number(percent.toFixed(1))}%`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  return milliseconds < 1000
    ? `${small.format(Number(milliseconds.toFixed(2)))} ms`
    : `${small.format(milliseconds / 1000)} s`;
}

/**
 * A value, in a way that tells NULL and an empty text from any text.
 * @param {Value} value
 */
export function shown(value) {
  if (value === null) return make("i", { class: "none" }, "NULL");
  if (value.trim() === "") return make("i", { class: "none" }, value ? "blank" : "empty");
  return make("bdi", {}, value.length > LONGEST ? `${value.slice(0, LONGEST)}…` : value);
}

/**
 * An edge of a bin, with no digit lost.
 * @param {string} edge
 * @param {string} type
 */
export function edgeLabel(edge, type) {
  const moment =
    isMoment(type) && /^(\d{4})-(\d\d)-(\d\d)(?! \()(?: (\d\d:\d\d)(:[\d.]+))?/.exec(edge);
  if (!moment) return /^-?\d{5,}$/.test(edge) ? amount(edge) : edge;
  const [, year, monthNumber, day, minute = "00:00", second = ":00"] = moment;
  const time = second === ":00" ? minute : minute + second;
  const date = `${Number(day)} ${month.format(Date.UTC(2000, Number(monthNumber) - 1))} ${year}`;
  return time === "00:00" ? date : `${date} ${time}`;
}

/**
 * The same on an axis, where a round number is written short.
 * @param {string} edge
 * @param {string} type
 */
export function tickLabel(edge, type) {
  return /^-?[1-9]\d{0,2}0{3,12}$/.test(edge) && Math.abs(Number(edge)) >= 1e4
    ? compact.format(Number(edge))
    : edgeLabel(edge, type);
}

/**
 * Whole numbers and dates are named by their last one, and all else by the end that is left out.
 * @param {{from?: string, below?: string}} range
 * @param {string} type
 */
export function rangeLabel({ from, below }, type) {
  const label = (/** @type {string} */ edge) => edgeLabel(edge, type);
  if (from === undefined) return `${isMoment(type) ? "before" : "under"} ${label(below ?? "")}`;
  if (below === undefined) return `${label(from)} or ${isMoment(type) ? "later" : "more"}`;
  let last;
  if (isWhole(type) && /^-?\d+$/.test(below)) last = String(BigInt(below) - 1n);
  if (type === "date" && Date.parse(below))
    last = new Date(Date.parse(below) - 1).toISOString().slice(0, 10);
  if (last === undefined)
    return `${label(from)} ${isMoment(type) ? "until" : "to under"} ${label(below)}`;
  return last === from ? label(from) : `${label(from)} to ${label(last)}`;
}

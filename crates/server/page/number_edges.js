// Chooses the edges of a histogram of numbers. They are round, and exact at any size.

import { isFloat, scaleOf } from "./types.js";

const MOST_BINS = 45;
/** An extreme that lies this share of the bulk's width beyond it is left to a bin for outliers. */
const FAR = 0.15;
/** A bulk that is so many times as wide as its middle half gets a logarithmic axis. */
const LONG_TAIL = 25;
/** The edges within a power of ten, in tenths, at about equal ratios. */
const LADDERS = [[10, 16, 25, 40, 63], [10, 20, 50], [10, 30], [10]];

/**
 * `text` in units of 10 to the `power`, rounded down.
 * @param {string} text
 * @param {number} power
 */
function units(text, power) {
  const [digits, exponent = "0"] = text.split("e");
  const [whole, fraction = ""] = digits.split(".");
  const shift = Number(exponent) - fraction.length - power;
  const [number, factor] = [BigInt(whole + fraction), 10n ** BigInt(Math.abs(shift))];
  return shift >= 0 ? number * factor : floorDivide(number, factor);
}

/**
 * @param {bigint} number
 * @param {bigint} divisor
 */
const floorDivide = (number, divisor) => number / divisor - (number % divisor < 0n ? 1n : 0n);

/**
 * @param {bigint} count
 * @param {number} power
 * @returns {string}
 */
function spell(count, power) {
  if (count < 0n) return `-${spell(-count, power)}`;
  if (count === 0n) return "0";
  if (count % 10n === 0n) return spell(count / 10n, power + 1);
  const magnitude = String(count).length + power;
  if (magnitude < -5 || magnitude > 38) return `${count}e${power}`;
  if (power >= 0) return count + "0".repeat(power);
  const digits = String(count).padStart(1 - power, "0");
  return `${digits.slice(0, power)}.${digits.slice(power)}`;
}

/**
 * Even steps, from at most `low` to above `high`.
 * @param {string} low
 * @param {string} high
 * @param {number} finest The power of ten of the smallest step.
 */
function even(low, high, finest) {
  for (let power = finest; ; power++) {
    for (const step of [1n, 2n, 5n]) {
      const [first, last] = [low, high].map((it) => floorDivide(units(it, power), step));
      if (last - first < MOST_BINS) {
        const length = Number(last - first) + 2;
        return Array.from({ length }, (_, at) => spell((first + BigInt(at)) * step, power));
      }
    }
  }
}

/**
 * Steps that grow away from zero, on either side of it.
 * @param {number} low
 * @param {number} high
 * @param {number} finest The power of ten of the edge that is nearest to zero.
 * @param {string} type
 */
function logarithmic(low, high, finest, type) {
  const largest = Math.min(307, Math.floor(Math.log10(Math.max(-low, high))) + 1);
  const first = Math.max(finest, largest - 18);
  let edges = ["0"];
  for (const ladder of LADDERS) {
    const powers = Array.from({ length: largest - first + 1 }, (_, at) => first + at);
    const rungs = powers.flatMap((power) => ladder.map((it) => spell(BigInt(it), power - 1)));
    // An exact number has no value between two of its last digits.
    const scale = scaleOf(type);
    const rounded = (/** @type {string} */ it) => spell((units(it, -scale - 1) + 5n) / 10n, -scale);
    const above = isFloat(type) ? rungs : [...new Set(rungs.map(rounded))];
    const all = [...above.map((it) => `-${it}`).reverse(), "0", ...above];
    edges = all.filter((_, at) => !(Number(all[at + 1]) <= low || Number(all[at - 1]) > high));
    if (edges.length <= MOST_BINS) break;
  }
  return edges;
}

/**
 * @param {string[]} spread As `spreadOf` selects it.
 * @param {string} type
 */
export function numberEdges(spread, type) {
  const [least, start, lower, upper, end, most] = spread;
  const size = Math.max(...spread.map((it) => Math.abs(Number(it)))) || 1;
  const digits = type === "real" ? 5 : 13;
  const finest = isFloat(type)
    ? Math.max(-300, Math.floor(Math.log10(size)) - digits)
    : -scaleOf(type);
  const width = (/** @type {string} */ from, /** @type {string} */ to) =>
    isFloat(type)
      ? Number(to) / 2 - Number(from) / 2
      : Number(units(to, finest) - units(from, finest));
  const [bulk, middle] = [width(start, end), width(lower, upper)];
  if (least === most) return even(least, most, isFloat(type) ? finest + digits - 2 : finest);
  if (!isFloat(type) && width(least, most) < MOST_BINS) return even(least, most, finest);
  // If nearly all rows have one value, the others are what there is to see.
  const [first, last] = bulk === 0 ? [least, most] : [start, end];
  const sizes = [first, last].map((it) => Math.abs(Number(it)));
  const spansPowers =
    Number(first) * Number(last) <= 0 || Math.max(...sizes) >= 100 * Math.min(...sizes);
  if (spansPowers && (bulk === 0 || bulk > LONG_TAIL * middle)) {
    const [low, high] = [first, last].map(Number);
    const seen = [low, high, ...spread.slice(1, -1)]
      .map((it) => Math.abs(Number(it)))
      .filter(Boolean);
    const nearest =
      Math.floor(Math.log10(Math.min(...seen, Math.max(-low, high) / 100))) - Number(low < 0);
    return logarithmic(low, high, isFloat(type) ? nearest : Math.max(finest, nearest), type);
  }
  const [low, high] = [
    bulk > 0 && width(least, start) > FAR * bulk ? start : least,
    bulk > 0 && width(end, most) > FAR * bulk ? end : most,
  ];
  const reach = Math.max(Math.abs(Number(low)), Math.abs(Number(high)));
  return even(
    low,
    high,
    isFloat(type) ? Math.max(-300, Math.floor(Math.log10(reach)) - digits) : finest,
  );
}

// How long a card's bars are.

/** @import { Value } from "./api.js" */

/** @typedef {{own: Value | undefined, whole: Value | undefined}} Pair The measure of the selection, and of all rows. */
/** @typedef {{start: number, length: number, isCut: boolean}} Bar In shares of the room that there is. */

/** A bar that is this many times as long as all others is cut short, where that is allowed. */
const SPIKE = 5;

/**
 * A small selection would vanish beside the whole, so where the measure adds up, each side is drawn
 * as a share of its own total.
 * @param {Pair[]} pairs
 * @param {Pair} totals
 * @param {{isAdditive: boolean, cutsSpike: boolean}} manner
 * @returns {Record<keyof Pair, Bar>[]}
 */
export function bars(pairs, totals, { isAdditive, cutsSpike }) {
  const number = (/** @type {Value | undefined} */ it) =>
    Number.isFinite(Number(it)) ? Number(it) : 0;
  const hasNegative = pairs.some((it) => number(it.own) < 0 || number(it.whole) < 0);
  const areShares =
    isAdditive && !hasNegative && number(totals.own) > 0 && number(totals.whole) > 0;
  const factor = areShares ? number(totals.whole) / number(totals.own) : 1;
  const sizes = pairs.map((it) => [number(it.own) * factor, number(it.whole)]);
  const [first = 0, second = 0] = sizes.map((it) => Math.max(...it, 0)).sort((a, b) => b - a);
  const high = cutsSpike && isAdditive && second > 0 && first > SPIKE * second ? 2 * second : first;
  const low = Math.min(0, ...sizes.flat());
  const place = (/** @type {number} */ size) => (Math.min(size, high) - low) / (high - low || 1);
  const bar = (/** @type {number} */ size) => ({
    start: place(Math.min(size, 0)),
    length: Math.abs(place(size) - place(0)),
    isCut: size > high,
  });
  return sizes.map(([own, whole]) => ({ own: bar(own), whole: bar(whole) }));
}

/**
 * @param {HTMLElement} element
 * @param {Bar} bar
 * @param {"up" | "right"} direction
 */
export function drawBar(element, { start, length, isCut }, direction) {
  element.style[direction === "up" ? "bottom" : "left"] = `${100 * start}%`;
  element.style[direction === "up" ? "height" : "width"] = `${100 * length}%`;
  element.classList.toggle("some", length > 0);
  element.classList.toggle("cut", isCut);
}

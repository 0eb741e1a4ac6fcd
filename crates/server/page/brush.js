// Picks a run of bins, by mouse, finger or keyboard.

/** @typedef {[number, number]} Run The first bin and the last. */

/**
 * @typedef {object} Brushed
 * @property {() => number} count The number of bins.
 * @property {(x: number) => number} binAt The one nearest to a place on the screen.
 * @property {() => Run | undefined} run The one that is picked.
 * @property {(run: Run | undefined, isGesture: boolean) => void} pick
 * @property {() => void} endGesture
 * @property {(bin: number | undefined) => void} point Says which bin is under the pointer or the cursor.
 */

/** A press that moves fewer pixels is a click. */
const SLIP = 4;

/**
 * @param {number} a
 * @param {number} b
 * @returns {Run}
 */
const between = (a, b) => [Math.min(a, b), Math.max(a, b)];

/**
 * @param {HTMLElement} chart
 * @param {Brushed} bins
 */
export function addBrush(chart, bins) {
  /** @type {{x: number, bin: number, held: Run | undefined, hasMoved: boolean} | undefined} */
  let press;
  let [cursor, anchor] = [0, 0];
  const within = (/** @type {number} */ bin, room = 0) =>
    Math.max(0, Math.min(bin, bins.count() - 1 - room));
  const toggle = (/** @type {number} */ bin) => {
    const [first, last] = bins.run() ?? [];
    bins.pick(first === bin && last === bin ? undefined : [bin, bin], false);
  };
  /** A press inside a run of several bins moves it. */
  const held = (/** @type {number} */ bin) => {
    const run = bins.run();
    const isMovable = run && run[0] < run[1] && run[1] - run[0] < bins.count() - 1;
    return isMovable && run[0] <= bin && bin <= run[1] ? run : undefined;
  };

  chart.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const bin = bins.binAt(event.clientX);
    press = { x: event.clientX, bin, held: held(bin), hasMoved: false };
    cursor = anchor = bin;
    chart.setPointerCapture(event.pointerId);
  });
  chart.addEventListener("pointermove", (event) => {
    const bin = bins.binAt(event.clientX);
    chart.classList.toggle("movable", Boolean(press ? press.held : held(bin)));
    if (press) press.hasMoved ||= Math.abs(event.clientX - press.x) >= SLIP;
    bins.point(press?.hasMoved ? undefined : bin);
    if (press?.hasMoved && press.held) {
      const length = press.held[1] - press.held[0];
      const first = within(press.held[0] + bin - press.bin, length);
      bins.pick([first, first + length], true);
    } else if (press?.hasMoved) {
      bins.pick(between(press.bin, bin), true);
    }
  });
  chart.addEventListener("pointerup", () => {
    if (press && !press.hasMoved) toggle(press.bin);
  });
  chart.addEventListener("lostpointercapture", () => {
    press = undefined;
    bins.endGesture();
  });
  chart.addEventListener("pointerleave", () => bins.point(undefined));

  chart.addEventListener(
    "focus",
    () => chart.matches(":focus-visible") && bins.point(within(cursor)),
  );
  chart.addEventListener("blur", () => bins.point(undefined));
  chart.addEventListener("keyup", (event) => event.key === "Shift" && bins.endGesture());
  chart.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const moves = new Map([
      ["ArrowLeft", cursor - 1],
      ["ArrowRight", cursor + 1],
      ["Home", 0],
      ["End", Infinity],
    ]);
    const target = moves.get(event.key);
    if (target !== undefined) {
      cursor = within(target);
      if (event.shiftKey) bins.pick(between(within(anchor), cursor), true);
      else anchor = cursor;
      bins.point(cursor);
    } else if (event.key === "Enter" || event.key === " ") {
      toggle(within(cursor));
    } else if (event.key === "Escape") {
      bins.pick(undefined, false);
    } else {
      return;
    }
    event.preventDefault();
  });
}

// The kinds of bitsift's types.

/** @param {string} type */
export const isList = (type) => type.endsWith("[]");

/** @param {string} type */
export const elementOf = (type) => type.replace("[]", "");

/** @param {string} type */
export const isWhole = (type) => /^(u?bigint|decimal\(\d+,0\))$/.test(type);

/** @param {string} type */
export const isFloat = (type) => type === "real" || type === "double";

/** @param {string} type */
export const isNumber = (type) => isFloat(type) || /^(u?bigint|decimal\(\d+,\d+\))$/.test(type);

/** @param {string} type */
export const isMoment = (type) => /^(date|timestamp|timestamptz)$/.test(type);

/**
 * The digits after the point of an exact number.
 * @param {string} type
 */
export const scaleOf = (type) => Number(/,(\d+)\)$/.exec(type)?.[1] ?? 0);

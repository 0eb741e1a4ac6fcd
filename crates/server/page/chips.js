// The filters, each as a chip that can be turned round or removed.

import { button, fill, make, part } from "./dom.js";
import { rangeLabel, shown } from "./format.js";
import { isList } from "./types.js";

/** @import { Filter, Store } from "./state.js" */

const MOST_NAMED = 3;

/**
 * @param {Filter} filter
 * @param {string | undefined} type That of its column, if the table has that.
 * @param {Store} store
 */
function chip(filter, type, store) {
  const { column, values, isExcluded } = filter;
  const has = values && values.length > 1 ? ["has any of", "has none of"] : ["has", "lacks"];
  const verbs = type && isList(type) ? has : ["is", "is not"];
  const turn = () => store.setFilter(column, { ...filter, isExcluded: !isExcluded || undefined });
  const named = values
    ?.slice(0, MOST_NAMED)
    .flatMap((it, at) => (at > 0 ? [", ", shown(it)] : [shown(it)]));
  const more = values && values.length > MOST_NAMED ? ` +${values.length - MOST_NAMED}` : "";
  const remove = {
    class: "remove",
    "aria-label": `Remove the filter on ${column}`,
    "data-key": `remove ${column}`,
  };
  const removal = button(remove, () => store.setFilter(column, undefined), "×");
  if (!type) {
    const name = make("b", {}, make("bdi", {}, column));
    return make(
      "li",
      { class: "chip excluded" },
      name,
      make("span", {}, "\u00a0is no column here, so it filters nothing"),
      removal,
    );
  }
  return make(
    "li",
    { class: isExcluded ? "chip excluded" : "chip", "data-column": column },
    make("b", {}, make("bdi", {}, column)),
    button(
      { class: "verb", title: "Turn it round", "data-key": `turn ${column}` },
      turn,
      verbs[isExcluded ? 1 : 0],
    ),
    make("span", {}, ...(named ?? [rangeLabel(filter, type)]), more),
    removal,
  );
}

/**
 * @param {Store} store
 * @param {(column: string) => string | undefined} typeOf
 */
export function drawChips(store, typeOf) {
  const items = store.state.filters.map((it) => chip(it, typeOf(it.column), store));
  const clear = () => store.change({ filters: [], rowPage: 0 });
  if (items.length > 1)
    items.push(make("li", {}, button({ class: "link", "data-key": "all" }, clear, "Clear all")));
  const hint = make(
    "li",
    { class: "hint" },
    "Click a value, or drag across a chart, to filter the rest",
  );
  fill(part("chips", HTMLElement), items.length > 0 ? items : [hint]);
}

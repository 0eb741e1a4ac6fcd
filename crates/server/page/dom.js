// Builds elements. A string is always text, and never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string)[]} children
 */
export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * @param {Record<string, string>} attributes
 * @param {(event: MouseEvent) => void} act
 * @param {(Node | string)[]} children
 */
export function button(attributes, act, ...children) {
  const element = make("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", act);
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function part(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${id}`);
  return element;
}

/**
 * Replaces the children of `parent`. The keyboard stays on the control with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {(Node | string)[]} children
 */
export function fill(parent, children) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && parent.contains(focused) && focused.dataset.key;
  parent.replaceChildren(...children);
  if (!key) return;
  const controls = [...parent.querySelectorAll("button")].filter((it) => !it.disabled);
  (controls.find((it) => it.dataset.key === key) ?? controls[0])?.focus({ preventScroll: true });
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[]} names
 * @param {string} [chosen]
 */
export function offer(select, names, chosen) {
  const { options } = select;
  if (options.length !== names.length || names.some((name, at) => options[at].value !== name)) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  if (chosen !== undefined) select.value = chosen;
}

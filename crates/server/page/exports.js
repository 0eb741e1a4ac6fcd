// Saves the selection as a file.

import { Lost, prepareExport } from "./api.js";
import { make, offer, part } from "./dom.js";
import { isWhole } from "./types.js";

/** @import { Board } from "./board.js" */

/** @param {() => Board | undefined} current */
export function addExports(current) {
  const [menu, ids, line] = [
    part("exports", HTMLElement),
    part("ids", HTMLSelectElement),
    part("exporting", HTMLElement),
  ];
  const buttons = [...menu.querySelectorAll("button")];
  menu.addEventListener("beforetoggle", () => {
    const names = (current()?.columns ?? []).filter((it) => isWhole(it.type)).map((it) => it.name);
    const likely = names.includes(ids.value) ? ids.value : names.find((it) => /(^|_)id$/i.test(it));
    offer(ids, names, likely);
    part("audience", HTMLElement).hidden = names.length === 0;
    if (!buttons[0].disabled) line.textContent = "";
  });

  /** @param {string} format */
  async function save(format) {
    const board = current();
    if (!board) return;
    const rows = board.selection();
    buttons.forEach((it) => (it.disabled = true));
    line.textContent = "Writing…";
    try {
      const id = board.columns.find((it) => it.name === ids.value);
      const sql = format === "roaring" && id ? rows.ids(id) : rows.select();
      const { url, notices } = await prepareExport(sql, format, board.held);
      make("a", { href: url, download: "" }).click();
      menu.togglePopover(notices.length > 0);
      line.textContent = notices.join(" ");
    } catch (error) {
      menu.togglePopover(true);
      line.textContent =
        error instanceof Lost ? "The server does not answer." : String(Object(error).message);
    }
    buttons.forEach((it) => (it.disabled = false));
  }
  for (const it of buttons) it.addEventListener("click", () => save(it.dataset.format ?? ""));
}

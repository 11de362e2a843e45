/** The window as a grid of cells coloured by category, with its legend. */
import { figure } from "../../src/labels";
import type { Breakdown } from "../../src/generated";
import { h } from "../dom";

const CELLS = 450;

export function swatch(category: string): HTMLElement {
  return h(`span.cell.${category}`, { ariaHidden: "true" });
}

export function grid({ categories, window, compactsAt, percent }: Breakdown): HTMLElement {
  const cells: HTMLElement[] = [];
  let total = 0;
  for (const { name, label, tokens } of categories) {
    if (name === "free" || tokens <= 0) continue;
    total += tokens;
    // Every category in use gets a cell, and the larger ones after it make up for that.
    const end = Math.max(Math.round((total / window) * CELLS), cells.length + 1);
    while (cells.length < Math.min(end, CELLS))
      cells.push(h(`span.cell.${name}`, { title: `${label}: ${figure(tokens)} tokens` }));
  }
  while (cells.length < CELLS) {
    const reserved = cells.length >= (compactsAt / window) * CELLS;
    cells.push(
      reserved
        ? h("span.cell.reserve", { title: "Past the compaction point" })
        : h("span.cell.free", { title: "Free" }),
    );
  }
  return h("div.grid", { role: "img", ariaLabel: `${percent}% of the window is in use` }, ...cells);
}

export function legend({ categories, window }: Breakdown): HTMLElement {
  const rows = categories.map(({ name, label, tokens }) =>
    h(
      tokens ? "tr" : "tr.muted",
      {},
      h("th", { scope: "row" }, swatch(name), label),
      h("td.number", {}, figure(tokens)),
      h("td.number.muted", {}, `${((100 * tokens) / window).toFixed(1)}%`),
    ),
  );
  return h("table.legend", { ariaLabel: "Tokens by category" }, h("tbody", {}, ...rows));
}

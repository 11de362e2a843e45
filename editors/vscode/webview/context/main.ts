/** The context webview: what fills the window, how it grew, and its items. */
import { figure, shortPath } from "../../src/labels";
import type { FromContext, ToContext } from "../../src/messages";
import type { Breakdown } from "../../src/generated";
import { button, type Child, h, iconButton, ignoreSecondClicks, present } from "../dom";
import { grid, legend, swatch } from "./grid";
import { plot } from "./plot";

const PAGE = 100;

const api = acquireVsCodeApi();
const page = h("main", {}, h("p.muted", {}, "Waiting for the server…"));
const answer = h("div.answer", { role: "status" });
let itemsShown = PAGE;
let drawn = "";

function post(message: FromContext): void {
  api.postMessage(message);
}

function draw(breakdown: Breakdown, root: string): void {
  const focused = document.activeElement?.ariaLabel;
  const more = () => {
    itemsShown += PAGE;
    draw(breakdown, root);
  };
  page.replaceChildren(
    ...present([
      ...heading(breakdown),
      h("div.overview", {}, grid(breakdown), legend(breakdown)),
      ...breakdown.advice.map(({ title, detail, text }) =>
        h(
          "p.advice",
          {},
          button(title, () => post({ type: "send", text })),
          h("span.muted", {}, detail),
        ),
      ),
      h("h2", {}, "Over the conversation"),
      plot(breakdown),
      ...section(
        "Instructions",
        instructionRows(breakdown, root),
        "No instruction file applies. /init drafts one.",
      ),
      ...section("Items", itemRows(breakdown), "The conversation is empty."),
      breakdown.items.length > itemsShown &&
        h("p", {}, button(`Show more of ${figure(breakdown.items.length)}`, more)),
    ]),
  );
  if (focused && document.hasFocus())
    [...page.querySelectorAll("button")].find((one) => one.ariaLabel === focused)?.focus();
}

function heading({
  percent,
  level,
  used,
  window,
  compactsAt,
  cacheHitRate,
  costUsd,
  history,
}: Breakdown): Child[] {
  const facts = [`${figure(used)} of ${figure(window)} tokens`, `compacts at ${figure(compactsAt)}`];
  if (history.length) facts.push(`${Math.round(cacheHitRate * 100)}% from cache`);
  facts.push(`$${costUsd.toFixed(2)}`);
  return [
    h("h1", {}, h(`span.${level}`, {}, `${percent}%`), " of the context is in use"),
    h("p.facts.muted", {}, facts.join(" · ")),
  ];
}

function section(title: string, rows: HTMLElement[], empty: string): Child[] {
  return [
    h("h2", {}, title),
    rows.length ? h("table.list", { ariaLabel: title }, h("tbody", {}, ...rows)) : h("p.muted", {}, empty),
  ];
}

function instructionRows({ instructions }: Breakdown, root: string): HTMLElement[] {
  return instructions.map(({ path, reason, tokens }) => {
    const link = h(
      "button.link",
      { title: path, onclick: () => post({ type: "openFile", path }) },
      shortPath(path, root),
    );
    return h(
      "tr",
      {},
      h("td.title", {}, link, h("span.muted", {}, reason)),
      h("td.number", {}, figure(tokens)),
    );
  });
}

function itemRows({ items }: Breakdown): HTMLElement[] {
  const shown = items.filter(({ pinned }, index) => pinned || index < itemsShown);
  return shown.map(({ id, category, title, tokens, droppable, pinned }) => {
    const open = h(
      "button.link",
      { title, ariaLabel: `Open #${id}: ${title}`, onclick: () => post({ type: "openItem", id }) },
      title,
    );
    const pin = pinned
      ? iconButton("pinned", `Unpin #${id}`, () => post({ type: "send", text: `/unpin #${id}` }))
      : iconButton("pin", `Pin #${id}`, () => post({ type: "send", text: `/pin #${id}` }));
    const drop = iconButton("trash", `Drop #${id}`, () => post({ type: "send", text: `/drop ${id}` }));
    drop.disabled = !droppable;
    return h(
      "tr",
      {},
      h("td.number.muted", {}, `#${id}`),
      h("td.title", {}, swatch(category), open, pinned && h("span.muted", {}, "pinned")),
      h("td.number", {}, figure(tokens)),
      h("td.number", {}, pin, drop),
    );
  });
}

document.body.append(page, answer);
ignoreSecondClicks();
window.addEventListener("message", ({ data }: MessageEvent<ToContext>) => {
  if (data.type === "answer") {
    const text = h("span", {}, data.text.split("\n", 1)[0]?.replace(/\\(\W)|`/g, "$1"));
    answer.replaceChildren(
      text,
      iconButton("close", "Dismiss", () => answer.replaceChildren()),
    );
    return;
  }
  // Drawing the same again would take a button from under a click.
  const next = JSON.stringify(data);
  if (next !== drawn) draw(data.breakdown, data.root);
  drawn = next;
});
post({ type: "ready" });

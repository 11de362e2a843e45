/** The size of each request over the conversation, as a share of the window, with its compactions marked. */
import { counted, figure } from "../../src/labels";
import type { Breakdown } from "../../src/generated";
import { h } from "../dom";

const SIZE = 100;
/** Shares of the window. */
const TICKS = [0, 0.5, 1];

function shape(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

export function plot({ history, used, compactsAt, window }: Breakdown): HTMLElement {
  if (!history.length) return h("p.muted", {}, "Nothing has been sent yet.");
  const points = [...history, { tokens: used, compacted: false }];
  const peak = points.reduce((most, { tokens }) => Math.max(most, tokens), 1);
  const top = Math.max(window, peak);
  const x = (index: number) => (SIZE * index) / (points.length - 1);
  const y = (tokens: number) => SIZE * (1 - tokens / top);
  const line = points.map(({ tokens }, index) => `${x(index)},${y(tokens)}`).join(" ");
  const marks = points.flatMap(({ tokens, compacted }, index) => {
    const title = shape("title", {}, `Compacted to ${figure(tokens)} tokens`);
    return compacted
      ? shape("line", { class: "compaction", x1: x(index), x2: x(index), y1: 0, y2: SIZE }, title)
      : [];
  });
  const summary = `Peak ${figure(peak)} tokens, ${counted(marks.length, "compaction")}`;
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none", role: "img", "aria-label": summary },
    ...TICKS.map((share) =>
      shape("line", { class: "tick", x1: 0, x2: SIZE, y1: y(share * window), y2: y(share * window) }),
    ),
    shape("polygon", { class: "area", points: `0,${SIZE} ${line} ${SIZE},${SIZE}` }),
    shape("polyline", { class: "usage", points: line }),
    shape("line", { class: "limit", x1: 0, x2: SIZE, y1: y(compactsAt), y2: y(compactsAt) }),
    ...marks,
  );
  const key = (name: string, label: string) => h("span", {}, h(`span.key.${name}`), label);
  const keys = [marks.length > 0 && key("compaction", "Compaction"), key("limit", "Compaction point")];
  const labels = TICKS.map((share) => {
    const label = h("span", { title: `${figure(Math.round(share * window))} tokens` }, `${100 * share}%`);
    label.style.top = `${y(share * window)}%`;
    return label;
  });
  return h(
    "figure",
    {},
    h("div.axis.up.muted", { ariaHidden: "true" }, ...labels),
    picture,
    h("div.axis.across.muted", { ariaHidden: "true" }, h("span", {}, "Request 1"), h("span", {}, "Now")),
    h("figcaption.muted", {}, h("span", {}, summary), ...keys),
  );
}

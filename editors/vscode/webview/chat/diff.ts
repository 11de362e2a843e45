/** Draws unified diffs: numbered lines, with the part of a line that changed marked. */
import type { FileEdit } from "../../src/generated";
import { counted } from "../../src/labels";
import { h, inTrueOrder } from "../dom";

const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const WORDS = /[\p{L}\p{N}_]+|[^]/gu;

interface Line {
  kind: "added" | "removed" | "same" | "gap" | "file" | "note";
  text: string;
  number?: number;
}

/** `omitted` lines were cut from its end already. Past `most` lines, it points to the diff editor. */
export function diffBlock(diff: string, label: string, omitted = 0, most = Infinity): HTMLElement {
  const all = parse(inTrueOrder(diff));
  const lines = all.slice(0, most);
  const partners = pairUp(lines);
  const rows = lines.map((line) => row(line, partners.get(line)));
  const cut = omitted + all.length - lines.length;
  const rest = all.length > most ? ": open the diff" : "";
  if (cut) rows.push(h("div.note", {}, counted(cut, "more line") + rest));
  const block = h("pre.diff", { role: "group", ariaLabel: label, hidden: !rows.length }, ...rows);
  const highest = Math.max(0, ...lines.map(({ number }) => number ?? 0));
  block.style.setProperty("--digits", String(String(highest).length));
  return block;
}

/** Colours the counts in a text such as `4 files, +20 −1`. */
export function withCounts(text: string): (HTMLElement | string)[] {
  return text
    .split(/(?<!\S)([+−]\d[\d,]*)(?!\S)/)
    .map((piece, index) =>
      index % 2 ? h(`span.${piece.startsWith("+") ? "plus" : "minus"}`, {}, piece) : piece,
    );
}

export function countsOf({ added, removed, status }: FileEdit): string {
  const counts = [added && `+${added}`, removed && `−${removed}`];
  return [status !== "changed" && status, ...counts].filter(Boolean).join(" ");
}

function parse(diff: string): Line[] {
  const lines: Line[] = [];
  let [before, after, left] = [0, 0, 0];
  let oldName = "";
  for (const text of diff ? diff.replace(/\n$/, "").split("\n") : []) {
    const hunk = HUNK.exec(text);
    // Only the hunk's length tells a file's header from a removed `-- comment`.
    if (hunk) {
      [before, after] = [Number(hunk[1]), Number(hunk[3])];
      left = Number(hunk[2] ?? 1) + Number(hunk[4] ?? 1);
      if (lines.at(-1)?.number !== undefined) lines.push({ kind: "gap", text: "⋯" });
    } else if (left > 0 && text.startsWith("+")) {
      lines.push({ kind: "added", text, number: after++ });
      left--;
    } else if (left > 0 && text.startsWith("-")) {
      lines.push({ kind: "removed", text, number: before++ });
      left--;
    } else if (left > 0 && text.startsWith(" ")) {
      lines.push({ kind: "same", text, number: after++ });
      before++;
      left -= 2;
    } else if (text.startsWith("--- ")) {
      oldName = text.slice(4);
    } else if (text.startsWith("+++ ")) {
      lines.push({
        kind: "file",
        text: (text === "+++ /dev/null" ? oldName : text.slice(4)).replace(/^[ab]\//, ""),
      });
    } else {
      lines.push({ kind: "note", text });
    }
  }
  const oneFile = lines[0]?.kind === "file" && lines.findLastIndex(({ kind }) => kind === "file") === 0;
  return oneFile ? lines.slice(1) : lines;
}

/** Where as many lines were added as removed, each with the one that it replaces or is replaced by. */
function pairUp(lines: Line[]): Map<Line, Line> {
  const partners = new Map<Line, Line>();
  const endOf = (kind: Line["kind"], start: number): number => {
    while (lines[start]?.kind === kind) start++;
    return start;
  };
  for (let start = 0; start < lines.length;) {
    const middle = endOf("removed", start);
    const end = endOf("added", middle);
    if (end - middle === middle - start)
      lines.slice(start, middle).forEach((old, index) => {
        const fresh = lines[middle + index];
        if (fresh) partners.set(old, fresh).set(fresh, old);
      });
    start = Math.max(end, start + 1);
  }
  return partners;
}

function row({ kind, text, number }: Line, partner: Line | undefined): HTMLElement {
  const element = h(`div.${kind}`, {}, ...(partner ? marked(text, partner.text) : [text]));
  if (number !== undefined) element.dataset.line = String(number);
  return element;
}

/** Marks what lies between the words that both lines begin and end with. */
function marked(text: string, other: string): (HTMLElement | string)[] {
  const ours = text.slice(1).match(WORDS) ?? [];
  const theirs = other.slice(1).match(WORDS) ?? [];
  const most = Math.min(ours.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const part = (start: number, end?: number) => ours.slice(start, end).join("");
  const end = ours.length - tail;
  if (!(part(0, head) + part(end)).trim()) return [text];
  return [text.charAt(0) + part(0, head), h("mark", {}, part(head, end)), part(end)];
}

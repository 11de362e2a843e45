/** Names and figures as every part of the interface shows them. */
import type { State } from "./generated";

export const STATE_ICONS: Record<State, string> = {
  idle: "comment",
  working: "loading~spin",
  waiting: "bell-dot",
};

export function nameOf({ name }: { name: string }): string {
  return name || "Untitled";
}

export function figure(value: number): string {
  return value.toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A path relative to the project, or else its last two parts. */
export function shortPath(file: string, root: string): string {
  const inside = file.startsWith(root) && /[/\\]/.test(file.charAt(root.length));
  return inside ? file.slice(root.length + 1) : file.replace(/^.+([/\\][^/\\]+[/\\][^/\\]+)$/, "…$1");
}

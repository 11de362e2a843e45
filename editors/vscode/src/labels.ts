/** Names and figures as every part of the interface shows them. */
import type { Mode } from "./protocol";

export const MODE_LABELS: Record<Mode, string> = {
  default: "Default",
  acceptEdits: "Auto-accept",
  plan: "Plan",
};

export function figure(value: number): string {
  return value.toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

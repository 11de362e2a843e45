/** Counts what waits for the user while the chat is hidden. */
import type { ViewBadge } from "vscode";
import { counted } from "../labels";

export function badgeFor(questions: number, finishedTurns: number): ViewBadge {
  const parts = [];
  if (questions) parts.push(`${counted(questions, "question")} waiting`);
  if (finishedTurns) parts.push(`${counted(finishedTurns, "turn")} finished`);
  // Zero hides a badge. Undefined would leave a webview's last one in place.
  return { value: questions + finishedTurns, tooltip: parts.join(", ") };
}

/** Commands that keep, revert, open and step through the changes under review. */
import path from "node:path";
import { commands, Range, Uri, window, workspace } from "vscode";
import type { ActiveFile } from "../editor/activeFile";
import type { ReadOnlyTexts } from "../editor/readOnly";
import type { ReviewFile } from "../protocol";
import type { Changes } from "../review/changes";
import type { Server } from "../server/server";
import type { Commands } from "./table";

export function reviewCommands(
  server: Server,
  changes: Changes,
  active: ActiveFile,
  texts: ReadOnlyTexts,
): Commands {
  const cursor = () => {
    const editor = active.editor;
    return { file: editor && changes.of(editor.document.uri), line: editor?.selection.active.line ?? 0 };
  };

  /** A lens names its hunk, and the list its file. From the palette, it is the hunk at the cursor. */
  const settle = (command: string) => (target?: { uri: string; hunk?: string }) => {
    if (target) return server.run(command, { uri: target.uri, hunk: target.hunk });
    const { file, line } = cursor();
    const hunk = file?.hunks.findLast(
      (one) => one.line <= line && line < one.line + Math.max(one.added.length, 1),
    );
    if (file && hunk) return server.run(command, { uri: file.uri, hunk: hunk.id });
    return window.showInformationMessage(
      "The cursor is not in a change of the agent's. “Agent: Next Change” goes to one.",
    );
  };

  const diff = async (file: ReviewFile) => {
    const uri = Uri.parse(file.uri);
    const name = path.basename(uri.fsPath);
    const deleted = file.status === "deleted";
    const now = deleted ? "" : (await workspace.openTextDocument(uri)).getText();
    const before = texts.add(name, textBefore(file, now));
    await commands.executeCommand(
      "vscode.diff",
      before,
      deleted ? texts.add(name, "") : uri,
      `${name} (agent's changes)`,
    );
  };

  const open = (file: ReviewFile, line = file.hunks[0]?.line ?? 0) =>
    file.status === "deleted"
      ? diff(file)
      : commands.executeCommand("vscode.open", Uri.parse(file.uri), {
          selection: new Range(line, 0, line, 0),
        });

  const step = (direction: 1 | -1) => () => {
    const here = cursor();
    const places = changes.files
      .filter((file) => file.status !== "deleted")
      .flatMap((file) => file.hunks.map(({ line }) => ({ file, line })));
    if (direction < 0) places.reverse();
    const further = places.find(({ file, line }) => file === here.file && (line - here.line) * direction > 0);
    const next = further ?? places[places.findLastIndex(({ file }) => file === here.file) + 1] ?? places[0];
    return next ? open(next.file, next.line) : window.showInformationMessage("No change is under review.");
  };

  return {
    keep: settle("keep"),
    revert: settle("revert"),
    keepAll: () => server.run("keep", {}),
    revertAll: () => server.run("revert", {}),
    diff,
    openChange: (file: ReviewFile) => open(file),
    nextChange: step(1),
    previousChange: step(-1),
    changes: () =>
      changes.files.length
        ? commands.executeCommand("lspAgent.changesView.focus")
        : window.showInformationMessage("No change is under review."),
  };
}

function textBefore({ hunks }: ReviewFile, now: string): string {
  const lines = now.split(/\r?\n/);
  const pieces: string[][] = [];
  let end = 0;
  for (const { line, added, removed } of hunks) {
    pieces.push(lines.slice(end, line), removed);
    end = Math.max(end, line + added.length);
  }
  return [...pieces, lines.slice(end)].flat().join("\n");
}

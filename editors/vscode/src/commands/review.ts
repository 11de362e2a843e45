/** Commands that keep, revert, open and step through the changes under review. */
import path from "node:path";
import { commands, Range, Uri, window, workspace } from "vscode";
import { whose } from "../conversations/pick";
import type { ActiveFile } from "../editor/activeFile";
import type { ReadOnlyTexts } from "../editor/readOnly";
import { type ChangedFile, type Changes, type ChangeSet, extent } from "../review/changes";
import type { Server } from "../server/server";
import type { Commands } from "./table";

interface Part {
  conversation: string;
  uri: string;
  hunk?: string;
}

export function reviewCommands(
  server: Server,
  changes: Changes,
  active: ActiveFile,
  texts: ReadOnlyTexts,
): Commands {
  const cursor = () => {
    const editor = active.editor;
    return { files: editor ? changes.of(editor.document.uri) : [], line: editor?.selection.active.line ?? 0 };
  };

  const hunkAtCursor = async (verb: string): Promise<Part | undefined> => {
    const { files, line } = cursor();
    const found = files.flatMap(({ conversation, uri, hunks }) => {
      const hunk = hunks.findLast(
        (one) => one.line <= line && line < one.line + Math.max(one.added.length, 1),
      );
      return hunk ? [{ conversation, uri, hunk: hunk.id }] : [];
    });
    if (found.length > 1) return whose(server, `${verb} whose change?`, found);
    if (!found.length)
      void window.showInformationMessage(
        "The cursor is not in a change of the agent's. “Agent: Next Change” goes to one.",
      );
    return found[0];
  };

  /** A lens names its hunk, and the list its file. From the palette, it is the hunk at the cursor. */
  const settle = (command: string, verb: string) => async (given?: Part) => {
    const part = given ?? (await hunkAtCursor(verb));
    if (part) await server.run(command, { conversation: part.conversation, uri: part.uri, hunk: part.hunk });
  };

  /** All of one conversation's changes, and never another's. */
  const settleAll = (command: string, verb: string) => async () => {
    const { sets } = changes;
    // With nothing listed, the server still reports what it could not put under review.
    const set = sets.length
      ? await whose(server, `${verb} all changes of which conversation?`, sets, ({ files }) => extent(files))
      : { conversation: server.front };
    if (set) await server.run(command, { conversation: set.conversation });
  };

  const diff = async (file: ChangedFile) => {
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

  const open = (file: ChangedFile, line = file.hunks[0]?.line ?? 0) =>
    file.status === "deleted"
      ? diff(file)
      : commands.executeCommand("vscode.open", Uri.parse(file.uri), {
          selection: new Range(line, 0, line, 0),
        });

  const step = (direction: 1 | -1) => () => {
    const here = cursor();
    const order = changes.files.map(({ uri }) => uri);
    const places = changes.files
      .filter((file) => file.status !== "deleted")
      .flatMap((file) => file.hunks.map(({ line }) => ({ file, line, rank: order.indexOf(file.uri) })))
      .sort((a, b) => (a.rank - b.rank || a.line - b.line) * direction);
    const isHere = ({ file }: { file: ChangedFile }) => here.files.includes(file);
    const further = places.find((place) => isHere(place) && (place.line - here.line) * direction > 0);
    const next = further ?? places[places.findLastIndex(isHere) + 1] ?? places[0];
    return next ? open(next.file, next.line) : window.showInformationMessage("No change is under review.");
  };

  return {
    keep: settle("keep", "Keep"),
    revert: settle("revert", "Revert"),
    keepAll: settleAll("keep", "Keep"),
    revertAll: settleAll("revert", "Revert"),
    keepConversation: ({ conversation }: ChangeSet) => server.run("keep", { conversation }),
    revertConversation: ({ conversation }: ChangeSet) => server.run("revert", { conversation }),
    diff,
    openChange: (file: ChangedFile) => open(file),
    nextChange: step(1),
    previousChange: step(-1),
    changes: () =>
      changes.files.length
        ? commands.executeCommand("lspAgent.changesView.focus")
        : window.showInformationMessage("No change is under review."),
  };
}

function textBefore({ hunks }: ChangedFile, now: string): string {
  const lines = now.split(/\r?\n/);
  const pieces: string[][] = [];
  let end = 0;
  for (const { line, added, removed } of hunks) {
    pieces.push(lines.slice(end, line), removed);
    end = Math.max(end, line + added.length);
  }
  return [...pieces, lines.slice(end)].flat().join("\n");
}

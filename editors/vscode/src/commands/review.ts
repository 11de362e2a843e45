/** Commands that keep, revert, open and step through the changes under review. */
import path from "node:path";
import { commands, Range, Uri, window } from "vscode";
import { whose } from "../conversations/pick";
import { oncePerDoubleClick } from "../doubleClick";
import type { ActiveFile } from "../editor/activeFile";
import type { ReadOnlyTexts } from "../editor/readOnly";
import { beforeOf } from "../review/before";
import { type ChangedFile, type Changes, type ChangeSet, extent } from "../review/changes";
import type { Overview } from "../review/overview";
import type { Server } from "../server/server";
import type { Commands } from "./table";

const NOTHING = "No change is under review.";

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
  overview: Overview,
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

  /** A lens names its hunk, and the list its file. From the palette or a menu, it is the hunk at the cursor. */
  const settle = (command: string, verb: string) => async (given?: Part | Uri) => {
    const part = given && !(given instanceof Uri) ? given : await hunkAtCursor(verb);
    if (!part) return;
    overview.expectChange();
    await server.run(command, { conversation: part.conversation, uri: part.uri, hunk: part.hunk });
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

  /** The agent may have changed more files since the overview opened. Those stay under review. */
  const settleListed = (command: string) => async () => {
    const { files, isAll } = overview.listed;
    overview.expectChange();
    for (const { conversation, uri } of isAll ? files.slice(0, 1) : files)
      await server.run(command, { conversation, uri: isAll ? undefined : uri });
  };

  const diff = (file: ChangedFile) => {
    const uri = Uri.parse(file.uri);
    const name = path.basename(uri.fsPath);
    const now = file.status === "deleted" ? texts.add(name, "") : uri;
    return commands.executeCommand("vscode.diff", beforeOf(file), now, `${name} (agent's changes)`);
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
    return next ? open(next.file, next.line) : window.showInformationMessage(NOTHING);
  };

  return {
    keep: settle("keep", "Keep"),
    revert: settle("revert", "Revert"),
    keepAll: settleAll("keep", "Keep"),
    revertAll: settleAll("revert", "Revert"),
    keepListed: oncePerDoubleClick(settleListed("keep")),
    revertListed: oncePerDoubleClick(settleListed("revert")),
    keepConversation: ({ conversation }: ChangeSet) => server.run("keep", { conversation }),
    revertConversation: ({ conversation }: ChangeSet) => server.run("revert", { conversation }),
    diff,
    openChange: (file: ChangedFile) => open(file),
    nextChange: step(1),
    previousChange: step(-1),
    changes: () =>
      changes.files.length
        ? commands.executeCommand("lspAgent.changesView.focus")
        : window.showInformationMessage(NOTHING),
  };
}

/** The chat gives a conversation's id, and a row of the list its changes. */
export function reviewAllCommand(server: Server, changes: Changes, overview: Overview) {
  return async (given?: string | Partial<ChangeSet>) => {
    const wanted = typeof given === "string" ? given : given?.conversation;
    const sets = changes.sets.filter(({ conversation }) => conversation === (wanted ?? conversation));
    if (!sets.length) return void window.showInformationMessage(NOTHING);
    const set =
      sets.length > 1
        ? await whose(server, "Review the changes of which conversation?", sets, ({ files }) => extent(files))
        : sets[0];
    if (set) await overview.show(set.conversation);
  };
}

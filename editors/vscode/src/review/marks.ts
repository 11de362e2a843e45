/** Marks the changes under review in the file, with Keep and Revert above each hunk. */
import * as vscode from "vscode";
import type { Hunk } from "../generated";
import { withoutIcons } from "../inert";
import { counted } from "../labels";
import { Owner } from "../lifetime";
import { BEFORE, undoneIn } from "./before";
import type { ChangedFile, Changes } from "./changes";

/** Of the removed text, beside one line. */
const MAX_CHARACTERS = 200;

const color = (name: string) => new vscode.ThemeColor(name);

export class Marks extends Owner implements vscode.CodeLensProvider {
  readonly onDidChangeCodeLenses: vscode.Event<void>;
  private readonly added = this.own(
    vscode.window.createTextEditorDecorationType({
      isWholeLine: true,
      backgroundColor: color("diffEditor.insertedLineBackground"),
      overviewRulerColor: color("editorOverviewRuler.addedForeground"),
      overviewRulerLane: vscode.OverviewRulerLane.Left,
    }),
  );
  private readonly removed = this.own(
    vscode.window.createTextEditorDecorationType({
      isWholeLine: true,
      borderWidth: "2px 0 0 0",
      borderStyle: "solid",
      borderColor: color("editorGutter.deletedBackground"),
      overviewRulerColor: color("editorOverviewRuler.deletedForeground"),
      overviewRulerLane: vscode.OverviewRulerLane.Left,
    }),
  );
  private readonly removedText = this.own(
    vscode.window.createTextEditorDecorationType({
      after: {
        margin: "0 0 0 2em",
        color: color("editor.foreground"),
        backgroundColor: color("diffEditor.removedTextBackground"),
      },
    }),
  );

  constructor(private readonly changes: Changes) {
    super();
    this.onDidChangeCodeLenses = changes.onChange;
    this.own(vscode.languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: BEFORE }], this));
    this.own(changes.onChange(() => this.draw()));
    this.own(vscode.window.onDidChangeVisibleTextEditors(() => this.draw()));
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    // A deleted file has only the left side of its diff.
    const undone = document.uri.scheme === BEFORE ? undoneIn(document.uri, this.changes) : undefined;
    if (undone?.status === "deleted") return this.lensesFor(undone, document);
    return this.changes.of(document.uri).flatMap((file) => this.lensesFor(file, document));
  }

  private lensesFor(file: ChangedFile, document: vscode.TextDocument): vscode.CodeLens[] {
    const owner = this.changes.ownerOf(file);
    return file.hunks.flatMap((hunk) => {
      const lens = (title: string, command: string, argument: object) =>
        new vscode.CodeLens(startOf(hunk, document), {
          title,
          command: `lsp-agent.${command}`,
          arguments: [argument],
        });
      const target = { hunk: hunk.id, uri: file.uri, conversation: file.conversation };
      return [
        lens("$(check)\u00a0Keep", "keep", target),
        lens("$(discard)\u00a0Revert", "revert", target),
        lens(summary(hunk, file) + (owner ? ` by “${withoutIcons(owner)}”` : ""), "diff", file),
      ];
    });
  }

  private draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      // A side of a diff has no column, and shows all this by itself.
      const hunks = editor.viewColumn ? this.changes.of(document.uri).flatMap((file) => file.hunks) : [];
      editor.setDecorations(
        this.removedText,
        hunks.flatMap((hunk) => removedBeside(hunk, document)),
      );
      const added = hunks.filter((hunk) => hunk.added.length);
      editor.setDecorations(
        this.added,
        added.map((hunk) => new vscode.Range(hunk.line, 0, hunk.line + hunk.added.length - 1, 0)),
      );
      editor.setDecorations(
        this.removed,
        hunks
          .filter((hunk) => hunk.removed.length)
          .map((hunk) => ({
            range: startOf(hunk, document),
            hoverMessage: new vscode.MarkdownString("The agent removed:").appendCodeblock(
              hunk.removed.join("\n"),
              document.languageId,
            ),
          })),
      );
    }
  }
}

/** An extension cannot add rows to an editor. So each removed line goes after the one in its place, and the last takes the rest. */
function removedBeside(
  { line, added, removed }: Hunk,
  document: vscode.TextDocument,
): vscode.DecorationOptions[] {
  const rows = Math.min(removed.length, Math.max(added.length, 1));
  return removed.slice(0, rows).map((_, row) => {
    const lines = removed.slice(row, row === rows - 1 ? undefined : row + 1);
    const text = lines
      .slice(0, MAX_CHARACTERS)
      .map((each) => each.trim())
      .join(" ↵ ");
    const shown = text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS)}…` : text;
    const { end } = document.lineAt(Math.min(line + row, document.lineCount - 1)).range;
    return { range: new vscode.Range(end, end), renderOptions: { after: { contentText: `− ${shown}` } } };
  });
}

export function startOf(hunk: Hunk, document: vscode.TextDocument): vscode.Range {
  return document.lineAt(Math.min(hunk.line, document.lineCount - 1)).range;
}

function summary({ added, removed }: Hunk, file: ChangedFile): string {
  if (!added.length && !removed.length) return `File ${file.status}`;
  if (added.length && removed.length) return `${counted(removed.length, "line")} replaced`;
  return added.length
    ? `${counted(added.length, "line")} added`
    : `${counted(removed.length, "line")} removed`;
}

/** A file as it would be without the changes under review: the left side of their diff. It follows Keep, Revert and typing. */
import { EventEmitter, type TextDocumentContentProvider, Uri, workspace } from "vscode";
import type { Hunk } from "../generated";
import { Owner } from "../lifetime";
import { throttle } from "../throttle";
import type { ChangedFile, Changes } from "./changes";

export const BEFORE = "lsp-agent-before";
const REFRESH_MS = 150;

export function beforeOf({ uri, conversation }: ChangedFile): Uri {
  return Uri.parse(uri).with({ scheme: BEFORE, query: conversation });
}

/** The changes that this text is without. */
export function undoneIn(before: Uri, changes: Changes): ChangedFile | undefined {
  return changes.of(presentOf(before)).find(({ conversation }) => conversation === before.query);
}

function presentOf(before: Uri): Uri {
  return before.with({ scheme: "file", query: "" });
}

export class BeforeTexts extends Owner implements TextDocumentContentProvider {
  private readonly stale = this.own(new EventEmitter<Uri>());
  readonly onDidChange = this.stale.event;

  constructor(private readonly changes: Changes) {
    super();
    const refresh = throttle(() => {
      for (const { uri } of workspace.textDocuments) if (uri.scheme === BEFORE) this.stale.fire(uri);
    }, REFRESH_MS);
    this.own(workspace.registerTextDocumentContentProvider(BEFORE, this));
    this.own(changes.onChange(refresh));
    this.own(
      workspace.onDidChangeTextDocument(({ document }) => document.uri.scheme === "file" && refresh()),
    );
  }

  async provideTextDocumentContent(before: Uri): Promise<string> {
    // A file that is deleted, or is no text, has no present lines.
    const document = await workspace.openTextDocument(presentOf(before)).then(undefined, () => undefined);
    const file = undoneIn(before, this.changes);
    const now = file?.status === "deleted" ? "" : (document?.getText() ?? "");
    return withoutHunks(now, file?.hunks ?? []);
  }
}

function withoutHunks(now: string, hunks: Hunk[]): string {
  const lines = now.split(/\r?\n/);
  const pieces: string[][] = [];
  let end = 0;
  for (const { line, added, removed } of hunks) {
    pieces.push(lines.slice(end, line), removed);
    end = Math.max(end, line + added.length);
  }
  return [...pieces, lines.slice(end)].flat().join("\n");
}

/**
 * Makes VS Code ask before its window closes while a turn runs.
 *
 * An extension cannot veto a shutdown, but VS Code asks by itself while a workspace edit is in progress. So
 * this starts an edit of a virtual document, and holds back that document's text until the turns have ended.
 * The edit then fails, having changed nothing.
 */
import { CancellationError, Position, Uri, workspace, WorkspaceEdit } from "vscode";
import { Owner } from "../lifetime";
import type { Server } from "../server/server";
import { setting } from "../settings";

const SCHEME = "lsp-agent-running";

export class ExitGuard extends Owner {
  private held?: { until: Promise<void>; release: () => void };
  private count = 0;

  constructor(private readonly server: Server) {
    super();
    const provideTextDocumentContent = async () => {
      await this.held?.until;
      throw new CancellationError();
    };
    this.own(workspace.registerTextDocumentContentProvider(SCHEME, { provideTextDocumentContent }));
    this.own(server.onChange(() => this.update()));
    this.own(workspace.onDidChangeConfiguration(() => this.update()));
  }

  private update(): void {
    if (!this.server.busy.length || !setting("confirmExit")) {
      this.held?.release();
      this.held = undefined;
    } else if (!this.held) {
      let release!: () => void;
      const until = new Promise<void>((resolve) => (release = resolve));
      this.held = { until, release };
      const edit = new WorkspaceEdit();
      edit.insert(Uri.from({ scheme: SCHEME, path: `/${++this.count}` }), new Position(0, 0), " ");
      void workspace.applyEdit(edit);
    }
  }
}

/** The changes under review, over all projects, as the server last reported them. */
import { commands, EventEmitter, Uri } from "vscode";
import { Owner } from "../lifetime";
import type { ReviewFile } from "../protocol";
import type { Server } from "../server/server";

export class Changes extends Owner {
  private readonly byRoot = new Map<string, ReviewFile[]>();
  private byUri = new Map<string, ReviewFile>();
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(server: Server) {
    super();
    this.own(
      server.onReview(({ root, files }) => {
        this.byRoot.set(root, files);
        this.changed();
      }),
    );
    this.own(
      server.onWillStart(() => {
        this.byRoot.clear();
        this.changed();
      }),
    );
  }

  get files(): ReviewFile[] {
    return [...this.byUri.values()];
  }

  of(uri: Uri): ReviewFile | undefined {
    return this.byUri.get(uri.toString());
  }

  private changed(): void {
    // The server and VS Code escape different characters in a URI.
    this.byUri = new Map(
      [...this.byRoot.values()].flat().map((file) => [Uri.parse(file.uri).toString(), file]),
    );
    void commands.executeCommand("setContext", "lspAgent.reviewing", this.byUri.size > 0);
    this.changes.fire();
  }
}

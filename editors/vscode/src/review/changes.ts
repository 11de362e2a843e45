/** The changes under review, over all open conversations, as the server last reported them. */
import { commands, EventEmitter, Uri } from "vscode";
import type { ReviewEntry } from "../generated";
import { counted, nameOf } from "../labels";
import { Owner } from "../lifetime";
import type { Server } from "../server/server";

/** One conversation's changes to a file. Another may have its own there, with the same hunk ids. */
export interface ChangedFile extends ReviewEntry {
  conversation: string;
}

/** All of one conversation's changes. */
export interface ChangeSet {
  conversation: string;
  files: ChangedFile[];
}

export class Changes extends Owner {
  private readonly byConversation = new Map<string, ChangedFile[]>();
  private readonly byUri = new Map<string, ChangedFile[]>();
  private owners = "";
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(private readonly server: Server) {
    super();
    this.own(
      server.onReview(({ conversation, files }) => {
        const owned = files.map((file) => ({ ...file, conversation }));
        if (owned.length) this.byConversation.set(conversation, owned);
        else this.byConversation.delete(conversation);
        this.changed();
      }),
    );
    this.own(
      server.onEvent(({ type, conversation }) => {
        if (type === "closed" && this.byConversation.delete(conversation)) this.changed();
      }),
    );
    this.own(
      server.onWillStart(() => {
        this.byConversation.clear();
        this.changed();
      }),
    );
    this.own(
      server.onChange(() => {
        const owners = JSON.stringify(this.sets.map((set) => this.ownerOf(set)));
        if (owners !== this.owners) this.changes.fire();
        this.owners = owners;
      }),
    );
  }

  get sets(): ChangeSet[] {
    return [...this.byConversation].map(([conversation, files]) => ({ conversation, files }));
  }

  get files(): ChangedFile[] {
    return [...this.byConversation.values()].flat();
  }

  by(conversation: string): ChangedFile[] {
    return this.byConversation.get(conversation) ?? [];
  }

  of(uri: Uri): ChangedFile[] {
    return this.byUri.get(uri.toString()) ?? [];
  }

  /** The conversation's name, unless it is the only one that is open. */
  ownerOf({ conversation }: { conversation: string }): string | undefined {
    const open = this.server.conversation(conversation);
    return open && this.server.conversations.length > 1 ? nameOf(open) : undefined;
  }

  private changed(): void {
    this.byUri.clear();
    for (const file of this.files) {
      // The server and VS Code escape different characters in a URI.
      const uri = Uri.parse(file.uri);
      this.byUri.set(uri.toString(), [...this.of(uri), file]);
    }
    void commands.executeCommand("setContext", "lspAgent.reviewing", this.byUri.size > 0);
    this.changes.fire();
  }
}

export function hunksIn(files: ChangedFile[]): number {
  return files.reduce((sum, file) => sum + file.hunks.length, 0);
}

export function extent(files: ChangedFile[]): string {
  const hunks = hunksIn(files);
  return hunks
    ? `${counted(hunks, "change")} in ${counted(new Set(files.map(({ uri }) => uri)).size, "file")}`
    : "";
}

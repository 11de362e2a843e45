/**
 * All of one conversation's changes in VS Code's multi-file diff editor.
 *
 * Its texts follow the review, but its list of files is fixed. For another list it must open again, which takes
 * the focus. So that waits until the user acts in it or comes back to it.
 */
import { commands, type Tab, TabInputText, TabInputTextDiff, Uri, window } from "vscode";
import { Owner } from "../lifetime";
import { beforeOf } from "./before";
import type { ChangedFile, Changes } from "./changes";

const SCHEME = "lsp-agent-review";
const TITLE = "Agent's changes";

export class Overview extends Owner {
  private shown?: { conversation: string; uris: Set<string>; source: Uri };
  private wasActive = false;
  /** The user has just kept or reverted something in it. */
  private acted = false;
  private opening = Promise.resolve();

  constructor(private readonly changes: Changes) {
    super();
    this.own(changes.onChange(() => this.follow()));
    this.own(window.tabGroups.onDidChangeTabs(() => this.follow()));
    this.own(window.tabGroups.onDidChangeTabGroups(() => this.follow()));
    // VS Code restores the tab of a closed window, with the files of that time.
    void close(ownTabs());
  }

  /** The files that it shows, and whether the conversation has no others under review. */
  get listed(): { files: ChangedFile[]; isAll: boolean } {
    const all = this.shown ? this.changes.by(this.shown.conversation) : [];
    const files = all.filter(({ uri }) => this.shown?.uris.has(uri));
    return { files, isAll: files.length === all.length };
  }

  show(conversation: string): Promise<void> {
    const open = () => this.open(conversation);
    this.opening = this.opening.then(open, open);
    return this.opening;
  }

  expectChange(): void {
    this.acted = isActive();
  }

  private async open(conversation: string): Promise<void> {
    const files = this.changes.by(conversation);
    const old = ownTabs();
    const isSame = this.shown?.conversation === conversation && this.isCurrent();
    if (!this.shown || !isSame) {
      const source = Uri.from({ scheme: SCHEME, path: `/${conversation}`, query: String(Date.now()) });
      this.shown = { conversation, source, uris: new Set(files.map(({ uri }) => uri)) };
    }
    const owner = this.changes.ownerOf({ conversation });
    // The public `vscode.changes` gives its editor no address, which the buttons in the title bar need.
    await commands.executeCommand("_workbench.openMultiDiffEditor", {
      multiDiffSourceUri: this.shown.source,
      title: owner ? `${TITLE} · ${owner}` : TITLE,
      resources: files.map((file) => ({
        originalUri: file.status === "created" ? undefined : beforeOf(file),
        modifiedUri: file.status === "deleted" ? undefined : Uri.parse(file.uri),
      })),
    });
    if (!isSame) await close(ownTabs().filter((tab) => old.includes(tab)));
  }

  private isCurrent(): boolean {
    const { files, isAll } = this.listed;
    return isAll && files.length === this.shown?.uris.size;
  }

  private follow(): void {
    const active = isActive();
    const returned = active && !this.wasActive;
    this.wasActive = active;
    this.acted &&= active;
    if (!this.shown || this.isCurrent() || ownTabs().some(({ isDirty }) => isDirty)) return;
    const { conversation } = this.shown;
    if (!this.changes.by(conversation).length) {
      this.shown = undefined;
      void close(ownTabs());
    } else if (returned || this.acted) {
      this.acted = false;
      void this.show(conversation);
    }
  }
}

/** The stable API has no type for this kind of tab. */
function ownTabs(): Tab[] {
  return window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(({ label }) => label.startsWith(TITLE))
    .filter(({ input }) => !(input instanceof TabInputText || input instanceof TabInputTextDiff));
}

function isActive(): boolean {
  return ownTabs().some((tab) => tab.isActive && tab.group.isActive);
}

/** One with unsaved typing stays. */
function close(tabs: Tab[]): Thenable<boolean> {
  return window.tabGroups.close(
    tabs.filter(({ isDirty }) => !isDirty),
    true,
  );
}

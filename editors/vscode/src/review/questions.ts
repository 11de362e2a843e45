/** The open questions: shows a proposed edit or plan in an editor, and sends the user's amendments with the answer. */
import path from "node:path";
import { commands, EventEmitter, type Uri, ViewColumn, window, workspace } from "vscode";
import { tabsShowing } from "../editor/tabs";
import { askChoice } from "../dialogs";
import { Owner } from "../lifetime";
import type { Answer, EventOf } from "../protocol";
import type { Server } from "../server/server";
import { setting } from "../settings";
import { PROPOSAL, ProposalFiles } from "./proposals";

interface Open {
  question: EventOf<"question">;
  diffs: { file: string; before: Uri; after: Uri }[];
  /** The text that the user may amend: a plan, or the one file of an edit. */
  amendable?: { uri: Uri; text: string };
  shown?: Thenable<unknown>;
}

export class Questions extends Owner {
  private readonly open = new Map<string, Open>();
  private readonly files = new ProposalFiles();
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(private readonly server: Server) {
    super();
    this.own(workspace.registerFileSystemProvider(PROPOSAL, this.files, { isCaseSensitive: true }));
    this.own(server.onWillStart(() => this.open.forEach((_, id) => void this.close(id))));
    this.own(
      server.onEvent((event) => {
        if (event.type === "question") this.add(event);
        else if (event.type === "answered") void this.close(event.id);
      }),
    );
    // VS Code restores the tabs of a closed window, but their questions are gone.
    void window.tabGroups.close(
      tabsShowing((uri) => uri.scheme === PROPOSAL),
      true,
    );
  }

  /** How many are open, but for those of the project `except`. */
  count(except?: string): number {
    return [...this.open.values()].filter(({ question }) => question.root !== except).length;
  }

  /** The question that this editor shows, or else the oldest. */
  find(editor?: Uri): EventOf<"question"> | undefined {
    const [oldest] = this.open.values();
    return (editor?.scheme === PROPOSAL ? this.open.get(editor.query) : oldest)?.question;
  }

  async answer(answer: Answer): Promise<void> {
    const amendable = this.open.get(answer.id)?.amendable;
    const text =
      amendable && answer.choice !== "deny" ? await amended(amendable.uri, amendable.text) : undefined;
    await this.server.run("answer", { ...answer, text });
  }

  async show(id: string, preserveFocus = false): Promise<void> {
    const open = this.open.get(id);
    if (!open) return;
    // Beside the user's editor, never over it: what they type must not land in a proposal.
    const [tab] = tabsShowing((uri) => uri.scheme === PROPOSAL);
    const options = { preserveFocus, preview: false, viewColumn: tab?.group.viewColumn ?? ViewColumn.Beside };
    const [first, ...others] = open.diffs;
    if (first) {
      const diff = others.length && !preserveFocus ? await pickDiff(open.diffs) : first;
      if (!diff) return;
      const title = `${path.basename(diff.file)} (proposed)`;
      open.shown = commands.executeCommand("vscode.diff", diff.before, diff.after, title, options);
    } else if (open.amendable) {
      open.shown = window.showTextDocument(open.amendable.uri, options);
    }
    await open.shown;
  }

  private add(question: EventOf<"question">): void {
    const { id, kind, files, detail } = question;
    const editable = files.length === 1 && files[0]?.after !== null;
    const diffs = files.map(({ path: file, before, after }) => ({
      file,
      before: this.files.add(id, file, "before", before ?? "", false),
      after: this.files.add(id, file, "after", after ?? "", editable),
    }));
    let amendable = editable && diffs[0] ? { uri: diffs[0].after, text: files[0]?.after ?? "" } : undefined;
    if (kind === "plan")
      amendable = { uri: this.files.add(id, "/Plan.md", "after", detail, true), text: detail };
    this.open.set(id, { question, diffs, amendable });
    this.changed();
    if (diffs.length && setting("openProposals")) void this.show(id, true);
  }

  private async close(id: string): Promise<void> {
    const open = this.open.get(id);
    if (!open) return;
    this.open.delete(id);
    this.changed();
    await open.shown;
    const ours = (uri: Uri) => uri.scheme === PROPOSAL && uri.query === id;
    // Saved to memory, so that closing an amended proposal does not ask about it.
    for (const document of workspace.textDocuments)
      if (ours(document.uri) && document.isDirty) await document.save();
    await window.tabGroups.close(tabsShowing(ours), true);
    this.files.remove(id);
  }

  private changed(): void {
    void commands.executeCommand("setContext", "lspAgent.asking", this.open.size > 0);
    this.changes.fire();
  }
}

/** The editor's text, if the user changed it. An editor evens out line ends, which is no change of theirs. */
async function amended(uri: Uri, proposed: string): Promise<string | undefined> {
  const text = (await workspace.openTextDocument(uri)).getText();
  const lines = (whole: string) => whole.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  return lines(text) === lines(proposed) ? undefined : text;
}

async function pickDiff(diffs: Open["diffs"]) {
  const items = diffs.map((diff) => ({ label: workspace.asRelativePath(diff.file), diff }));
  return (await askChoice(items, { title: "Proposed changes" }))?.diff;
}

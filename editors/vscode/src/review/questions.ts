/** The open questions: shows a proposed edit or plan in an editor, and sends the user's amendments with the answer. */
import path from "node:path";
import { commands, EventEmitter, type TabGroup, type Uri, ViewColumn, window, workspace } from "vscode";
import { askChoice } from "../dialogs";
import type { ActiveFile } from "../editor/activeFile";
import { fileOf, tabsShowing } from "../editor/tabs";
import type { QuestionEvent } from "../generated";
import { Owner } from "../lifetime";
import type { Answer } from "../protocol";
import type { Server } from "../server/server";
import { setting } from "../settings";
import { PROPOSAL, ProposalFiles } from "./proposals";

interface Open {
  question: QuestionEvent;
  diffs: { file: string; before: Uri; after: Uri }[];
  /** The text that the user may amend: a plan, or the one file of an edit. */
  amendable?: { uri: Uri; text: string };
  shown?: Thenable<unknown>;
  /** What is typed under the question in the chat. */
  feedback?: string;
}

export class Questions extends Owner {
  private readonly open = new Map<string, Open>();
  /** The file in which the user chose the code action that a background conversation was opened for. */
  private readonly origins = new Map<string, string>();
  private front?: string;
  private readonly files = new ProposalFiles();
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(
    private readonly server: Server,
    private readonly active: ActiveFile,
  ) {
    super();
    this.own(workspace.registerFileSystemProvider(PROPOSAL, this.files, { isCaseSensitive: true }));
    this.own(server.onWillStart(() => this.open.forEach((_, id) => void this.close(id))));
    this.own(
      server.onEvent((event) => {
        if (event.type === "question") this.add(event);
        else if (event.type === "answered") void this.close(event.id);
        else if (event.type === "turnEnd" && !event.aside) this.origins.delete(event.conversation);
        else if (event.type === "closed") {
          this.origins.delete(event.conversation);
          for (const { id } of this.of(event.conversation)) void this.close(id);
        }
      }),
    );
    this.own(
      server.onChange(() => {
        if (server.front === this.front) return;
        this.front = server.front;
        this.showUnasked(this.front);
      }),
    );
    // VS Code restores the tabs of a closed window, but their questions are gone.
    void window.tabGroups.close(
      tabsShowing((uri) => uri.scheme === PROPOSAL),
      true,
    );
  }

  /** How many are open, but for those of the conversation `except`. */
  count(except?: string): number {
    return this.open.size - this.of(except).length;
  }

  /** Oldest first. */
  of(conversation: string | undefined): QuestionEvent[] {
    return [...this.open.values()]
      .map(({ question }) => question)
      .filter((each) => each.conversation === conversation);
  }

  /** The question whose proposal this is. */
  shownAs(uri: Uri | undefined): QuestionEvent | undefined {
    return uri?.scheme === PROPOSAL ? this.open.get(uri.query)?.question : undefined;
  }

  /** The oldest of the conversation in front, and those of others whose proposals are on screen. */
  inView(): QuestionEvent[] {
    const { front } = this.server;
    const onScreen = new Set(window.tabGroups.all.flatMap((group) => this.shownIn(group) ?? []));
    return [...this.of(front).slice(0, 1), ...[...onScreen].filter((each) => each.conversation !== front)];
  }

  wasShown(id: string): boolean {
    return this.open.get(id)?.shown !== undefined;
  }

  /** Lets a background conversation's proposals open, for as long as the user stays in this file. */
  expect(conversation: string, file: Uri): void {
    this.origins.set(conversation, file.toString());
    this.showUnasked(conversation);
  }

  keepFeedback(id: string, text: string): void {
    const open = this.open.get(id);
    if (open) open.feedback = text;
  }

  async answer(answer: Answer): Promise<void> {
    const { amendable, question, feedback } = this.open.get(answer.id) ?? {};
    const text = amendable && (await amended(amendable.uri, amendable.text));
    await this.server.run("answer", { feedback, ...answer, text, conversation: question?.conversation });
  }

  async show(id: string, preserveFocus = false): Promise<void> {
    const open = this.open.get(id);
    if (!open) return;
    const { conversation } = open.question;
    const options = { preserveFocus, preview: false, ...this.placeFor(conversation, preserveFocus) };
    const [first, ...others] = open.diffs;
    if (first) {
      const diff = others.length && !preserveFocus ? await pickDiff(open.diffs) : first;
      if (!diff) return;
      const owner = this.server.conversations.length > 1 && this.server.conversation(conversation)?.name;
      const title = `${path.basename(diff.file)} (proposed)${owner ? ` · ${owner}` : ""}`;
      open.shown = commands.executeCommand("vscode.diff", diff.before, diff.after, title, options);
    } else if (open.amendable) {
      open.shown = window.showTextDocument(open.amendable.uri, options);
    }
    await open.shown;
  }

  private shownIn({ activeTab }: TabGroup): QuestionEvent | undefined {
    return this.shownAs(activeTab && fileOf(activeTab));
  }

  /** Never over the user's editor, where it would catch their typing, nor over another conversation's Allow button. */
  private placeFor(conversation: string, quietly: boolean): { viewColumn: number; background?: boolean } {
    const { all, activeTabGroup } = window.tabGroups;
    const isFree = (group: TabGroup) => (this.shownIn(group)?.conversation ?? conversation) === conversation;
    const own = all.find(
      (group) => isFree(group) && group.activeTab && fileOf(group.activeTab)?.scheme === PROPOSAL,
    );
    const beside = all[all.indexOf(activeTabGroup) + 1];
    if (!own && (!beside || isFree(beside))) return { viewColumn: ViewColumn.Beside };
    // A column that is given by its number becomes the active one, unless the tab opens in the background.
    return { viewColumn: own?.viewColumn ?? all.length + 1, background: quietly };
  }

  /** Opens the proposals of a conversation that has the user's attention. */
  private showUnasked(conversation: string | undefined): void {
    const origin = this.origins.get(conversation ?? "");
    const stillThere = origin !== undefined && origin === this.active.editor?.document.uri.toString();
    if (!setting("openProposals") || !(conversation === this.server.front || stillThere)) return;
    for (const { id, files } of this.of(conversation))
      if (files.length && !this.wasShown(id)) void this.show(id, true);
  }

  private add(question: QuestionEvent): void {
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
    this.showUnasked(question.conversation);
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

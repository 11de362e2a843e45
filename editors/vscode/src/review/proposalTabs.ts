/**
 * The editors that show proposals. One that is answered stays until the next takes its place, or the agent
 * turns to other work, so that a run of edits does not open and close a column for each.
 */
import { commands, type TabGroup, type Uri, ViewColumn, window, workspace } from "vscode";
import { fileOf, tabsShowing } from "../editor/tabs";
import type { AgentEvent, QuestionEvent } from "../generated";
import { PROPOSAL, type ProposalFiles } from "./proposals";

export class ProposalTabs {
  /** By conversation. */
  private readonly answered = new Map<string, QuestionEvent[]>();
  private work = Promise.resolve();

  constructor(
    private readonly files: ProposalFiles,
    private readonly openAs: (uri: Uri | undefined) => QuestionEvent | undefined,
  ) {
    void this.closeRestored();
  }

  /** `command` is `vscode.diff` or `vscode.open`, with its arguments but for the options. */
  show(conversation: string, quietly: boolean, command: string, ...args: unknown[]): Promise<void> {
    return this.inOrder(async () => {
      const options = { preserveFocus: quietly, preview: false, ...this.placeFor(conversation, quietly) };
      await commands.executeCommand(command, ...args, options);
      await this.closeAnswered(conversation);
    });
  }

  retire(question: QuestionEvent): void {
    const { id, conversation } = question;
    this.answered.set(conversation, [...(this.answered.get(conversation) ?? []), question]);
    void this.inOrder(async () => {
      await saveInMemory(id);
      this.files.freeze(id);
    });
    if (!question.files.length) this.tidy(conversation);
  }

  /** Closes the answered ones at the first sign that no other proposal is coming. */
  follow(event: AgentEvent): void {
    const answered = this.answered.get(event.conversation);
    if (answered && endsTheEdits(event, answered)) this.tidy(event.conversation);
  }

  tidy(...conversations: string[]): void {
    for (const each of conversations) void this.inOrder(() => this.closeAnswered(each));
  }

  tidyAll(): void {
    this.tidy(...this.answered.keys());
  }

  /** The open question whose proposal is in front in this group. */
  shownIn({ activeTab }: TabGroup): QuestionEvent | undefined {
    return this.openAs(activeTab && fileOf(activeTab));
  }

  private inOrder(step: () => Promise<void>): Promise<void> {
    this.work = this.work.then(step, step);
    return this.work;
  }

  /** VS Code restores the tabs of a closed window, but their questions are gone. */
  private closeRestored(): Promise<void> {
    const tabs = () => tabsShowing((uri) => uri.scheme === PROPOSAL);
    const amended = tabs()
      .filter(({ isDirty }) => isDirty)
      .flatMap((tab) => fileOf(tab) ?? []);
    // One with unsaved typing closes unasked only once it is saved, and for that its files must exist.
    for (const { query, fsPath } of amended)
      for (const side of ["before", "after"] as const) this.files.add(query, fsPath, side, "", true);
    return this.inOrder(async () => {
      for (const uri of amended) await (await workspace.openTextDocument(uri)).save();
      await window.tabGroups.close(tabs(), true);
      for (const { query } of amended) this.files.remove(query);
    });
  }

  private async closeAnswered(conversation: string): Promise<void> {
    const answered = this.answered.get(conversation) ?? [];
    this.answered.delete(conversation);
    for (const { id } of answered) {
      await saveInMemory(id);
      await window.tabGroups.close(
        tabsShowing((uri) => isOf(id, uri)),
        true,
      );
      this.files.remove(id);
    }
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
}

function endsTheEdits(event: AgentEvent, answered: QuestionEvent[]): boolean {
  switch (event.type) {
    case "turnEnd":
      return !event.aside;
    case "toolCall":
      return !["read", "search", "edit"].includes(event.kind);
    case "toolResult":
      return event.edits.length > 0 && !answered.some(({ call }) => call === event.id);
    default:
      return event.type === "closed";
  }
}

function isOf(question: string, uri: Uri): boolean {
  return uri.scheme === PROPOSAL && uri.query === question;
}

/** So that closing an amended proposal does not ask about it. */
async function saveInMemory(question: string): Promise<void> {
  for (const document of workspace.textDocuments)
    if (isOf(question, document.uri) && document.isDirty) await document.save();
}

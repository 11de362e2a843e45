/** The open questions: shows a proposed edit or plan in an editor, and sends the user's amendments with the answer. */
import { randomUUID } from "node:crypto";
import path from "node:path";
import { commands, EventEmitter, type Uri, window, workspace } from "vscode";
import { askChoice } from "../dialogs";
import type { ActiveFile } from "../editor/activeFile";
import type { QuestionEvent } from "../generated";
import { Owner } from "../lifetime";
import type { Answer } from "../protocol";
import type { Server } from "../server/server";
import { setting } from "../settings";
import { PROPOSAL, ProposalFiles } from "./proposals";
import { ProposalTabs } from "./proposalTabs";
import type { UnsentVersions } from "./unsent";

interface Open {
  question: QuestionEvent;
  /** Unlike the question's id, it is unique across restarts. */
  key: string;
  diffs: { file: string; before: Uri; after: Uri }[];
  /** The text that the user may amend: a plan, or the one file of an edit. */
  amendable?: { uri: Uri; text: string };
  /** The amended text that went with an answer. */
  sent?: string;
  shown?: boolean;
  /** What is typed under the question in the chat. */
  feedback?: string;
}

export class Questions extends Owner {
  private readonly open = new Map<string, Open>();
  /** The file in which the user chose the code action that a background conversation was opened for. */
  private readonly origins = new Map<string, string>();
  private front?: string;
  private readonly files = new ProposalFiles();
  private readonly tabs = new ProposalTabs(this.files, (uri) => this.shownAs(uri));
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(
    private readonly server: Server,
    private readonly active: ActiveFile,
    private readonly unsent: UnsentVersions,
  ) {
    super();
    this.own(workspace.registerFileSystemProvider(PROPOSAL, this.files, { isCaseSensitive: true }));
    this.own(
      workspace.onDidChangeTextDocument(({ document: { uri } }) => {
        const open = uri.scheme === PROPOSAL && this.open.get(uri.query);
        if (open) this.keepVersion(open, amended(open, this.files));
      }),
    );
    this.own(
      server.onWillStart(() => {
        this.open.forEach((_, id) => this.close(id));
        this.tabs.tidyAll();
      }),
    );
    this.own(
      server.onEvent((event) => {
        if (event.type === "question") this.add(event);
        else if (event.type === "answered") this.close(event.id, event.choice !== "cancelled");
        else if (event.type === "turnEnd" && !event.aside) this.origins.delete(event.conversation);
        else if (event.type === "closed") {
          this.origins.delete(event.conversation);
          for (const { id } of this.of(event.conversation)) this.close(id);
        }
        this.tabs.follow(event);
      }),
    );
    this.own(
      server.onChange(() => {
        if (server.front === this.front) return;
        this.front = server.front;
        this.showUnasked(this.front);
      }),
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
    const onScreen = new Set(window.tabGroups.all.flatMap((group) => this.tabs.shownIn(group) ?? []));
    return [...this.of(front).slice(0, 1), ...[...onScreen].filter((each) => each.conversation !== front)];
  }

  wasShown(id: string): boolean {
    return this.open.get(id)?.shown ?? false;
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

  /** The user's version of the proposal, to go with an answer. */
  amendment(id: string): string | undefined {
    const open = this.open.get(id);
    return open && (open.sent = amended(open, this.files));
  }

  async answer(answer: Answer): Promise<void> {
    const { feedback, question } = this.open.get(answer.id) ?? {};
    const text = this.amendment(answer.id);
    await this.server.run("answer", { feedback, ...answer, text, conversation: question?.conversation });
  }

  async show(id: string, quietly = false): Promise<void> {
    const open = this.open.get(id);
    if (!open) return;
    const { conversation, header } = open.question;
    const [first, ...others] = open.diffs;
    if (first) {
      const diff = others.length && !quietly ? await pickDiff(open.diffs) : first;
      if (!diff || !this.open.has(id)) return;
      const owner = this.server.conversations.length > 1 && this.server.conversation(conversation)?.name;
      const title = [`${path.basename(diff.file)} (proposed)`, header, owner].filter(Boolean).join(" · ");
      open.shown = true;
      await this.tabs.show(conversation, quietly, "vscode.diff", diff.before, diff.after, title);
    } else if (open.amendable) {
      open.shown = true;
      await this.tabs.show(conversation, quietly, "vscode.open", open.amendable.uri);
    }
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
    this.open.set(id, { question, key: randomUUID(), diffs, amendable });
    this.changed();
    this.showUnasked(question.conversation);
    if (!this.wasShown(id)) this.tabs.tidy(question.conversation);
  }

  private keepVersion({ key, amendable }: Open, text: string | undefined): void {
    if (amendable) this.unsent.keep(key, path.basename(amendable.uri.path), text);
  }

  private close(id: string, answered = false): void {
    const open = this.open.get(id);
    if (!open) return;
    const text = amended(open, this.files);
    this.open.delete(id);
    this.changed();
    this.tabs.retire(open.question);
    const left = answered && text === open.sent ? undefined : text;
    this.keepVersion(open, left);
    if (left !== undefined) void this.unsent.giveBack(open.key);
  }

  /** The title bar of a proposal's editor has the buttons that its question offers. */
  private changed(): void {
    for (const choice of ["allow", "all"]) {
      const uris = [...this.open.values()]
        .filter(({ question }) => question.buttons.some((button) => button.choice === choice))
        .flatMap(({ diffs, amendable }) => [...diffs.map(({ after }) => after), amendable?.uri ?? []].flat());
      void commands.executeCommand("setContext", `lspAgent.offers.${choice}`, uris.map(String));
    }
    void commands.executeCommand("setContext", "lspAgent.asking", this.open.size > 0);
    this.changes.fire();
  }
}

/** The editor's text, if the user changed it. An editor evens out line ends, which is no change of theirs. */
function amended(open: Open | undefined, files: ProposalFiles): string | undefined {
  if (!open?.amendable) return undefined;
  const text = files.textOf(open.amendable.uri);
  const lines = (whole: string) => whole.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  return lines(text) === lines(open.amendable.text) ? undefined : text;
}

async function pickDiff(diffs: Open["diffs"]) {
  const items = diffs.map((diff) => ({ label: workspace.asRelativePath(diff.file), diff }));
  return (await askChoice(items, { title: "Proposed changes" }))?.diff;
}

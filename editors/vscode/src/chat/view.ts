/** The chat view in the side bar: forwards the server's events to the webview, and the user's actions back. */
import {
  commands,
  env,
  type Uri,
  type ViewBadge,
  type WebviewView,
  type WebviewViewProvider,
  window,
} from "vscode";
import { pickOffer } from "../commands/slash";
import type { ActiveFile } from "../editor/activeFile";
import type { AgentEvent } from "../generated";
import { withoutLinks } from "../inert";
import { Owner } from "../lifetime";
import type { Draft, FromChat, ToChat } from "../messages";
import { loadPage } from "../page";
import type { Attachment } from "../protocol";
import type { Questions } from "../review/questions";
import type { Server } from "../server/server";
import { throttle } from "../throttle";
import { badgeFor } from "./badge";
import { linkable, openReference } from "./fileLinks";
import { appendEvent, Journal } from "./journal";

const VIEW = "lspAgent.chatView";
const BATCH_MS = 50;
const PALETTE = {
  cycleMode: "cycleMode",
  rewind: "rewind",
  pickConversation: "switch",
  goToWaiting: "showQuestion",
  pickModel: "model",
  pickAttachment: "attach",
  showContext: "context",
  setApiKey: "setApiKey",
};

export class ChatView extends Owner implements WebviewViewProvider {
  private readonly journal: Journal;
  private view?: WebviewView;
  private loaded = false;
  /** The conversation that is drawn, and the folder that its paths are relative to. */
  private shown?: string;
  private cwd = "";
  private batch: AgentEvent[] = [];
  /** What the user asked for before the webview had loaded. */
  private readonly early: ToChat[] = [];
  private finishedUnseen = 0;
  private readonly flushSoon = throttle(() => this.flush(), BATCH_MS);

  constructor(
    private readonly server: Server,
    private readonly extension: Uri,
    private readonly active: ActiveFile,
    private readonly questions: Questions,
    /** A view in the same container, to carry the badge until the chat is first opened. */
    private readonly neighbour: { badge?: ViewBadge },
  ) {
    super();
    this.own(
      window.registerWebviewViewProvider(VIEW, this, { webviewOptions: { retainContextWhenHidden: true } }),
    );
    this.journal = this.own(new Journal(server));
    this.own(this.journal.onAdd((event) => this.record(event)));
    this.own(this.journal.onLoad((conversation) => conversation === this.shown && this.replay()));
    this.own(server.onChange(() => this.showStatus()));
    this.own(server.onWillStart(() => this.replay()));
    this.own(
      active.onChange(throttle(() => this.post({ type: "subject", subject: active.subject }), BATCH_MS)),
    );
    this.own(questions.onChange(() => this.showBadge()));
  }

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  resolveWebviewView(view: WebviewView): void {
    this.view = view;
    this.neighbour.badge = undefined;
    view.webview.onDidReceiveMessage((message: FromChat) => this.receive(message));
    view.onDidChangeVisibility(() => this.showBadge());
    view.onDidDispose(() => {
      this.view = undefined;
      this.loaded = false;
    });
    loadPage(view.webview, this.extension, "chat");
    this.showBadge();
  }

  /** Brings the chat into view, and leaves the focus where it is. */
  async reveal(): Promise<void> {
    if (!this.visible) await commands.executeCommand(`${VIEW}.focus`, { preserveFocus: true });
  }

  /** Puts the focus in the prompt box, or on the open question of the conversation in front. */
  async focus(on?: "question"): Promise<void> {
    await commands.executeCommand(`${VIEW}.focus`);
    this.flush();
    this.postWhenLoaded({ type: "focus", on });
  }

  async attach(attachments: Attachment[]): Promise<void> {
    for (const attachment of attachments) this.postWhenLoaded({ type: "attach", attachment });
    if (attachments.length) await this.focus();
  }

  private record(event: AgentEvent): void {
    if (event.type === "reset" && event.replaces)
      this.postWhenLoaded({ type: "replaced", from: event.replaces, to: event.conversation });
    if (event.type === "draft") {
      const draft = { text: event.text, attachments: [] };
      this.postWhenLoaded({ type: "unsent", conversation: event.conversation, draft });
      return;
    }
    if (event.type === "turnEnd" && event.outcome !== "cancelled") {
      this.finishedUnseen++;
      this.showBadge();
    }
    if (event.conversation !== this.shown || !this.loaded) return;
    appendEvent(this.batch, event);
    this.flushSoon();
  }

  private flush(): void {
    if (this.batch.length) this.post({ type: "events", events: this.batch, replay: false });
    this.batch = [];
  }

  private replay(): void {
    this.batch = [];
    this.post({ type: "events", events: this.journal.of(this.shown), replay: true });
  }

  private showStatus(): void {
    const { status, problem } = this.server;
    this.post({ type: "status", status, problem });
    if (!status) return;
    this.cwd = status.cwd;
    if (status.conversation.id === this.shown) return;
    this.shown = status.conversation.id;
    this.showBadge();
    this.replay();
  }

  private showBadge(): void {
    const { visible } = this;
    if (visible) this.finishedUnseen = 0;
    const badge = badgeFor(this.questions.count(visible ? this.shown : undefined), this.finishedUnseen);
    if (this.view) this.view.badge = badge;
    else this.neighbour.badge = badge.value ? badge : undefined;
  }

  private post(message: ToChat): void {
    if (this.loaded) void this.view?.webview.postMessage(message);
  }

  private postWhenLoaded(message: ToChat): void {
    if (this.loaded) this.post(message);
    else this.early.push(message);
  }

  private greet(): void {
    this.loaded = true;
    // A draft follows a replaced conversation before the status can show that one as closed.
    const early = this.early.splice(0);
    for (const message of early) if (message.type === "replaced") this.post(message);
    this.showStatus();
    this.replay();
    this.post({ type: "subject", subject: this.active.subject });
    for (const message of early) if (message.type !== "replaced") this.post(message);
  }

  private async send(draft: Draft, conversation: string | undefined): Promise<void> {
    const { text, attachments, id, answers = false } = draft;
    // A chip that was on its way when the user removed it shows again for a moment.
    const target = this.active.subject && draft.target;
    const amended = answers ? this.questions.amendment(answers) : undefined;
    const prompt = { text, ...target, attachments, id, answers, amended, conversation };
    if (!(await this.server.run("prompt", prompt))) this.post({ type: "unsent", conversation, draft });
  }

  private async rewindTo(prompt: string, conversation: string | undefined): Promise<void> {
    const offers = await this.server.request("choices", { command: "rewind", prompt, conversation });
    if (!offers?.length) {
      void window.showInformationMessage("The conversation cannot be rewound to this prompt.");
      return;
    }
    const text = await pickOffer("Rewind to before this prompt", offers);
    if (text && (await this.server.run("prompt", { text, conversation }))) await this.focus();
  }

  private async receive(message: FromChat): Promise<unknown> {
    // Before the first status, the chat knows only the conversation of its last session.
    const conversation = this.server.status && message.conversation;
    switch (message.type) {
      case "ready":
        this.greet();
        return;
      case "send":
        return this.send(message.draft, conversation);
      case "removeSubject":
        this.active.leaveOut();
        return;
      case "cancel":
        return this.server.run("cancel", { conversation });
      case "sendQueued":
        return this.server.run("retry", { conversation });
      case "withdraw":
        return this.server.run("withdraw", { id: message.id, conversation });
      case "editQueued": {
        const { id, text } = message;
        if (!(await this.server.run("editQueued", { id, text, conversation })))
          this.post({ type: "unsent", conversation, draft: { text, attachments: [] } });
        return;
      }
      case "answer":
        return this.questions.answer(message.answer);
      case "feedback":
        this.questions.keepFeedback(message.id, message.text);
        return;
      case "rewindTo":
        return this.rewindTo(message.id, conversation);
      case "showProposal":
        return this.questions.show(message.id);
      case "complete": {
        const completion = await this.server.request("complete", { text: message.text, conversation });
        if (completion) this.post({ type: "completion", text: message.text, completion });
        return;
      }
      case "findLinkable":
        this.post({ type: "linkable", paths: await linkable(message.paths, this.cwd) });
        return;
      case "openFile":
        return openReference(message.reference, this.cwd);
      case "copy":
        return env.clipboard.writeText(message.text);
      case "warn":
        return window.showWarningMessage(withoutLinks(message.text));
      case "review":
        return commands.executeCommand("lspAgent.reviewAll", conversation);
      case "remedy":
        return this.server.apply(message.remedy);
      default:
        return commands.executeCommand(`lsp-agent.${PALETTE[message.type]}`);
    }
  }
}

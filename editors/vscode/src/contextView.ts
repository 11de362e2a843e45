/** The context view: an editor tab that shows what fills the window. */
import { Uri, ViewColumn, type WebviewPanel, window } from "vscode";
import type { ReadOnlyTexts } from "./editor/readOnly";
import { Owner } from "./lifetime";
import type { FromContext, ToContext } from "./messages";
import { loadPage } from "./page";
import type { Server } from "./server/server";
import { throttle } from "./throttle";

const VIEW_TYPE = "lspAgent.context";
const REFRESH_MS = 200;

export class ContextView extends Owner {
  private panel?: WebviewPanel;
  /** An action taken here is answered in the chat, which may be hidden, so the view repeats the answer. */
  private awaitsAnswer = false;
  /** The conversation that is drawn. An item's id means something only there. */
  private conversation?: string;

  constructor(
    private readonly server: Server,
    private readonly extension: Uri,
    private readonly texts: ReadOnlyTexts,
  ) {
    super();
    const refresh = throttle(() => void this.refresh(), REFRESH_MS);
    this.own(server.onChange(refresh));
    this.own(
      server.onEvent((event) => {
        if (event.type !== "output" && event.type !== "notice") return;
        if (event.conversation !== this.conversation) return;
        if (this.awaitsAnswer) this.post({ type: "answer", text: event.text });
        this.awaitsAnswer = false;
        refresh();
      }),
    );
    const deserializeWebviewPanel = (panel: WebviewPanel) => {
      this.adopt(panel);
      return Promise.resolve();
    };
    this.own(window.registerWebviewPanelSerializer(VIEW_TYPE, { deserializeWebviewPanel }));
  }

  async show(): Promise<void> {
    if (!(await this.server.ready())) return;
    if (this.panel) this.panel.reveal();
    else this.adopt(window.createWebviewPanel(VIEW_TYPE, "Agent Context", ViewColumn.Active));
  }

  private adopt(panel: WebviewPanel): void {
    this.panel?.dispose();
    this.panel = panel;
    panel.onDidDispose(() => (this.panel = undefined));
    panel.webview.onDidReceiveMessage((message: FromContext) => this.receive(message));
    loadPage(panel.webview, this.extension, "context");
  }

  private async refresh(): Promise<void> {
    const { status } = this.server;
    if (!status || !this.panel?.visible) return;
    const conversation = status.conversation.id;
    const breakdown = await this.server.request("context", { conversation });
    if (!breakdown) return;
    this.conversation = conversation;
    this.post({ type: "window", breakdown, root: status.cwd });
  }

  private post(message: ToContext): void {
    void this.panel?.webview.postMessage(message);
  }

  private async receive(message: FromContext): Promise<unknown> {
    const { conversation } = this;
    const beside = { viewColumn: ViewColumn.Beside };
    switch (message.type) {
      case "ready":
        return this.refresh();
      case "openFile":
        return window.showTextDocument(Uri.file(message.path), beside);
      case "openItem": {
        const item = await this.server.request("item", { id: message.id, conversation });
        if (!item) return window.showWarningMessage("The context no longer has that item.");
        return window.showTextDocument(this.texts.add(`${item.title}.txt`, item.text), beside);
      }
      case "send":
        this.awaitsAnswer = true;
        return this.server.run("prompt", { text: message.text, conversation });
    }
  }
}

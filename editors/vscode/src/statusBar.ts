/** The context meter in the status bar, with the mode and the model. */
import { MarkdownString, StatusBarAlignment, ThemeColor, Uri, window } from "vscode";
import { figure, MODE_LABELS, shortPath } from "./labels";
import { Owner } from "./lifetime";
import type { Status } from "./protocol";
import type { Server } from "./server/server";

const ICONS = { idle: "$(pie-chart)", working: "$(loading~spin)", waiting: "$(bell-dot)" };
const BACKGROUNDS = {
  ok: undefined,
  warn: new ThemeColor("statusBarItem.warningBackground"),
  high: new ThemeColor("statusBarItem.errorBackground"),
};

export class StatusBar extends Owner {
  private readonly item = this.own(window.createStatusBarItem("meter", StatusBarAlignment.Right, 1000));

  constructor(private readonly server: Server) {
    super();
    this.item.name = "Agent Context";
    this.own(server.onChange(() => this.draw()));
    this.draw();
    this.item.show();
  }

  private draw(): void {
    const { item } = this;
    const { status, problem } = this.server;
    item.backgroundColor = BACKGROUNDS[status?.context.level ?? "ok"];
    item.command = status ? "lsp-agent.context" : "lsp-agent.chat";
    if (status) {
      const parts = [`${status.context.percent}%`, MODE_LABELS[status.mode], status.model];
      item.text = `${ICONS[status.state]} ${parts.join(" · ")}`;
      item.tooltip = tooltip(status);
      item.accessibilityInformation = {
        label: `Agent ${status.state}, context ${parts.join(", ")}`,
        role: "button",
      };
    } else {
      item.text = problem ? "$(warning) Agent not running" : "$(loading~spin) 0% · Agent starting";
      item.tooltip = problem?.text;
      item.accessibilityInformation = undefined;
    }
  }
}

function tooltip({ line, root, context, instructions, pending }: Status): MarkdownString {
  const text = new MarkdownString().appendText(`${line}\n`);
  text.appendText(
    `${figure(context.used)} of ${figure(context.window)} tokens; compacts at ${figure(context.compactsAt)}\n`,
  );
  for (const { title } of pending) text.appendMarkdown("**Waiting for you:** ").appendText(`${title}\n`);
  text.appendMarkdown(`**Instructions for this file**${instructions.length ? "" : ": none"}\n\n`);
  for (const file of instructions) {
    const address = Uri.file(file).toString();
    text.appendMarkdown("- [").appendText(shortPath(file, root)).appendMarkdown(`](${address})\n`);
  }
  return text;
}

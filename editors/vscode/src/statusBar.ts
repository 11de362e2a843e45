/** The context meter in the status bar, with the mode and the model, and the counts of conversations and of changes to review. */
import { MarkdownString, StatusBarAlignment, ThemeColor, Uri, window } from "vscode";
import type { Status } from "./generated";
import { counted, figure, nameOf, shortPath, STATE_ICONS } from "./labels";
import { Owner } from "./lifetime";
import { type Changes, extent, hunksIn } from "./review/changes";
import { NO_FOLDER, type Server } from "./server/server";

const ICONS = { ...STATE_ICONS, idle: "pie-chart" };
const BACKGROUNDS = {
  ok: undefined,
  warn: new ThemeColor("statusBarItem.warningBackground"),
  high: new ThemeColor("statusBarItem.errorBackground"),
};

export class StatusBar extends Owner {
  private readonly item = this.own(window.createStatusBarItem("meter", StatusBarAlignment.Right, 1000));
  private readonly count = this.own(
    window.createStatusBarItem("conversations", StatusBarAlignment.Right, 1001),
  );
  private readonly review = this.own(window.createStatusBarItem("review", StatusBarAlignment.Right, 1002));

  constructor(
    private readonly server: Server,
    private readonly changes: Changes,
  ) {
    super();
    this.item.name = "Agent Context";
    this.count.name = "Agent Conversations";
    this.review.name = "Agent Changes";
    this.review.command = "lspAgent.reviewAll";
    this.own(changes.onChange(() => this.drawReview()));
    this.own(server.onChange(() => this.draw()));
    this.own(server.onChange(() => this.drawCount()));
    this.draw();
    this.item.show();
  }

  private drawReview(): void {
    const { review } = this;
    const { files } = this.changes;
    review.text = `$(diff-multiple) ${figure(hunksIn(files))} to review`;
    review.tooltip = `Review the agent's ${extent(files)}`;
    review.accessibilityInformation = { label: review.tooltip, role: "button" };
    if (files.length) review.show();
    else review.hide();
  }

  private drawCount(): void {
    const { count } = this;
    const all = this.server.conversations;
    const waiting = all.filter(({ state }) => state === "waiting").length;
    const working = all.filter(({ state }) => state === "working").length;
    const parts = [waiting && `${waiting} waiting`, working && `${working} working`].filter(Boolean);
    const text = parts.join(" · ") || `${all.length} open`;
    count.text = `$(${waiting ? STATE_ICONS.waiting : "comment-discussion"}) ${text}`;
    count.backgroundColor = waiting ? BACKGROUNDS.warn : undefined;
    count.command = waiting ? "lsp-agent.showQuestion" : "lsp-agent.switch";
    count.tooltip = all.map((each) => `${nameOf(each)}: ${each.state}`).join("\n");
    count.accessibilityInformation = {
      label: ["Agent", counted(all.length, "conversation"), ...parts].join(", "),
      role: "button",
    };
    if (waiting || all.length > 1) count.show();
    else count.hide();
  }

  private draw(): void {
    const { item } = this;
    const { status, problem } = this.server;
    item.backgroundColor = BACKGROUNDS[status?.context.level ?? "ok"];
    if (status?.state === "waiting")
      item.command = {
        title: "Go to the question",
        command: "lsp-agent.showQuestion",
        arguments: [status.conversation.id],
      };
    else item.command = status ? "lsp-agent.context" : "lsp-agent.chat";
    if (status) {
      const parts = [`${status.context.percent}%`, status.modeLabel, status.model];
      item.text = `$(${ICONS[status.state]}) ${parts.join(" · ")}`;
      item.tooltip = tooltip(status);
      item.accessibilityInformation = {
        label: `Agent ${status.state}, context ${parts.join(", ")}`,
        role: "button",
      };
    } else if (problem === NO_FOLDER) {
      item.text = "$(folder-opened) Agent: Open a folder";
      item.tooltip = problem.text;
      item.command = "vscode.openFolder";
      item.accessibilityInformation = undefined;
    } else {
      item.text = problem ? "$(warning) Agent not running" : "$(loading~spin) 0% · Agent starting";
      item.tooltip = problem?.text;
      item.accessibilityInformation = undefined;
    }
  }
}

function tooltip({ line, cwd, context, instructions, pending }: Status): MarkdownString {
  const text = new MarkdownString().appendText(`${line}\n`);
  text.appendText(
    `${figure(context.used)} of ${figure(context.window)} tokens; compacts at ${figure(context.compactsAt)}\n`,
  );
  for (const { title } of pending) text.appendMarkdown("**Waiting for you:** ").appendText(`${title}\n`);
  text.appendMarkdown(`**Instructions for this file**${instructions.length ? "" : ": none"}\n\n`);
  for (const file of instructions) {
    const address = Uri.file(file).toString();
    text.appendMarkdown("- [").appendText(shortPath(file, cwd)).appendMarkdown(`](${address})\n`);
  }
  return text;
}

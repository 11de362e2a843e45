/** Assembles the extension. It draws and forwards; the server does the rest. */
import { commands, type Disposable, type ExtensionContext, workspace } from "vscode";
import { ChatView } from "./chat/view";
import { CodeActions } from "./codeActions";
import { answerCommands } from "./commands/answers";
import { attachCommands } from "./commands/attach";
import { codeCommands } from "./commands/code";
import { conversationCommands } from "./commands/conversations";
import { reviewAllCommand, reviewCommands } from "./commands/review";
import { slashCommands } from "./commands/slash";
import type { Commands } from "./commands/table";
import { ContextView } from "./contextView";
import { ExitGuard } from "./conversations/exitGuard";
import { showBackgroundNotices } from "./conversations/notices";
import { ActiveFile } from "./editor/activeFile";
import { PythonEnvironments } from "./editor/python";
import { ReadOnlyTexts } from "./editor/readOnly";
import { HoverLinks } from "./hover";
import { BeforeTexts } from "./review/before";
import { Changes } from "./review/changes";
import { createChangesList } from "./review/list";
import { Marks } from "./review/marks";
import { Overview } from "./review/overview";
import { ProposalLenses } from "./review/proposalLenses";
import { Questions } from "./review/questions";
import { UnsentVersions } from "./review/unsent";
import { Credentials } from "./server/credentials";
import { Server } from "./server/server";
import { setting } from "./settings";
import { StatusBar } from "./statusBar";

const READ_AT_START = ["serverPath", "baseUrl"];

let close: (() => Promise<void>) | undefined;

export function activate(context: ExtensionContext): void {
  const own = <T extends Disposable>(part: T): T => {
    context.subscriptions.push(part);
    return part;
  };
  const server = own(new Server(context));
  const credentials = own(new Credentials(server, context.secrets));
  const active = own(new ActiveFile(server));
  const texts = own(new ReadOnlyTexts());
  const questions = own(new Questions(server, active, new UnsentVersions(context)));
  const changes = own(new Changes(server));
  const overview = own(new Overview(changes));
  const chat = own(
    new ChatView(server, context.extensionUri, active, questions, own(createChangesList(changes))),
  );
  const contextView = own(new ContextView(server, context.extensionUri, texts));
  const actions = own(new CodeActions(server, active, questions, chat));
  own(showBackgroundNotices(server, questions, chat));
  own(new ExitGuard(server));
  own(new StatusBar(server, changes));
  own(new BeforeTexts(changes));
  own(new Marks(changes));
  own(new ProposalLenses(questions));
  own(new HoverLinks(actions));
  own(new PythonEnvironments(server));

  const manifest = context.extension.packageJSON as { contributes: { commands: { command: string }[] } };
  const names = manifest.contributes.commands.flatMap(
    ({ command }) => /^lsp-agent\.(.+)/.exec(command)?.[1] ?? [],
  );
  const table: Commands = {
    ...slashCommands(server, active, chat, names),
    ...codeCommands(server, active, chat, actions),
    ...conversationCommands(server, questions, chat),
    ...answerCommands(server, questions, texts, chat),
    ...reviewCommands(server, changes, active, texts, overview),
    ...attachCommands(chat),
    chat: () => chat.focus(),
    context: () => contextView.show(),
    setApiKey: () => credentials.ask(),
    forgetApiKey: () => credentials.forget(),
    install: () => server.apply("install"),
    restart: () => server.apply("restart"),
    log: () => server.apply("log"),
    walkthrough: () =>
      commands.executeCommand("workbench.action.openWalkthrough", `${context.extension.id}#start`),
  };
  for (const [name, run] of Object.entries(table)) own(commands.registerCommand(`lsp-agent.${name}`, run));
  own(commands.registerCommand("lspAgent.reviewAll", reviewAllCommand(server, changes, overview)));

  own(
    workspace.onDidChangeConfiguration((change) => {
      if (READ_AT_START.some((name) => change.affectsConfiguration(`lspAgent.${name}`)))
        void server.restart();
      else if (change.affectsConfiguration("lspAgent.settings"))
        server.notify("workspace/didChangeConfiguration", { settings: { lspAgent: setting("settings") } });
    }),
  );
  close = () => server.close();
  void server.restart();
}

export async function deactivate(): Promise<void> {
  await close?.();
}

/** Configures VS Code's language client for one run of the server. */
import { homedir } from "node:os";
import {
  type Event,
  EventEmitter,
  Hover,
  type LogOutputChannel,
  MarkdownString,
  type Uri,
  window,
} from "vscode";
import {
  CloseAction,
  ErrorAction,
  type InitializeParams,
  LanguageClient,
  MessageType,
  type Middleware,
  RevealOutputChannelOn,
  ShowMessageNotification,
} from "vscode-languageclient/node";
import { serveDiagnostics } from "../editor/diagnostics";
import { serveNavigation } from "../editor/navigate";
import { serveReload } from "../editor/reload";
import { serveSave } from "../editor/save";
import { withoutImages, withoutLinks } from "../inert";
import { setting } from "../settings";

export const DOCUMENTS = [{ scheme: "file" }, { scheme: "untitled" }];

export interface Launch {
  program: string;
  apiKey?: string;
  resume: string[];
  log: LogOutputChannel;
  executeCommand: Middleware["executeCommand"];
  onClosed: () => void;
  /** No conversation is at work any more. */
  onIdle: Event<void>;
}

export class AgentClient extends LanguageClient {
  constructor({ program, apiKey, resume, log, executeCommand, onClosed, onIdle }: Launch) {
    const env = { ...process.env };
    // It belongs to the extension host, and would break any Electron program that the agent ran.
    delete env.ELECTRON_RUN_AS_NODE;
    if (apiKey) env.ANTHROPIC_API_KEY = apiKey;
    if (setting("baseUrl")) env.ANTHROPIC_BASE_URL = setting("baseUrl");
    const ownReports = new EventEmitter<Uri>();
    super(
      "lspAgent",
      "lsp-agent",
      // Outside the workspace, so that no file of the workspace can stand in for a module or a program.
      { command: program, args: ["serve"], options: { env, cwd: homedir() } },
      {
        documentSelector: DOCUMENTS,
        initializationOptions: { settings: setting("settings"), resume },
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            onClosed();
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
        middleware: {
          executeCommand,
          handleDiagnostics: (uri, diagnostics, next) => {
            ownReports.fire(uri);
            next(uri, diagnostics);
          },
          // The status bar already shows that the agent is working.
          handleWorkDoneProgress: (token, progress, next) => {
            if (progress.kind === "end") next(token, progress);
          },
          provideHover: async (document, position, token, next) => {
            const hover = await next(document, position, token);
            const parts = hover?.contents
              .filter((part) => part instanceof MarkdownString)
              .flatMap(({ value }) => withoutImages(value));
            return parts && new Hover(parts, hover?.range);
          },
        },
      },
    );
    this.onNotification(ShowMessageNotification.type, ({ type, message }) => showMessage(type, message));
    for (const serve of [serveSave, serveReload, serveNavigation]) serve(this);
    serveDiagnostics(this, ownReports.event, onIdle);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = {
      lspAgent: { save: true, reload: true, diagnostics: true, navigate: true, apiKey: true },
    };
  }

  /** Logs only: a failure is shown once, by `Server`, with its remedy. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

function showMessage(type: MessageType, message: string): void {
  const text = withoutLinks(message);
  if (type === MessageType.Error) void window.showErrorMessage(text);
  else if (type === MessageType.Warning) void window.showWarningMessage(text);
  else void window.showInformationMessage(text);
}

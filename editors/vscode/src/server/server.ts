/** Starts, watches and restarts the server, and carries messages to and from it. */
import { commands, EventEmitter, type ExtensionContext, window, workspace } from "vscode";
import { ExecuteCommandRequest, type Middleware } from "vscode-languageclient/node";
import { type AgentEvent, type OpenConversation, PROTOCOL, type Review, type Status } from "../generated";
import { messageOf, withoutLinks } from "../inert";
import { nameOf } from "../labels";
import { Owner, within } from "../lifetime";
import { type Problem, type Remedy, REMEDY_TITLES } from "../messages";
import type { Requests } from "../protocol";
import { AgentClient } from "./client";
import { Installer } from "./installer";
import { locateServer } from "./locate";
import { ServerProblem } from "./problem";
import { ResumeList } from "./resume";

export const API_KEY = "anthropicApiKey";
/** A second crash this soon after the first would only repeat. */
const CRASH_LOOP_MS = 60_000;
const START_MS = 180_000;
export const NO_FOLDER: Problem = {
  text: "Open a folder for the agent to work in.",
  remedies: ["openFolder"],
};

/** What a command returns: the conversation that it opened, if any. */
export interface Taken {
  conversation?: string;
}

export class Server extends Owner {
  /** The snapshot of the conversation in front, while the server runs. */
  status?: Status;
  problem?: Problem;
  /** Sees each command of the server's that VS Code runs, such as that of a code action. */
  intercept: Middleware["executeCommand"];

  private readonly log = this.own(window.createOutputChannel("lsp-agent", { log: true }));
  private readonly changes = this.own(new EventEmitter<void>());
  private readonly launches = this.own(new EventEmitter<void>());
  private readonly starts = this.own(new EventEmitter<void>());
  private readonly events = this.own(new EventEmitter<AgentEvent>());
  private readonly reviews = this.own(new EventEmitter<Review>());
  private readonly idles = this.own(new EventEmitter<void>());
  /** `status` or `problem` has changed. */
  readonly onChange = this.changes.event;
  /** A new process is about to start: all that the last one said is void. */
  readonly onWillStart = this.launches.event;
  readonly onDidStart = this.starts.event;
  readonly onEvent = this.events.event;
  readonly onReview = this.reviews.event;

  private readonly installer: Installer;
  private readonly resumeList: ResumeList;
  private client?: AgentClient;
  private transition = Promise.resolve();
  private installing = false;
  private crashedAt = 0;

  constructor(private readonly context: ExtensionContext) {
    super();
    this.installer = new Installer(context, this.log);
    this.resumeList = new ResumeList(context, this.log);
  }

  /** The conversation that the chat shows. */
  get front(): string | undefined {
    return this.status?.conversation.id;
  }

  get conversations(): OpenConversation[] {
    return this.status?.conversations ?? [];
  }

  /** Those whose work would end with the server. */
  get busy(): OpenConversation[] {
    return this.conversations.filter(({ state }) => state !== "idle");
  }

  conversation(id: string): OpenConversation | undefined {
    return this.conversations.find((each) => each.id === id);
  }

  /** Starts the server, in place of the one that runs. `prepare` is done while none does. */
  async restart(prepare?: () => Promise<void>): Promise<void> {
    if (this.client && this.busy.length && !(await this.mayInterrupt())) return;
    this.transition = this.transition.then(async () => {
      try {
        await this.stop();
        await prepare?.();
        await this.start();
      } catch (error) {
        await this.stop();
        this.fail(error);
      }
    });
    return this.transition;
  }

  async close(): Promise<void> {
    this.resumeList.leave();
    await this.stop();
  }

  /** Waits for a start in progress. If the agent cannot work after that, tells the user why. */
  async ready(): Promise<boolean> {
    await this.transition;
    if (this.problem) void this.offer(this.problem);
    return this.client !== undefined && !this.problem;
  }

  /** Runs `lspAgent.<name>`. Undefined if the server did not take it; the user has then been told. */
  async run(name: string, argument: object): Promise<Taken | undefined> {
    if (!(await this.ready())) return undefined;
    try {
      const params = { command: `lspAgent.${name}`, arguments: [argument] };
      return ((await this.client?.sendRequest(ExecuteCommandRequest.type, params)) as Taken | null) ?? {};
    } catch (error) {
      void window.showErrorMessage(withoutLinks(`The agent did not take the request: ${messageOf(error)}`));
      return undefined;
    }
  }

  /** Asks about a conversation, by default the one in front. Undefined while no server runs, or if it refuses. */
  async request<Name extends keyof Requests>(
    name: Name,
    params: Requests[Name][0] & { conversation?: string },
  ): Promise<Requests[Name][1] | undefined> {
    await this.transition;
    return this.client
      ?.sendRequest<Requests[Name][1]>(`lspAgent/${name}`, { conversation: this.front, ...params })
      .catch((error: unknown) => {
        this.log.warn(`lspAgent/${name}: ${messageOf(error)}`);
        return undefined;
      });
  }

  notify(method: string, params: object): void {
    if (!this.client?.isRunning()) return;
    this.client.sendNotification(method, params).catch((error: unknown) => this.log.warn(messageOf(error)));
  }

  async apply(remedy: Remedy): Promise<void> {
    if (remedy === "log") this.log.show();
    else if (remedy === "settings")
      await commands.executeCommand("workbench.action.openSettings", "lspAgent.");
    else if (remedy === "openFolder") await commands.executeCommand("vscode.openFolder");
    else if (remedy === "restart") await this.restart();
    else if (!this.installing) {
      this.installing = true;
      await this.restart(() => this.installer.install());
      this.installing = false;
    }
  }

  private async mayInterrupt(): Promise<boolean> {
    const names = this.busy.map((each) => `“${nameOf(each)}”`).join(", ");
    const detail = `That stops the turn of ${names}. All conversations stay open.`;
    return Boolean(
      await window.showWarningMessage("Restart the agent's server?", { modal: true, detail }, "Restart"),
    );
  }

  private async start(): Promise<void> {
    const { program, update } = await locateServer(this.installer);
    this.log.info(`Starting ${program}`);
    this.launches.fire();
    const { front } = this.resumeList;
    let started = false;
    const client: AgentClient = new AgentClient({
      program,
      apiKey: await this.context.secrets.get(API_KEY),
      resume: this.resumeList.ids(),
      log: this.log,
      executeCommand: this.intercept,
      onIdle: this.idles.event,
      onClosed: () => {
        if (started && client === this.client) this.recover();
      },
    });
    this.client = client;
    // A server that is being stopped closes its conversations, which the next one will reopen.
    const listen = (name: string, handle: (params: never) => void) =>
      client.onNotification(`lspAgent/${name}`, (params: unknown) => {
        if (client === this.client) handle(params as never);
      });
    const see = (status: Status) => {
      this.resumeList.see(status);
      this.show(status);
    };
    // Until the chat is back where it was, a status would send the user's typing to another conversation.
    let returning = front !== undefined;
    let held: Status | undefined;
    listen("status", (status: Status) => {
      if (returning) held = status;
      else see(status);
    });
    listen("event", (event: AgentEvent) => this.events.fire(event));
    listen("review", (review: Review) => this.reviews.fire(review));
    await within(START_MS, client.start()).catch((error: unknown) => {
      this.log.error(messageOf(error));
      throw new ServerProblem(
        `The server ${program} did not start. The log says why.`,
        "log",
        "restart",
        "settings",
      );
    });
    started = true;

    const offered = client.initializeResult?.capabilities.experimental as
      { lspAgent?: { protocol?: number } } | undefined;
    const protocol = offered?.lspAgent?.protocol ?? 0;
    if (protocol < PROTOCOL)
      throw new ServerProblem(`The server ${program} is too old. ${update}`, "restart", "settings");
    if (protocol > PROTOCOL)
      throw new ServerProblem(`This extension is too old for ${program}. Update the extension.`, "settings");
    // With no folder, the server has a project only once the user is in a file of one. It then sends a status.
    if (!workspace.workspaceFolders?.length && !this.status) this.show(undefined, NO_FOLDER);
    this.starts.fire();
    if (!front) return;
    // It may belong to another project than the active file. An empty one was not saved, and is refused.
    const switched = await client
      .sendRequest(ExecuteCommandRequest.type, {
        command: "lspAgent.switch",
        arguments: [{ conversation: front }],
      })
      .then(
        () => true,
        () => false,
      );
    returning = false;
    if (held && client === this.client && (!switched || held.conversation.id === front)) see(held);
  }

  private async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // One that is still starting refuses to stop, but its process is ended all the same.
    await client?.stop().catch((error: unknown) => this.log.warn(messageOf(error)));
    this.show(undefined);
  }

  private recover(): void {
    const again = Date.now() - this.crashedAt < CRASH_LOOP_MS;
    this.crashedAt = Date.now();
    this.client = undefined;
    if (again) {
      this.fail(
        new ServerProblem(
          "The agent's server crashed again. The log may say why. Your conversations are saved.",
          "restart",
          "log",
        ),
      );
    } else {
      void this.offer({
        text: "The agent's server crashed, and is restarting with your conversations.",
        remedies: ["log"],
      });
      void this.restart();
    }
  }

  private fail(error: unknown): void {
    const problem: Problem =
      error instanceof ServerProblem
        ? error.problem
        : { text: `The agent's server could not start: ${messageOf(error)}`, remedies: ["log", "restart"] };
    this.log.warn(problem.text);
    this.show(undefined, problem);
    void this.offer(problem);
  }

  private show(status: Status | undefined, problem?: Problem): void {
    this.status = status;
    this.problem = problem;
    this.changes.fire();
    if (!this.busy.length) this.idles.fire();
  }

  private async offer({ text, remedies }: Problem): Promise<void> {
    const items = remedies.map((remedy) => ({ title: REMEDY_TITLES[remedy], remedy }));
    const picked = await window.showWarningMessage(withoutLinks(text), ...items);
    if (picked) await this.apply(picked.remedy);
  }
}

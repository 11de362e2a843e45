/** Remembers this window's conversations, so that a restart of the server or a reload of the window reopens them. */
import fs from "node:fs";
import path from "node:path";
import type { ExtensionContext, LogOutputChannel } from "vscode";
import type { AgentEvent, Status } from "../protocol";

/** VS Code does not tell a reload from a new start. A window that comes back this soon has been reloaded. */
const RELOAD_MS = 120_000;

interface Saved {
  byRoot: Record<string, string>;
  leftAt?: number;
}

export class OpenConversations {
  private readonly byRoot: Map<string, string>;
  private readonly latest = new Map<string, string>();
  private readonly spokenIn = new Set<string>();
  /** A file, since workspace state can no longer be written when a window closes. */
  private readonly file?: string;

  constructor(
    context: ExtensionContext,
    private readonly log: LogOutputChannel,
  ) {
    this.file = context.storageUri && path.join(context.storageUri.fsPath, "conversations.json");
    this.byRoot = new Map(this.load());
  }

  ids(): string[] {
    return [...this.byRoot.values()];
  }

  seeStatus({ root, conversation }: Status): void {
    this.latest.set(root, conversation.id);
    this.update(root);
  }

  seeEvent(event: AgentEvent): void {
    if (event.type === "reset") {
      this.latest.set(event.root, event.conversation);
      this.spokenIn.delete(event.root);
      if (this.byRoot.delete(event.root)) this.save();
    } else if (event.type === "prompt") {
      this.spokenIn.add(event.root);
      this.update(event.root);
    }
  }

  leave(): void {
    this.save(Date.now());
  }

  private update(root: string): void {
    const id = this.latest.get(root);
    if (!id || !this.spokenIn.has(root) || this.byRoot.get(root) === id) return;
    this.byRoot.set(root, id);
    this.save();
  }

  private load(): [string, string][] {
    if (!this.file || !fs.existsSync(this.file)) return [];
    try {
      const { byRoot, leftAt } = JSON.parse(fs.readFileSync(this.file, "utf8")) as Saved;
      return leftAt && Date.now() - leftAt > RELOAD_MS ? [] : Object.entries(byRoot);
    } catch (error) {
      this.log.warn(`Could not read ${this.file}: ${String(error)}`);
      return [];
    }
  }

  private save(leftAt?: number): void {
    if (!this.file) return;
    const saved: Saved = { byRoot: Object.fromEntries(this.byRoot), leftAt };
    try {
      fs.mkdirSync(path.dirname(this.file), { recursive: true });
      fs.writeFileSync(this.file, JSON.stringify(saved));
    } catch (error) {
      this.log.warn(`Could not write ${this.file}: ${String(error)}`);
    }
  }
}

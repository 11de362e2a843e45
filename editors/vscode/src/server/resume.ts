/** Remembers this window's conversations, so that a restart of the server or a reload of the window reopens them. */
import fs from "node:fs";
import path from "node:path";
import type { ExtensionContext, LogOutputChannel } from "vscode";
import type { Status } from "../generated";

/** VS Code does not tell a reload from a new start. A window that comes back this soon has been reloaded. */
const RELOAD_MS = 120_000;

interface Saved {
  /** Each project's current conversation. */
  byRoot: Record<string, string>;
  open?: string[];
  /** The one that the chat shows. */
  front?: string;
  leftAt?: number;
}

export class ResumeList {
  private saved: Saved;
  /** A file, since workspace state can no longer be written when a window closes. */
  private readonly file?: string;

  constructor(
    context: ExtensionContext,
    private readonly log: LogOutputChannel,
  ) {
    this.file = context.storageUri && path.join(context.storageUri.fsPath, "conversations.json");
    this.saved = this.load() ?? { byRoot: {} };
  }

  get front(): string | undefined {
    return this.saved.front;
  }

  /** The current ones come first, which makes them current again. */
  ids(): string[] {
    return [...new Set([...Object.values(this.saved.byRoot), ...(this.saved.open ?? [])])];
  }

  see({ root, conversation, conversations }: Status): void {
    const open = conversations.map(({ id }) => id);
    const current = Object.entries({ ...this.saved.byRoot, [root]: conversation.id });
    const byRoot = Object.fromEntries(current.filter(([, id]) => open.includes(id)));
    const saved = { byRoot, open, front: conversation.id };
    if (JSON.stringify(saved) !== JSON.stringify(this.saved)) this.save(saved);
  }

  leave(): void {
    this.save({ ...this.saved, leftAt: Date.now() });
  }

  private load(): Saved | undefined {
    if (!this.file || !fs.existsSync(this.file)) return undefined;
    try {
      const { byRoot, open, front, leftAt } = JSON.parse(fs.readFileSync(this.file, "utf8")) as Saved;
      if (leftAt && Date.now() - leftAt > RELOAD_MS) return undefined;
      return { byRoot: { ...byRoot }, open: [...(open ?? [])], front, leftAt };
    } catch (error) {
      this.log.warn(`Could not read ${this.file}: ${String(error)}`);
      return undefined;
    }
  }

  private save(saved: Saved): void {
    this.saved = saved;
    if (!this.file) return;
    try {
      fs.mkdirSync(path.dirname(this.file), { recursive: true });
      fs.writeFileSync(this.file, JSON.stringify(saved));
    } catch (error) {
      this.log.warn(`Could not write ${this.file}: ${String(error)}`);
    }
  }
}

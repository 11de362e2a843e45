/** What each conversation's chat has shown, notices included, to draw it again after a switch or in a new webview. */
import { EventEmitter } from "vscode";
import type { AgentEvent, TextEvent, ThinkingEvent } from "../generated";
import { Owner } from "../lifetime";
import type { Server } from "../server/server";
import { withDefaults } from "./defaults";

const LIVE_OUTPUT_CHARS = 20_000;

interface Chat {
  events: AgentEvent[];
  /** Whether its beginning is here, or has been asked for. After a restart only current ones are replayed. */
  begun: boolean;
}

export class Journal extends Owner {
  private readonly chats = new Map<string, Chat>();
  private readonly additions = this.own(new EventEmitter<AgentEvent>());
  private readonly loads = this.own(new EventEmitter<string>());
  readonly onAdd = this.additions.event;
  /** That conversation's earlier events have arrived. */
  readonly onLoad = this.loads.event;

  constructor(private readonly server: Server) {
    super();
    this.own(server.onWillStart(() => this.chats.clear()));
    this.own(server.onEvent((event) => this.add(withDefaults(event))));
    this.own(
      server.onChange(() => {
        for (const { id, state } of server.conversations) if (state === "idle") void this.load(id);
      }),
    );
  }

  of(conversation: string | undefined): AgentEvent[] {
    return this.chats.get(conversation ?? "")?.events ?? [];
  }

  private add(event: AgentEvent): void {
    if (event.type === "notice" && event.topic === "background") return;
    if (event.type === "closed" || event.type === "reset") this.chats.delete(event.conversation);
    if (event.type === "closed") return;
    const chat = this.chat(event.conversation);
    chat.begun ||= event.type === "reset" || event.type === "prompt";
    // A draft is put in the prompt box once, not with each redraw.
    if (event.type !== "draft") appendEvent(chat.events, event);
    this.additions.fire(event);
  }

  private async load(conversation: string): Promise<void> {
    const chat = this.chat(conversation);
    if (chat.begun) return;
    chat.begun = true;
    const transcript = await this.server.request("transcript", { conversation });
    if (!transcript?.events.length || this.chats.get(conversation) !== chat) return;
    chat.events = [...transcript.events.map(withDefaults), ...chat.events];
    this.loads.fire(conversation);
  }

  private chat(conversation: string): Chat {
    const chat = this.chats.get(conversation) ?? { events: [], begun: false };
    this.chats.set(conversation, chat);
    return chat;
  }
}

/** Joins the pieces of a stream, and leaves out the file texts that only the diff editor needs. */
export function appendEvent(events: AgentEvent[], event: AgentEvent): void {
  const last = events.at(-1);
  if (event.type === "toolOutput" && last?.type === "toolOutput" && last.id === event.id) {
    last.text = (last.text + event.text).slice(-LIVE_OUTPUT_CHARS);
  } else if (isSpeech(event) && last && isSpeech(last) && voiceOf(event) === voiceOf(last)) {
    last.text += event.text;
  } else {
    events.push(event.type === "question" ? { ...event, files: [] } : { ...event });
  }
}

function isSpeech(event: AgentEvent): event is TextEvent | ThinkingEvent {
  return event.type === "text" || event.type === "thinking";
}

function voiceOf({ type, parent, aside }: TextEvent | ThinkingEvent): string {
  return [type, parent, aside].join();
}

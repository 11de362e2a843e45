/** What each project's chat has shown, notices included, to draw it again in a new webview. */
import type { AgentEvent, EventOf } from "../protocol";

const LIVE_OUTPUT_CHARS = 20_000;

export class Journal {
  private readonly byRoot = new Map<string, AgentEvent[]>();

  of(root: string): AgentEvent[] {
    return this.byRoot.get(root) ?? [];
  }

  add(event: AgentEvent): void {
    const events = event.type === "reset" ? [] : this.of(event.root);
    this.byRoot.set(event.root, events);
    appendEvent(events, event);
  }

  clear(): void {
    this.byRoot.clear();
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

function isSpeech(event: AgentEvent): event is EventOf<"text" | "thinking"> {
  return event.type === "text" || event.type === "thinking";
}

function voiceOf({
  type,
  parent,
  aside,
}: {
  type: string;
  parent: string | null;
  aside: string | null;
}): string {
  return [type, parent, aside].join();
}

/** Fills in what an older server's events lack. The extension runs whichever `lsp-agent` is on PATH. */
import type { AgentEvent, Button, QuestionEvent } from "../generated";

const ANSWERS = { allow: "Allowed", always: "Always allowed", deny: "Denied", cancelled: "Cancelled" };

export function withDefaults(event: AgentEvent): AgentEvent {
  switch (event.type) {
    case "toolCall":
      return fill(event, { kind: "other", path: null });
    case "toolResult":
      return fill(event, { state: event.isError ? "failed" : "done", summary: "", preview: "", edits: [] });
    case "question":
      return fill(event, { call: null, upcoming: [], buttons: plainButtons(event) });
    case "answered":
      return fill(event, { summary: event.text ?? ANSWERS[event.choice] });
    case "turnEnd":
      return fill(event, { changes: "", checks: "" });
    default:
      return event;
  }
}

function fill<Event extends AgentEvent>(event: Event, defaults: NoInfer<Partial<Event>>): Event {
  return { ...defaults, ...event };
}

function plainButtons({ rule }: QuestionEvent): Button[] {
  const always: Button[] = rule === null ? [] : [{ choice: "always", label: "Always" }];
  return [{ choice: "allow", label: "Allow" }, ...always, { choice: "deny", label: "Deny" }];
}

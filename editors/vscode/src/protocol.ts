/** What the extension sends to the server, as docs/protocol.md gives it. `generated.ts` has what comes back. */
import type { AgentEvent, Breakdown, CommandInfo, Completion, Offer, WindowItem } from "./generated";

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

/** What a request is about. */
export interface Target {
  uri: string;
  range?: Range;
}

export interface Answer {
  id: string;
  choice: "allow" | "all" | "always" | "deny";
  feedback?: string;
  rule?: string;
  save?: boolean;
  picked?: number[];
  text?: string;
}

export type Attachment =
  { label: string; text: string; uri?: string } | { label: string; image: string; mediaType: string };

/** Requests to the server, without their `lspAgent/` prefix: parameters, then result. */
export interface Requests {
  context: [object, Breakdown];
  item: [{ id: number }, WindowItem];
  transcript: [object, { events: AgentEvent[] }];
  commands: [object, CommandInfo[]];
  complete: [{ text: string }, Completion];
  choices: [{ command: string; prompt?: string }, Offer[]];
}

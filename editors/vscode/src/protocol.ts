/** The server's extensions to LSP, as docs/protocol.md gives them. The webviews share these types. */

export const PROTOCOL = 1;

export type Level = "ok" | "warn" | "high";
export type Mode = "default" | "acceptEdits" | "plan";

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

export interface Meter {
  used: number;
  window: number;
  percent: number;
  level: Level;
  compactsAt: number;
}

export interface Status {
  state: "idle" | "working" | "waiting";
  mode: Mode;
  model: string;
  conversation: { id: string; name: string };
  root: string;
  context: Meter;
  instructions: string[];
  pending: { id: string; title: string }[];
  costUsd: number;
  line: string;
}

export interface Offer {
  title: string;
  text: string;
  detail: string;
}

export interface Question {
  id: string;
  kind: "edit" | "command" | "tool" | "plan" | "trust" | "save";
  title: string;
  reason: string;
  detail: string;
  files: { path: string; before: string | null; after: string | null }[];
  rule: string | null;
}

export interface Answer {
  id: string;
  choice: "allow" | "always" | "deny";
  feedback?: string;
  rule?: string;
  save?: boolean;
  text?: string;
}

export type Attachment =
  { label: string; text: string; uri?: string } | { label: string; image: string; mediaType: string };

export type AgentEvent = { root: string } & (
  | { type: "reset"; conversation: string }
  | { type: "prompt"; id: string; text: string; attachments: string[]; queued: boolean; aside: boolean }
  | { type: "text" | "thinking"; text: string; parent: string | null; aside: string | null }
  | { type: "toolCall"; id: string; name: string; title: string; parent: string | null }
  | { type: "toolOutput"; id: string; text: string }
  | { type: "toolResult"; id: string; text: string; isError: boolean }
  | ({ type: "question" } & Question)
  | { type: "answered"; id: string; choice: Answer["choice"] | "cancelled" }
  | { type: "notice"; text: string; level: "info" | "warning" | "error"; topic: string; offers: Offer[] }
  | { type: "output"; command: string; text: string; offers: Offer[] }
  | {
      type: "turnEnd";
      prompts: string[];
      outcome: "done" | "cancelled" | "error" | "max_turns" | "max_budget";
      text: string;
      aside: boolean;
    }
);

export type EventOf<Type extends AgentEvent["type"]> = AgentEvent & { type: Type };

export interface Hunk {
  id: string;
  line: number;
  removed: string[];
  added: string[];
}

export interface ReviewFile {
  uri: string;
  status: "changed" | "created" | "deleted" | "moved";
  from: string | null;
  hunks: Hunk[];
}

export interface Review {
  root: string;
  files: ReviewFile[];
}

export interface Breakdown extends Meter {
  categories: { name: string; label: string; tokens: number }[];
  instructions: { path: string; reason: string; tokens: number }[];
  items: { id: number; category: string; title: string; tokens: number; droppable: boolean }[];
  history: { tokens: number; compacted: boolean }[];
  cacheHitRate: number | null;
  costUsd: number;
  advice: Offer[];
}

export interface Completion {
  word: string;
  items: { text: string; detail: string }[];
}

/** Requests to the server, without their `lspAgent/` prefix: parameters, then result. */
export interface Requests {
  context: [object, Breakdown];
  item: [{ id: number }, { title: string; text: string }];
  commands: [object, { name: string; hint: string; description: string }[]];
  complete: [{ text: string }, Completion];
  choices: [{ command: string }, Offer[]];
}

export interface Navigation {
  operation: "definition" | "references" | "symbols" | "rename";
  uri?: string | null;
  position?: Position | null;
  query?: string | null;
  newName?: string | null;
}

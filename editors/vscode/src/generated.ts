// Generated from lsp_agent/api by scripts/generate_types.py. Do not edit.

export const PROTOCOL = 1;

export type State = "idle" | "working" | "waiting";

export type Level = "ok" | "warn" | "high";

export type Mode = "default" | "acceptEdits" | "auto" | "plan" | "dontAsk" | "bypassPermissions";

export type TurnOutcome = "done" | "cancelled" | "error" | "max_turns" | "max_budget";

export type CallKind = "read" | "search" | "edit" | "command" | "fetch" | "agent" | "other";

export type CallState = "done" | "failed" | "denied" | "held" | "cancelled";

export interface Status {
  state: State;
  mode: Mode;
  modeLabel: string;
  model: string;
  conversation: ConversationName;
  root: string;
  cwd: string;
  folder: string;
  git: GitStatus | null;
  context: Meter;
  instructions: string[];
  pending: PendingQuestion[];
  costUsd: number;
  line: string;
  effort: string | null;
  conversations: OpenConversation[];
  unreviewed: number;
}

export interface ConversationName {
  id: string;
  name: string;
}

export interface GitStatus {
  branch: string | null;
  edited: number;
  untracked: number;
  worktree: string | null;
}

export interface Meter {
  used: number;
  window: number;
  percent: number;
  level: Level;
  compactsAt: number;
}

export interface PendingQuestion {
  id: string;
  title: string;
}

export interface OpenConversation {
  id: string;
  name: string;
  state: State;
  root: string;
  worktree: string | null;
  percent: number;
}

export interface Review {
  root: string;
  conversation: string;
  files: ReviewEntry[];
}

export interface ReviewEntry {
  uri: string;
  status: "changed" | "created" | "deleted" | "moved";
  from: string | null;
  hunks: Hunk[];
}

export interface Hunk {
  id: string;
  line: number;
  removed: string[];
  added: string[];
}

export interface Breakdown {
  used: number;
  window: number;
  percent: number;
  level: Level;
  compactsAt: number;
  categories: Category[];
  instructions: InstructionShare[];
  items: ItemShare[];
  history: Point[];
  cacheHitRate: number;
  costUsd: number;
  advice: Offer[];
}

export interface Category {
  name: string;
  label: string;
  tokens: number;
}

export interface InstructionShare {
  path: string;
  reason: string;
  tokens: number;
}

export interface ItemShare {
  id: number;
  category: string;
  title: string;
  tokens: number;
  droppable: boolean;
  pinned: boolean;
}

export interface Point {
  tokens: number;
  compacted: boolean;
}

export interface Offer {
  title: string;
  text: string;
  detail: string;
  variants: Offer[];
}

export interface WindowItem {
  title: string;
  text: string;
}

export interface CommandInfo {
  name: string;
  hint: string;
  description: string;
  asks: string | null;
  picker: string | null;
  isPrompt: boolean;
}

export interface Completion {
  word: string;
  items: Candidate[];
}

export interface Candidate {
  text: string;
  detail: string;
}

export interface ResetEvent {
  type: "reset";
  root: string;
  conversation: string;
  replaces: string | null;
}

export interface ClosedEvent {
  type: "closed";
  root: string;
  conversation: string;
}

export interface PromptEvent {
  type: "prompt";
  root: string;
  conversation: string;
  id: string;
  text: string;
  attachments: string[];
  queued: boolean;
  aside: boolean;
}

export interface WithdrawnEvent {
  type: "withdrawn";
  root: string;
  conversation: string;
  id: string;
}

export interface DraftEvent {
  type: "draft";
  root: string;
  conversation: string;
  text: string;
}

export interface TextEvent {
  type: "text";
  root: string;
  conversation: string;
  text: string;
  parent: string | null;
  aside: string | null;
}

export interface ThinkingEvent {
  type: "thinking";
  root: string;
  conversation: string;
  text: string;
  parent: string | null;
  aside: string | null;
}

export interface ToolCallEvent {
  type: "toolCall";
  root: string;
  conversation: string;
  id: string;
  name: string;
  title: string;
  parent: string | null;
  kind: CallKind;
  path: string | null;
}

export interface ToolOutputEvent {
  type: "toolOutput";
  root: string;
  conversation: string;
  id: string;
  text: string;
}

export interface ToolResultEvent {
  type: "toolResult";
  root: string;
  conversation: string;
  id: string;
  text: string;
  isError: boolean;
  state: CallState;
  summary: string;
  preview: string;
  edits: FileEdit[];
  exitCode: number | null;
  seconds: number | null;
}

export interface FileEdit {
  path: string;
  status: "changed" | "created" | "deleted" | "moved";
  added: number;
  removed: number;
  line: number;
  diff: string;
  omitted: number;
}

export interface QuestionEvent {
  type: "question";
  root: string;
  conversation: string;
  id: string;
  kind: "edit" | "command" | "tool" | "plan" | "trust" | "save";
  title: string;
  reason: string;
  detail: string;
  files: TextChange[];
  rule: string | null;
  options: Option[];
  multiSelect: boolean;
  header: string;
  call: string | null;
  buttons: Button[];
  upcoming: FileEdit[];
}

export interface TextChange {
  path: string;
  before: string | null;
  after: string | null;
}

export interface Option {
  key: string;
  label: string;
  description: string;
}

export interface Button {
  choice: "allow" | "all" | "always" | "deny";
  label: string;
}

export interface AnsweredEvent {
  type: "answered";
  root: string;
  conversation: string;
  id: string;
  choice: "allow" | "always" | "deny" | "cancelled";
  text: string | null;
  summary: string;
}

export interface NoticeEvent {
  type: "notice";
  root: string;
  conversation: string;
  text: string;
  level: "info" | "warning" | "error";
  topic: string;
  offers: Offer[];
}

export interface OutputEvent {
  type: "output";
  root: string;
  conversation: string;
  command: string;
  text: string;
  offers: Offer[];
  transient: boolean;
}

export interface TurnEndEvent {
  type: "turnEnd";
  root: string;
  conversation: string;
  prompts: string[];
  outcome: TurnOutcome;
  text: string;
  aside: boolean;
  broken: BrokenCheck[];
  changes: string;
  checks: string;
}

export interface BrokenCheck {
  name: string;
  rule: string;
  detail: string;
}

export interface PastTurnEvent {
  type: "pastTurn";
  root: string;
  conversation: string;
  outcome: TurnOutcome;
  changes: string;
  checks: string;
  broken: BrokenCheck[];
}

export type AgentEvent =
  | ResetEvent
  | ClosedEvent
  | PromptEvent
  | WithdrawnEvent
  | DraftEvent
  | TextEvent
  | ThinkingEvent
  | ToolCallEvent
  | ToolOutputEvent
  | ToolResultEvent
  | QuestionEvent
  | AnsweredEvent
  | NoticeEvent
  | OutputEvent
  | TurnEndEvent
  | PastTurnEvent;

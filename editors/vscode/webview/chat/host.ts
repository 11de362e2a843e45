/** The chat's line to the extension, and the state that VS Code keeps for it through a reload. */
import type { ChatAction, FromChat } from "../../src/messages";

interface Kept {
  /** The conversation that is shown, and the text in the prompt box. */
  conversation?: string;
  draft: string;
  /** The text typed for each of the others. */
  parked: Record<string, string>;
  /** What is typed under the open questions, which a reload closes. */
  feedback: string;
  history: string[];
}

const api = acquireVsCodeApi<Kept>();

export function post(action: ChatAction): void {
  api.postMessage({ ...action, conversation: kept().conversation } satisfies FromChat);
}

export function kept(): Kept {
  return { draft: "", parked: {}, feedback: "", history: [], ...api.getState() };
}

export function keep(change: Partial<Kept>): void {
  api.setState({ ...kept(), ...change });
}

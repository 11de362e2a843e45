/** The chat's line to the extension, and the state that VS Code keeps for it through a reload. */
import type { FromChat } from "../../src/messages";

interface Kept {
  draft: string;
  history: string[];
}

const api = acquireVsCodeApi<Kept>();

export function post(message: FromChat): void {
  api.postMessage(message);
}

export function kept(): Kept {
  return api.getState() ?? { draft: "", history: [] };
}

export function keep(change: Partial<Kept>): void {
  api.setState({ ...kept(), ...change });
}

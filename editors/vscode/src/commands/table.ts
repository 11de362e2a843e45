/** Commands by their name in the manifest, without its `lsp-agent.` prefix. */
export type Commands = Record<string, (...args: never[]) => unknown>;

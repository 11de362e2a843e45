/** Asks VS Code's own TypeScript server about a file. It then needs no tab, and says so when a file is sound. */
import { commands, Diagnostic, DiagnosticSeverity, Range, type TextDocument } from "vscode";

const LANGUAGES = ["typescript", "typescriptreact", "javascript", "javascriptreact"];
const REQUESTS = ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"];
export const TYPESCRIPT_SOURCE = "ts";

interface Place {
  line: number;
  offset: number;
}

interface Reply {
  success?: boolean;
  body?: { start: Place; end: Place; text: string; code?: number; category: string }[];
}

/** Undefined for another language, or if that server is off or has no answer. */
export async function typeScriptErrors({ uri, languageId }: TextDocument): Promise<Diagnostic[] | undefined> {
  if (!LANGUAGES.includes(languageId)) return undefined;
  const ask = (request: string) =>
    commands
      .executeCommand<Reply | undefined>("typescript.tsserverRequest", request, { file: uri })
      .then(undefined, () => undefined);
  const replies = await Promise.all(REQUESTS.map(ask));
  if (!replies.every((reply) => reply?.success)) return undefined;
  return replies
    .flatMap((reply) => reply?.body ?? [])
    .filter(({ category }) => category === "error")
    .map(({ start, end, text, code }) => {
      const range = new Range(start.line - 1, start.offset - 1, end.line - 1, end.offset - 1);
      const error = new Diagnostic(range, text, DiagnosticSeverity.Error);
      return Object.assign(error, { code, source: TYPESCRIPT_SOURCE });
    });
}

/** Serves `lspAgent/reload`: waits until an unmodified buffer has caught up with its file. */
import { type TextDocument, workspace } from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { waitFor } from "../lifetime";
import { openDocument } from "./save";

const WATCHER_MS = 4000;

export function serveReload(client: LanguageClient): void {
  client.onRequest("lspAgent/reload", async ({ uri }: { uri: string }) => {
    const document = openDocument(uri);
    return { reloaded: document !== undefined && (await catchUp(document)) };
  });
}

/** VS Code reloads such a buffer by itself, undoably, once its file watcher has seen the change. */
export async function catchUp(document: TextDocument): Promise<boolean> {
  if (document.isDirty) return false;
  const bytes = await workspace.fs.readFile(document.uri);
  const lines = (text: string) => text.replace(/\r\n?/g, "\n");
  const onDisk = lines(await workspace.decode(bytes, { encoding: document.encoding }));
  const current = () => lines(document.getText()) === onDisk;
  return (
    current() ||
    waitFor(
      workspace.onDidChangeTextDocument,
      (change) => change.document === document && current(),
      WATCHER_MS,
    )
  );
}

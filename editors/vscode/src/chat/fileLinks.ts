/** Turns references such as `api/orders.py:12` and `api/orders.py#L5-9` into open editors. */
import fs from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import { commands, Range, Uri, window } from "vscode";
import { withoutLinks } from "../inert";

function parse(reference: string, cwd: string): { file: string; selection?: Range } {
  const lines = /(?::|#L)(\d+)(?:-L?(\d+)|:\d+)?$/.exec(reference);
  const name = reference
    .slice(0, lines?.index)
    .replace(/^@/, "")
    .replace(/^~(?=[/\\])/, homedir);
  const file = path.resolve(cwd, name.startsWith("file:") ? Uri.parse(name).fsPath : name);
  if (!lines) return { file };
  const first = Math.max(Number(lines[1]) - 1, 0);
  return { file, selection: new Range(first, 0, lines[2] ? Number(lines[2]) : first, 0) };
}

async function isFile(file: string, cwd: string): Promise<boolean> {
  // Merely looking at a path on another host's share would contact that host.
  if (file.startsWith("\\\\") && !file.startsWith(cwd + path.sep)) return false;
  return (await fs.stat(file).catch(() => undefined))?.isFile() ?? false;
}

/** The references that name a file. */
export async function linkable(references: string[], cwd: string): Promise<string[]> {
  const found = await Promise.all(references.map((reference) => isFile(parse(reference, cwd).file, cwd)));
  return references.filter((_, index) => found[index]);
}

export async function openReference(reference: string, cwd: string): Promise<void> {
  const { file, selection } = parse(reference, cwd);
  if (await isFile(file, cwd)) await commands.executeCommand("vscode.open", Uri.file(file), { selection });
  else void window.showWarningMessage(withoutLinks(`There is no file ${file}.`));
}

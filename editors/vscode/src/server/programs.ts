/** Finds a program without ever looking in the workspace. */
import { homedir } from "node:os";
import path from "node:path";
import which from "which";

/** `name` is an absolute path, a path under `~`, or a bare name to look for on PATH. */
export async function findProgram(name: string): Promise<string | undefined> {
  const written = name.replace(/^~(?=[/\\])/, homedir);
  // Given a bare name, `which` would try the working folder first on Windows.
  const folders = (process.env.PATH ?? "")
    .split(path.delimiter)
    .map((folder) => folder.replace(/^"|"$/g, ""));
  const candidates = /[/\\]/.test(written) ? [written] : folders.map((folder) => path.join(folder, written));
  for (const candidate of candidates.filter((file) => path.isAbsolute(file))) {
    const found = await which(candidate, { nothrow: true });
    if (found) return found;
  }
  return undefined;
}

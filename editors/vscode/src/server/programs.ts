/** Finds a program without ever looking in the workspace. */
import { homedir } from "node:os";
import path from "node:path";
import which from "which";

/** `name` is an absolute path, a path under `~`, or a bare name to look for on PATH. */
export async function findProgram(name: string): Promise<string | undefined> {
  const found = await which(name.replace(/^~(?=[/\\])/, homedir), { all: true, nothrow: true });
  return found?.find((file) => path.isAbsolute(file));
}

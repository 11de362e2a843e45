// Builds the server's wheel into dist/server, for the extension to install on first run.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import process from "node:process";

const inVenv = (folder) =>
  path.resolve(folder, process.platform === "win32" ? "Scripts/python.exe" : "bin/python");
const works = (python, args, stdio = "ignore") => spawnSync(python, args, { stdio }).status === 0;
const pythons = ["python3", "python", "py", inVenv("../../.venv")];

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "lsp-agent-wheel-"));
try {
  const python =
    pythons.find((name) => works(name, ["-m", "pip", "--version"])) ??
    (pythons.some((name) => works(name, ["-m", "venv", scratch])) ? inVenv(scratch) : undefined);
  // The wheel is pure Python, so an older Python can build it.
  const options = ["--quiet", "--no-deps", "--ignore-requires-python", "--wheel-dir", "dist/server"];
  if (!python) {
    process.stderr.write("Cannot build the server's wheel: put a Python with pip or venv on PATH.\n");
    process.exitCode = 1;
  } else if (!works(python, ["-m", "pip", "wheel", ...options, path.resolve("../..")], "inherit")) {
    process.exitCode = 1;
  }
} finally {
  fs.rmSync(scratch, { recursive: true, force: true });
}

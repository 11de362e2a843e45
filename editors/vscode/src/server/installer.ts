/** Installs the wheel that the extension carries into a virtual environment in its own storage. */
import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { type ExtensionContext, type LogOutputChannel, ProgressLocation, window } from "vscode";
import { withoutLinks } from "../inert";
import { setting } from "../settings";
import { ServerProblem } from "./problem";
import { findProgram } from "./programs";

const PYTHONS = ["python3", "python", "py", "python3.14", "python3.13", "python3.12", "python3.11"];

export class Installer {
  private readonly folder: string;
  /** Holds the digest of the installed wheel. Written last, so that half an install counts as none. */
  private readonly receipt: string;

  constructor(
    private readonly context: ExtensionContext,
    private readonly log: LogOutputChannel,
  ) {
    this.folder = path.join(context.globalStorageUri.fsPath, "server");
    this.receipt = path.join(this.folder, "installed-wheel");
  }

  /** The installed server, if it came from the wheel that this version of the extension carries. */
  async installed(): Promise<string | undefined> {
    const digest = await fs.readFile(this.receipt, "utf8").catch(() => undefined);
    return digest && digest === (await this.wheel()).digest
      ? findProgram(this.program("lsp-agent"))
      : undefined;
  }

  async install(): Promise<void> {
    const title = "Installing the lsp-agent server";
    await window.withProgress(
      { location: ProgressLocation.Notification, title, cancellable: true },
      async (progress, token) => {
        const abort = new AbortController();
        token.onCancellationRequested(() => abort.abort());
        const run = (program: string, args: string[], failure: string) =>
          this.run(
            program,
            args,
            abort.signal,
            (line) => progress.report({ message: withoutLinks(line) }),
            failure,
          );

        const python = await findPython();
        const wheel = await this.wheel();
        await fs.mkdir(this.folder, { recursive: true });
        progress.report({ message: "Making a virtual environment" });
        await run(
          python,
          ["-m", "venv", "--clear", this.folder],
          `${python} could not make a virtual environment. On Debian or Ubuntu, install the python3-venv package.`,
        );
        await run(
          this.program("python"),
          [
            "-m",
            "pip",
            "install",
            "--disable-pip-version-check",
            "--no-input",
            "--progress-bar=off",
            wheel.file,
          ],
          "pip could not install the server. It needs to reach your package index; the log has its output.",
        );
        await fs.writeFile(this.receipt, wheel.digest);
      },
    );
  }

  private async run(
    python: string,
    args: string[],
    signal: AbortSignal,
    onLine: (line: string) => void,
    failure: string,
  ) {
    this.log.info(`Running ${python} ${args.join(" ")}`);
    const child = spawn(python, ["-I", "-u", ...args], {
      cwd: path.dirname(this.folder),
      signal,
      windowsHide: true,
    });
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        this.log.info(line);
        onLine(line.trim().split(" (")[0]?.slice(0, 80) ?? "");
      });
    }
    await once(child, "close").catch((error: unknown) => this.log.error(String(error)));
    if (signal.aborted) throw new ServerProblem("The server was not installed.", "install");
    if (child.exitCode !== 0) throw new ServerProblem(failure, "install", "log");
  }

  private program(name: string): string {
    return path.join(this.folder, process.platform === "win32" ? `Scripts/${name}.exe` : `bin/${name}`);
  }

  private async wheel(): Promise<{ file: string; digest: string }> {
    const folder = this.context.asAbsolutePath("dist/server");
    const [name] = await fs.readdir(folder).catch(() => []);
    if (!name) {
      throw new ServerProblem(
        "This build carries no server. Set lspAgent.serverPath, or run npm run package.",
        "settings",
      );
    }
    const file = path.join(folder, name);
    const bytes = await fs.readFile(file);
    return { file, digest: createHash("sha256").update(bytes).digest("hex") };
  }
}

async function findPython(): Promise<string> {
  const chosen = setting("pythonPath");
  for (const name of chosen ? [chosen] : PYTHONS) {
    const python = await findProgram(name);
    if (python && (await isNewEnough(python))) return python;
  }
  const found = chosen ? `lspAgent.pythonPath (${chosen}) is not one` : "none is on PATH";
  throw new ServerProblem(
    `The server needs Python 3.11 or newer, and ${found}. Install it from python.org, or name it in lspAgent.pythonPath.`,
    "install",
    "settings",
  );
}

function isNewEnough(python: string): Promise<boolean> {
  const check = ["-I", "-c", "import sys; sys.exit(sys.version_info < (3, 11))"];
  return promisify(execFile)(python, check, { cwd: homedir(), windowsHide: true }).then(
    () => true,
    () => false,
  );
}

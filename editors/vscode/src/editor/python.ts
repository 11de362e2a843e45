/** Tells the server of each project's selected Python environment, so that commands run in it. */
import type { PythonExtension } from "@vscode/python-extension";
import fs from "node:fs";
import path from "node:path";
import { extensions, workspace, type WorkspaceFolder } from "vscode";
import { Owner } from "../lifetime";
import type { Server } from "../server/server";

export class PythonEnvironments extends Owner {
  private python?: PythonExtension;

  constructor(private readonly server: Server) {
    super();
    const send = () => void this.send();
    this.own(server.onDidStart(send));
    this.own(workspace.onDidChangeWorkspaceFolders(send));
    this.own(extensions.onDidChange(send));
    this.own(
      workspace.onDidOpenTextDocument(({ languageId }) => {
        if (languageId === "python" && !this.python) send();
      }),
    );
    this.own(
      workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("python.defaultInterpreterPath")) send();
      }),
    );
  }

  private async send(): Promise<void> {
    await this.connect();
    for (const folder of workspace.workspaceFolders ?? []) {
      const interpreter = await this.interpreter(folder);
      this.server.notify("lspAgent/environment", {
        root: folder.uri.fsPath,
        variables: interpreter ? variablesFor(interpreter) : {},
      });
    }
  }

  /** Wakes the Python extension only where there is Python to work on. */
  private async connect(): Promise<void> {
    const extension = extensions.getExtension<PythonExtension>("ms-python.python");
    if (!extension || !(extension.isActive || (await workspace.findFiles("**/*.py", undefined, 1)).length))
      return;
    const python = await extension.activate();
    if (this.python) return;
    this.python = python;
    this.own(python.environments.onDidChangeActiveEnvironmentPath(() => void this.send()));
  }

  private async interpreter(folder: WorkspaceFolder): Promise<string | undefined> {
    if (this.python) {
      const { environments } = this.python;
      const selected = await environments.resolveEnvironment(environments.getActiveEnvironmentPath(folder));
      return selected?.executable.uri?.fsPath;
    }
    const named = workspace.getConfiguration("python", folder).get<string>("defaultInterpreterPath");
    const file = named && path.resolve(folder.uri.fsPath, named.replace("${workspaceFolder}", "."));
    return file && fs.statSync(file, { throwIfNoEntry: false })?.isFile() ? file : undefined;
  }
}

function variablesFor(interpreter: string): Record<string, string> {
  const programs = path.dirname(interpreter);
  const prefix = ["bin", "Scripts"].includes(path.basename(programs)) ? path.dirname(programs) : programs;
  // Conda on Windows keeps the interpreter at the top, and other programs below it.
  const folders = prefix === programs ? [programs, path.join(prefix, "Scripts")] : [programs];
  const variables: Record<string, string> = {
    PATH: [...folders, process.env.PATH].filter(Boolean).join(path.delimiter),
  };
  if (fs.existsSync(path.join(prefix, "pyvenv.cfg"))) variables.VIRTUAL_ENV = prefix;
  if (fs.existsSync(path.join(prefix, "conda-meta"))) variables.CONDA_PREFIX = prefix;
  return variables;
}

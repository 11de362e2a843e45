/** Chooses the server to run: the configured one, else one on PATH, else the one that the extension installed. */
import { setting } from "../settings";
import type { Installer } from "./installer";
import { ServerProblem } from "./problem";
import { findProgram } from "./programs";

export interface Located {
  program: string;
  /** What to tell the user if this one turns out to be too old. */
  update: string;
}

export async function locateServer(installer: Installer): Promise<Located> {
  const configured = setting("serverPath");
  if (configured) {
    const program = await findProgram(configured);
    if (program) return { program, update: "Update it, or clear lspAgent.serverPath." };
    throw new ServerProblem(
      `lspAgent.serverPath names ${configured}, which is not a program. Give an absolute path, or clear the setting.`,
      "settings",
      "restart",
    );
  }
  const onPath = await findProgram("lsp-agent");
  if (onPath) return { program: onPath, update: "Update it, or remove it to use the extension's own." };
  const installed = await installer.installed();
  if (installed) return { program: installed, update: "Run “Agent: Install Server”." };
  throw new ServerProblem(
    "The agent needs its server. Install the one that comes with this extension? Its Python packages will be downloaded.",
    "install",
    "settings",
  );
}

/** The extension's settings. Those that choose a program, an address or a rule have machine scope in the manifest. */
import { workspace } from "vscode";

interface Settings {
  serverPath: string;
  pythonPath: string;
  baseUrl: string;
  settings: object;
  openProposals: boolean;
  hoverLinks: boolean;
  confirmExit: boolean;
}

export function setting<Name extends keyof Settings>(name: Name): Settings[Name] {
  return (workspace.getConfiguration("lspAgent") as unknown as Settings)[name];
}

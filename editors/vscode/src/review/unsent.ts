/** Keeps the user's version of a proposal on disk until it is sent, and opens it as an untitled file if it never is. */
import fs from "node:fs";
import path from "node:path";
import { commands, type ExtensionContext, window, workspace } from "vscode";
import { withoutLinks } from "../inert";

export class UnsentVersions {
  private readonly folder: string;

  constructor({ storageUri, globalStorageUri }: ExtensionContext) {
    this.folder = path.join((storageUri ?? globalStorageUri).fsPath, "unsent");
    // The window was reloaded or closed while their questions were open.
    if (fs.existsSync(this.folder)) for (const key of fs.readdirSync(this.folder)) void this.giveBack(key);
  }

  /** With no text, forgets it. */
  keep(key: string, name: string, text: string | undefined): void {
    const folder = path.join(this.folder, key);
    if (text === undefined) {
      fs.rmSync(folder, { recursive: true, force: true });
    } else {
      fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
      fs.writeFileSync(path.join(folder, name), text);
    }
  }

  async giveBack(key: string): Promise<void> {
    const [name = ""] = fs.readdirSync(path.join(this.folder, key));
    if (name) {
      const content = fs.readFileSync(path.join(this.folder, key, name), "utf8");
      const document = await workspace.openTextDocument({ content });
      await commands.executeCommand("vscode.open", document.uri, {
        background: true,
        preserveFocus: true,
        preview: false,
      });
      const message = `Your changes to the proposed ${name} were not sent. They are in ${document.fileName}.`;
      void window
        .showWarningMessage(withoutLinks(message), "Show")
        .then((show) => show && window.showTextDocument(document));
    }
    this.keep(key, name, undefined);
  }
}

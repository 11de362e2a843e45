/** Asks for the API key when a prompt finds none, and keeps it in SecretStorage. */
import { type SecretStorage, window } from "vscode";
import { Owner } from "../lifetime";
import { API_KEY, type Server } from "./server";

export class Credentials extends Owner {
  private asking = false;

  constructor(
    private readonly server: Server,
    private readonly secrets: SecretStorage,
  ) {
    super();
    this.own(
      server.onEvent((event) => {
        if (event.type === "notice" && event.topic === "credentials") void this.askAndRetry();
      }),
    );
  }

  async ask(): Promise<boolean> {
    if (this.asking) return false;
    this.asking = true;
    const key = await window.showInputBox({
      title: "Anthropic API key",
      prompt:
        "Make one in the Claude Console; a Claude subscription is not a key. It is kept in VS Code's secret storage.",
      placeHolder: "sk-ant-…",
      password: true,
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^[!-~]*$/.test(text.trim()) ? undefined : "A key has only ASCII characters, and no spaces.",
    });
    this.asking = false;
    if (!key?.trim()) return false;
    await this.secrets.store(API_KEY, key.trim());
    await this.server.restart();
    return true;
  }

  async forget(): Promise<void> {
    await this.secrets.delete(API_KEY);
    await this.server.restart();
  }

  private async askAndRetry(): Promise<void> {
    if (await this.ask()) await this.server.run("prompt", { text: "/retry" });
  }
}

/** Asks for the API key when a prompt finds none, and keeps it in SecretStorage. */
import { type SecretStorage, window } from "vscode";
import { Owner } from "../lifetime";
import { API_KEY, type Server } from "./server";

export class Credentials extends Owner {
  private asking = false;
  /** The last prompt found no key, so it is sent again once there is one. */
  private promptFailed = false;

  constructor(
    private readonly server: Server,
    private readonly secrets: SecretStorage,
  ) {
    super();
    this.own(
      server.onEvent((event) => {
        if (event.type === "prompt" || event.type === "reset") this.promptFailed = false;
        if (event.type !== "notice" || event.topic !== "credentials") return;
        this.promptFailed = true;
        void this.ask();
      }),
    );
  }

  async ask(): Promise<void> {
    if (this.asking) return;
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
    if (!key?.trim()) return;
    await this.secrets.store(API_KEY, key.trim());
    const failed = this.promptFailed;
    await this.server.restart();
    if (failed) await this.server.run("prompt", { text: "/retry" });
  }

  async forget(): Promise<void> {
    await this.secrets.delete(API_KEY);
    await this.server.restart();
  }
}

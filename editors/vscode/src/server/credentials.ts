/** Asks for the API key when a prompt finds none that works, and keeps it in SecretStorage. */
import { type SecretStorage, window } from "vscode";
import { withoutLinks } from "../inert";
import { Owner } from "../lifetime";
import { API_KEY, type Server } from "./server";

export class Credentials extends Owner {
  private asking = false;
  /** The conversations whose last prompt found no key. It is sent again once there is one. */
  private readonly failed = new Set<string>();

  constructor(
    private readonly server: Server,
    private readonly secrets: SecretStorage,
  ) {
    super();
    this.own(
      server.onEvent((event) => {
        if (["prompt", "reset", "closed"].includes(event.type)) this.failed.delete(event.conversation);
        if (event.type !== "notice" || event.topic !== "credentials") return;
        this.failed.add(event.conversation);
        void this.ask(event.text);
      }),
    );
  }

  /** `problem` is why the last key, if any, will not do. */
  async ask(problem?: string): Promise<void> {
    if (this.asking) return;
    this.asking = true;
    const key = await window.showInputBox({
      title: "Anthropic API key",
      prompt: `${withoutLinks(problem ?? "Create a key in the Claude Console; a Claude subscription is not one.")} The key that you enter stays in VS Code's secret storage.`,
      placeHolder: "sk-ant-…",
      password: true,
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^[!-~]*$/.test(text.trim()) ? undefined : "A key has only ASCII characters, and no spaces.",
    });
    this.asking = false;
    if (!key?.trim()) return;
    await this.secrets.store(API_KEY, key.trim());
    const failed = [...this.failed];
    await this.server.restart();
    for (const conversation of failed) await this.server.run("retry", { conversation });
  }

  async forget(): Promise<void> {
    await this.secrets.delete(API_KEY);
    await this.server.restart();
  }
}

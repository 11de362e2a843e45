/**
 * Background tabs for closed files, since several language servers check only files that have one. They close
 * together when the agent's work is done, so that the row of tabs does not keep changing.
 */
import { commands, type Event, extensions, type TextDocument, window } from "vscode";
import { Owner } from "../lifetime";
import { tabsShowing } from "./tabs";

export class LentTabs extends Owner {
  private readonly lent = new Set<TextDocument>();

  constructor(onIdle: Event<void>) {
    super();
    this.own(onIdle(() => this.takeBack()));
    this.own(window.onDidChangeActiveTextEditor((editor) => editor && this.lent.delete(editor.document)));
  }

  async lend(document: TextDocument): Promise<void> {
    const options = { background: true, preserveFocus: true, preview: false };
    await commands.executeCommand("vscode.open", document.uri, options);
    if (window.activeTextEditor?.document !== document) this.lent.add(document);
  }

  /** VS Code opens a tab by itself for a buffer that is unsaved for a moment, as between an edit and its save. */
  expect(document: TextDocument): void {
    if (!tabsOf(document).length) this.lent.add(document);
  }

  override dispose(): void {
    this.takeBack();
    super.dispose();
  }

  private takeBack(): void {
    const unseen = [...this.lent].flatMap(tabsOf).filter((tab) => !tab.isActive && !tab.isDirty);
    this.lent.clear();
    if (unseen.length) void window.tabGroups.close(unseen, true);
  }
}

export function tabsOf(document: TextDocument) {
  return tabsShowing((uri) => uri.toString() === document.uri.toString());
}

/** Whether a tab could help: some extension with code of its own starts for this language, or defines it. */
export function mayBeChecked({ languageId }: TextDocument): boolean {
  if (languageId === "plaintext") return false;
  return extensions.all.some(({ packageJSON }) => {
    const { main, activationEvents, contributes } = packageJSON as Manifest;
    const defines = contributes?.languages?.some(({ id }) => id === languageId);
    return Boolean(main) && (activationEvents?.includes(`onLanguage:${languageId}`) === true || defines);
  });
}

interface Manifest {
  main?: string;
  activationEvents?: string[];
  contributes?: { languages?: { id: string }[] };
}

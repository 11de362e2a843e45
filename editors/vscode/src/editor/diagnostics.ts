/** Serves `lspAgent/diagnostics`: what the other language servers say of a file's present text. */
import {
  commands,
  type Diagnostic,
  type Event,
  EventEmitter,
  languages,
  type TextDocument,
  Uri,
  window,
  workspace,
} from "vscode";
import { type LanguageClient, State } from "vscode-languageclient/node";
import { Owner, waitFor } from "../lifetime";
import { catchUp } from "./reload";
import { tabsShowing } from "./tabs";

/** Servers report in bursts: syntax first, types after. */
const SETTLE_MS = 400;
/** Long enough to span the check before an edit and the one after it. */
const BORROW_MS = 10_000;
const OWN_SOURCE = "lsp-agent";

interface Check {
  uri: string;
  timeoutMs: number;
  dependent?: boolean;
}

/** `onOwnReport` fires just before VS Code is given our own diagnostics for a file. */
export function serveDiagnostics(client: LanguageClient, onOwnReport: Event<Uri>): void {
  const checker = new Checker(onOwnReport);
  client.onDidChangeState(({ newState }) => {
    if (newState === State.Stopped) checker.dispose();
  });
  client.onRequest("lspAgent/diagnostics", async (params: Check) => {
    const uri = Uri.parse(params.uri);
    const checked = await checker.check(uri, Date.now() + params.timeoutMs, params.dependent);
    return { checked, diagnostics: await client.code2ProtocolConverter.asDiagnostics(othersOf(uri)) };
  });
}

/** VS Code does not say which text a report is about, so a report counts for the text at its arrival. */
class Checker extends Owner {
  private readonly judged = new WeakMap<TextDocument, number>();
  /** The version at which servers last lost sight of a buffer. They then clear its report, which is no verdict. */
  private readonly withdrawn = new WeakMap<TextDocument, number>();
  private readonly borrowed = new Map<TextDocument, NodeJS.Timeout>();
  private readonly reports = this.own(new EventEmitter<TextDocument>());
  /** What the others had said of a file when our own report came. That report is no verdict of theirs. */
  private readonly beforeOwn = new Map<string, Diagnostic[]>();

  constructor(onOwnReport: Event<Uri>) {
    super();
    this.own(
      onOwnReport((uri) => {
        if (!this.beforeOwn.has(uri.toString())) this.beforeOwn.set(uri.toString(), othersOf(uri));
      }),
    );
    for (const document of workspace.textDocuments) if (othersOf(document.uri).length) this.note(document);
    this.own(workspace.onDidCloseTextDocument((document) => this.withdraw(document)));
    this.own(
      languages.onDidChangeDiagnostics(({ uris }) => {
        const changed = new Set(uris.filter((uri) => !this.isOnlyOurs(uri)).map(String));
        for (const document of workspace.textDocuments)
          if (changed.has(document.uri.toString())) this.note(document);
      }),
    );
  }

  async check(uri: Uri, deadline: number, dependent = false): Promise<boolean> {
    const document = await workspace.openTextDocument(uri);
    if (!document.isDirty && !(await catchUp(document))) return false;
    await this.lendTab(document);
    const report = (withinMs: number) =>
      waitFor(this.reports.event, (one) => one === document, Math.min(withinMs, deadline - Date.now()));
    const current = () => this.judged.get(document) === document.version;
    // The present report may be from before the change to the file that this one uses.
    if (dependent) await report(Infinity);
    while (Date.now() < deadline && (await report(current() ? SETTLE_MS : Infinity)));
    return current();
  }

  private isOnlyOurs(uri: Uri): boolean {
    const before = this.beforeOwn.get(uri.toString());
    this.beforeOwn.delete(uri.toString());
    const now = othersOf(uri);
    return before?.length === now.length && now.every((each, index) => each === before[index]);
  }

  private note(document: TextDocument): void {
    const cleared = this.withdrawn.get(document) === document.version || !tabsOf(document).length;
    if (cleared && !othersOf(document.uri).length) this.judged.delete(document);
    else this.judged.set(document, document.version);
    this.reports.fire(document);
  }

  private withdraw(document: TextDocument): void {
    this.withdrawn.set(document, document.version);
    this.judged.delete(document);
  }

  /** Several servers, TypeScript's among them, check only files that have a tab. This one stays in the background. */
  private async lendTab(document: TextDocument): Promise<void> {
    this.borrowed.get(document)?.refresh();
    if (tabsOf(document).length) return;
    this.withdraw(document);
    const options = { background: true, preserveFocus: true, preview: false };
    await commands.executeCommand("vscode.open", document.uri, options);
    let adopted = false;
    const adoption = window.onDidChangeActiveTextEditor((editor) => {
      if (editor?.document === document) adopted = true;
    });
    const giveBack = () => {
      adoption.dispose();
      this.borrowed.delete(document);
      const unseen = tabsOf(document).filter((tab) => !tab.isActive && !tab.isDirty);
      if (!adopted) void window.tabGroups.close(unseen, true);
    };
    clearTimeout(this.borrowed.get(document));
    this.borrowed.set(document, setTimeout(giveBack, BORROW_MS));
  }
}

function tabsOf(document: TextDocument) {
  return tabsShowing((uri) => uri.toString() === document.uri.toString());
}

function othersOf(uri: Uri) {
  return languages.getDiagnostics(uri).filter(({ source }) => source !== OWN_SOURCE);
}

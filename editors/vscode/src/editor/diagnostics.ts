/** Serves `lspAgent/diagnostics`: what the other language servers say of a file's present text. */
import {
  type Diagnostic,
  type Event,
  EventEmitter,
  languages,
  type TextDocument,
  Uri,
  workspace,
} from "vscode";
import { type LanguageClient, State } from "vscode-languageclient/node";
import { Owner, waitFor, within } from "../lifetime";
import { LentTabs, mayBeChecked, tabsOf } from "./lentTabs";
import { catchUp } from "./reload";
import { TYPESCRIPT_SOURCE, typeScriptErrors } from "./typescript";

/** Servers report in bursts: syntax first, types after. */
const SETTLE_MS = 400;
const OWN_SOURCE = "lsp-agent";

interface Check {
  uri: string;
  timeoutMs: number;
  dependent?: boolean;
}

interface Verdict {
  checked: boolean;
  found: Diagnostic[];
}

/** `onOwnReport` fires just before VS Code is given our own diagnostics for a file. */
export function serveDiagnostics(client: LanguageClient, onOwnReport: Event<Uri>, onIdle: Event<void>): void {
  const checker = new Checker(onOwnReport, onIdle);
  client.onDidChangeState(({ newState }) => {
    if (newState === State.Stopped) checker.dispose();
  });
  client.onRequest("lspAgent/diagnostics", async (params: Check) => {
    const deadline = Date.now() + params.timeoutMs;
    const { checked, found } = await checker.check(Uri.parse(params.uri), deadline, params.dependent);
    return { checked, diagnostics: await client.code2ProtocolConverter.asDiagnostics(found) };
  });
}

/** VS Code does not say which text a report is about, so a report counts for the text at its arrival. */
class Checker extends Owner {
  private readonly judged = new WeakMap<TextDocument, number>();
  /** The version at which servers last lost sight of a buffer. They then clear its report, which is no verdict. */
  private readonly withdrawn = new WeakMap<TextDocument, number>();
  private readonly tabs: LentTabs;
  private readonly reports = this.own(new EventEmitter<TextDocument>());
  /** What the others had said of a file when our own report came. That report is no verdict of theirs. */
  private readonly beforeOwn = new Map<string, Diagnostic[]>();

  constructor(onOwnReport: Event<Uri>, onIdle: Event<void>) {
    super();
    this.tabs = this.own(new LentTabs(onIdle));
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

  async check(uri: Uri, deadline: number, dependent = false): Promise<Verdict> {
    const document = await workspace.openTextDocument(uri);
    this.tabs.expect(document);
    if (!document.isDirty && !(await catchUp(document))) return { checked: false, found: othersOf(uri) };
    const errors = await within(deadline - Date.now(), typeScriptErrors(document)).catch(
      () => "late" as const,
    );
    if (errors === "late") return { checked: false, found: othersOf(uri) };
    if (!errors)
      return { checked: await this.awaitReport(document, deadline, dependent), found: othersOf(uri) };
    // A linter may be at work on a file that has a tab.
    const isLinted = tabsOf(document).length > 0 && (await this.awaitReport(document, deadline, false));
    const linted = isLinted ? othersOf(uri).filter(({ source }) => source !== TYPESCRIPT_SOURCE) : [];
    return { checked: true, found: [...errors, ...linted] };
  }

  private async awaitReport(document: TextDocument, deadline: number, dependent: boolean): Promise<boolean> {
    if (!tabsOf(document).length && mayBeChecked(document)) {
      this.withdraw(document);
      await this.tabs.lend(document);
    }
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
}

function othersOf(uri: Uri) {
  return languages.getDiagnostics(uri).filter(({ source }) => source !== OWN_SOURCE);
}

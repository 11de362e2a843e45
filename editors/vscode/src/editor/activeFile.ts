/** The file that the user is working in. It stays so while they look at the chat, a diff or the context view. */
import path from "node:path";
import { EventEmitter, languages, type Range, type TextEditor, window } from "vscode";
import { Owner } from "../lifetime";
import type { Subject } from "../messages";
import type * as wire from "../protocol";
import { DOCUMENTS } from "../server/client";
import type { Server } from "../server/server";
import { tabsShowing } from "./tabs";

export class ActiveFile extends Owner {
  editor?: TextEditor;
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(private readonly server: Server) {
    super();
    this.follow(window.activeTextEditor);
    this.own(window.onDidChangeActiveTextEditor((editor) => this.follow(editor)));
    this.own(server.onDidStart(() => this.follow(this.editor)));
    this.own(
      window.onDidChangeTextEditorSelection(({ textEditor }) => {
        if (textEditor === this.editor) this.changes.fire();
      }),
    );
    this.own(window.tabGroups.onDidChangeTabs(({ closed }) => closed.length && this.forgetIfClosed()));
  }

  get subject(): Subject | undefined {
    if (!this.editor) return undefined;
    const { document, selection } = this.editor;
    const subject = { uri: document.uri.toString(), label: path.basename(document.fileName) };
    if (selection.isEmpty) return subject;
    return { uri: subject.uri, label: `${subject.label}:${linesOf(selection)}`, range: toWire(selection) };
  }

  get target(): wire.Target | undefined {
    const subject = this.subject;
    return subject && { uri: subject.uri, range: subject.range };
  }

  private follow(editor: TextEditor | undefined): void {
    if (!editor || !languages.match(DOCUMENTS, editor.document)) return;
    this.editor = editor;
    this.server.notify("lspAgent/didFocus", { textDocument: { uri: editor.document.uri.toString() } });
    this.changes.fire();
  }

  private forgetIfClosed(): void {
    const active = this.editor?.document.uri.toString();
    if (tabsShowing((uri) => uri.toString() === active).length) return;
    this.editor = undefined;
    this.changes.fire();
  }
}

export function toWire({ start, end }: Range): wire.Range {
  return {
    start: { line: start.line, character: start.character },
    end: { line: end.line, character: end.character },
  };
}

/** "4" or "4-9", counted from 1. */
export function linesOf({ start, end }: Range): string {
  const last = end.character === 0 && end.line > start.line ? end.line : end.line + 1;
  return last === start.line + 1 ? `${last}` : `${start.line + 1}-${last}`;
}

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
  /** What the user took off the prompt. It comes back with another file or a new selection. */
  private removed?: Subject;
  private readonly changes = this.own(new EventEmitter<void>());
  readonly onChange = this.changes.event;

  constructor(private readonly server: Server) {
    super();
    this.follow(window.activeTextEditor);
    this.own(window.onDidChangeActiveTextEditor((editor) => this.follow(editor)));
    this.own(server.onDidStart(() => this.refocus()));
    this.own(
      window.onDidChangeTextEditorSelection(({ textEditor }) => {
        if (textEditor !== this.editor) return;
        if (this.removed && this.subject) this.follow(textEditor);
        else this.changes.fire();
      }),
    );
    this.own(window.tabGroups.onDidChangeTabs(({ closed }) => closed.length && this.forgetIfClosed()));
  }

  /** What goes with the next prompt. */
  get subject(): Subject | undefined {
    const subject = this.editor && subjectOf(this.editor);
    const { removed } = this;
    if (!subject || subject.uri !== removed?.uri) return subject;
    return subject.range && subject.label !== removed.label ? subject : undefined;
  }

  get target(): wire.Target | undefined {
    const subject = this.subject;
    return subject && { uri: subject.uri, range: subject.range };
  }

  /** Leaves the file out of prompts: its text, its name and its folder's instructions. */
  leaveOut(): void {
    this.removed = this.editor && subjectOf(this.editor);
    this.announce(undefined);
  }

  /** Brings the file's project back to the front, after a switch to a conversation of another. */
  refocus(): void {
    this.follow(this.editor);
  }

  private follow(editor: TextEditor | undefined): void {
    if (!editor || !languages.match(DOCUMENTS, editor.document)) return;
    this.editor = editor;
    if (this.subject) this.removed = undefined;
    // Even a file that is left out chooses the project.
    this.announce(editor.document.uri.toString());
    if (this.removed) this.announce(undefined);
  }

  private announce(uri: string | undefined): void {
    this.server.notify("lspAgent/didFocus", { textDocument: uri ? { uri } : null });
    this.changes.fire();
  }

  private forgetIfClosed(): void {
    const active = this.editor?.document.uri.toString();
    if (tabsShowing((uri) => uri.toString() === active).length) return;
    this.editor = this.removed = undefined;
    this.announce(undefined);
  }
}

function subjectOf({ document, selection }: TextEditor): Subject {
  const subject = { uri: document.uri.toString(), label: path.basename(document.fileName) };
  if (selection.isEmpty) return subject;
  return { uri: subject.uri, label: `${subject.label}:${linesOf(selection)}`, range: toWire(selection) };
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

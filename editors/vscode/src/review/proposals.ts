/** Holds proposed files and plans in memory, so that an editor can show and amend them. Saving one accepts nothing. */
import {
  Disposable,
  EventEmitter,
  type FileChangeEvent,
  FileChangeType,
  type FileStat,
  FilePermission,
  FileSystemError,
  type FileSystemProvider,
  FileType,
  Uri,
  workspace,
} from "vscode";

export const PROPOSAL = "lsp-agent-proposal";

export class ProposalFiles implements FileSystemProvider {
  private readonly changes = new EventEmitter<FileChangeEvent[]>();
  readonly onDidChangeFile = this.changes.event;
  private readonly files = new Map<string, { bytes: Uint8Array; editable: boolean }>();

  /** The question's id travels in the query, so that a button on the editor knows what it answers. */
  add(question: string, path: string, side: "before" | "after", text: string, editable: boolean): Uri {
    const uri = Uri.file(path).with({ scheme: PROPOSAL, query: question, fragment: side });
    this.files.set(uri.toString(), { bytes: Buffer.from(text), editable });
    return uri;
  }

  /** With what is typed in its editor, saved or not. */
  textOf(uri: Uri): string {
    const document = workspace.textDocuments.find((each) => each.uri.toString() === uri.toString());
    return document?.getText() ?? Buffer.from(this.get(uri).bytes).toString();
  }

  /** Typing in an answered proposal would go nowhere. */
  freeze(question: string): void {
    for (const [key, file] of this.files) {
      const uri = Uri.parse(key);
      if (uri.query !== question || !file.editable) continue;
      file.editable = false;
      this.changes.fire([{ type: FileChangeType.Changed, uri }]);
    }
  }

  remove(question: string): void {
    for (const key of this.files.keys()) if (Uri.parse(key).query === question) this.files.delete(key);
  }

  stat(uri: Uri): FileStat {
    const { bytes, editable } = this.get(uri);
    const permissions = editable ? undefined : FilePermission.Readonly;
    return { type: FileType.File, ctime: 0, mtime: 0, size: bytes.length, permissions };
  }

  readFile(uri: Uri): Uint8Array {
    return this.get(uri).bytes;
  }

  writeFile(uri: Uri, bytes: Uint8Array): void {
    this.get(uri).bytes = bytes;
  }

  watch(): Disposable {
    return Disposable.from();
  }

  readDirectory(): [] {
    return [];
  }

  createDirectory = refuse;
  delete = refuse;
  rename = refuse;

  private get(uri: Uri) {
    const file = this.files.get(uri.toString());
    if (!file) throw FileSystemError.FileNotFound(uri);
    return file;
  }
}

function refuse(uri: Uri): never {
  throw FileSystemError.NoPermissions(uri);
}

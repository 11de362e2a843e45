/** Holds proposed files and plans in memory, so that an editor can show and amend them. Saving one accepts nothing. */
import {
  Disposable,
  EventEmitter,
  type FileChangeEvent,
  type FileStat,
  FilePermission,
  FileSystemError,
  type FileSystemProvider,
  FileType,
  Uri,
} from "vscode";

export const PROPOSAL = "lsp-agent-proposal";

export class ProposalFiles implements FileSystemProvider {
  readonly onDidChangeFile = new EventEmitter<FileChangeEvent[]>().event;
  private readonly files = new Map<string, { bytes: Uint8Array; editable: boolean }>();

  /** The question's id travels in the query, so that a button on the editor knows what it answers. */
  add(question: string, path: string, side: "before" | "after", text: string, editable: boolean): Uri {
    const uri = Uri.file(path).with({ scheme: PROPOSAL, query: question, fragment: side });
    this.files.set(uri.toString(), { bytes: Buffer.from(text), editable });
    return uri;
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

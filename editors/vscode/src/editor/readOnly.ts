/** Shows text that is no file, such as an item of the window, in a read-only editor. */
import { Uri, workspace } from "vscode";
import { Owner } from "../lifetime";

const SCHEME = "lsp-agent-text";

export class ReadOnlyTexts extends Owner {
  private readonly texts = new Map<string, string>();
  private count = 0;

  constructor() {
    super();
    const provideTextDocumentContent = (uri: Uri) => this.texts.get(uri.query) ?? "";
    this.own(workspace.registerTextDocumentContentProvider(SCHEME, { provideTextDocumentContent }));
    this.own(
      workspace.onDidCloseTextDocument(({ uri, isClosed }) => {
        if (uri.scheme === SCHEME && isClosed) this.texts.delete(uri.query);
      }),
    );
  }

  /** `name` is the tab's title, and its ending chooses the language. */
  add(name: string, text: string): Uri {
    const query = String(++this.count);
    this.texts.set(query, text);
    return Uri.from({ scheme: SCHEME, path: `/${name.replace(/[/\\\s]+/g, " ").slice(-80)}`, query });
  }
}

/** Serves `lspAgent/save`: saves a buffer as it is, with no formatter or fix-up. */
import { commands, languages, TabInputText, type TextDocument, Uri, window, workspace } from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

/** The manifest turns every action on save off for this language. */
const UNFORMATTED = "lsp-agent-saving";
const REWRITERS = [
  "editor.formatOnSave",
  "files.trimTrailingWhitespace",
  "files.insertFinalNewline",
  "files.trimFinalNewlines",
];

export function serveSave(client: LanguageClient): void {
  client.onRequest("lspAgent/save", async ({ uri }: { uri: string }) => {
    const document = openDocument(uri);
    if (!document || document.isUntitled) return { saved: false };
    return { saved: !document.isDirty || (await saveUnformatted(document)) };
  });
}

export function openDocument(uri: string): TextDocument | undefined {
  const wanted = Uri.parse(uri).toString();
  return workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}

async function saveUnformatted(document: TextDocument): Promise<boolean> {
  if (isActiveTab(document)) {
    await commands.executeCommand("workbench.action.files.saveWithoutFormatting");
    return !document.isDirty;
  }
  if (!rewritesOnSave(document)) return document.save();
  // That command saves only the active tab, and bringing this one forward would catch the user's typing.
  const language = document.languageId;
  await languages.setTextDocumentLanguage(document, UNFORMATTED);
  try {
    return await document.save();
  } finally {
    await languages.setTextDocumentLanguage(document, language);
  }
}

function isActiveTab(document: TextDocument): boolean {
  const input = window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof TabInputText && input.uri.toString() === document.uri.toString();
}

function rewritesOnSave(document: TextDocument): boolean {
  const settings = workspace.getConfiguration(undefined, document);
  const actions = settings.get<object | null>("editor.codeActionsOnSave");
  return REWRITERS.some((name) => settings.get(name)) || Object.keys(actions ?? {}).length > 0;
}

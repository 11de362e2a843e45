/** Serves `lspAgent/navigate` from VS Code's own language features. */
import * as vscode from "vscode";
import { LSPErrorCodes, type LanguageClient, ResponseError } from "vscode-languageclient/node";
import type * as wire from "../protocol";

/** The parameters of `lspAgent/navigate`. */
interface Navigation {
  operation: "definition" | "references" | "symbols" | "rename";
  uri?: string | null;
  position?: wire.Position | null;
  query?: string | null;
  newName?: string | null;
}

interface Found {
  uri: vscode.Uri;
  range: vscode.Range;
  name?: string;
  fullRange?: vscode.Range;
}

export function serveNavigation(client: LanguageClient): void {
  const wire = client.code2ProtocolConverter;
  client.onRequest("lspAgent/navigate", async (request: Navigation) => {
    // Opening the file activates the extension for its language.
    const uri = request.uri
      ? (await vscode.workspace.openTextDocument(vscode.Uri.parse(request.uri))).uri
      : undefined;
    const position = client.protocol2CodeConverter.asPosition(request.position);
    if (request.operation === "rename") {
      const edit = await provide<vscode.WorkspaceEdit>("DocumentRename", uri, position, request.newName);
      if (!edit?.size) throw unserved("rename this");
      const changes = edit
        .entries()
        .map(([file, edits]) => [wire.asUri(file), edits.map((one) => wire.asTextEdit(one))]);
      return { changes: Object.fromEntries(changes) as object };
    }
    const found = await locate(request, uri, position);
    // VS Code answers "nothing" and "no provider" alike. A file without symbols most likely has no server.
    if (!found.length && uri && !(await symbolsIn(uri)).length)
      throw unserved(`find ${request.operation} in this file`);
    return {
      locations: found.map(({ uri, range, name, fullRange }) => ({
        uri: wire.asUri(uri),
        range: wire.asRange(range),
        name,
        fullRange: fullRange && wire.asRange(fullRange),
      })),
    };
  });
}

async function locate(
  { operation, query }: Navigation,
  uri?: vscode.Uri,
  position?: vscode.Position,
): Promise<Found[]> {
  if (operation === "symbols") {
    if (uri) return symbolsIn(uri);
    const symbols = await provide<vscode.SymbolInformation[]>("WorkspaceSymbol", query ?? "");
    return (symbols ?? []).map(({ name, location }) => ({ uri: location.uri, range: location.range, name }));
  }
  const provider = operation === "definition" ? "Definition" : "Reference";
  const places = await provide<(vscode.Location | vscode.LocationLink)[]>(provider, uri, position);
  return (places ?? []).map((place) =>
    "targetUri" in place
      ? new vscode.Location(place.targetUri, place.targetSelectionRange ?? place.targetRange)
      : place,
  );
}

async function symbolsIn(uri: vscode.Uri): Promise<Found[]> {
  const flatten = (symbols: vscode.DocumentSymbol[], prefix: string): Found[] =>
    symbols.flatMap(({ name, range, selectionRange, children }) => [
      { uri, range: selectionRange, name: prefix + name, fullRange: range },
      ...flatten(children, `${prefix}${name}.`),
    ]);
  return flatten((await provide<vscode.DocumentSymbol[]>("DocumentSymbol", uri)) ?? [], "");
}

function provide<Result>(feature: string, ...args: unknown[]): Thenable<Result | undefined> {
  return vscode.commands.executeCommand(`vscode.execute${feature}Provider`, ...args);
}

function unserved(what: string): ResponseError {
  return new ResponseError(LSPErrorCodes.RequestFailed, `No language extension in VS Code can ${what}.`);
}

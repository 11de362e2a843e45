/** The list of changed files, below the chat. */
import path from "node:path";
import { type TreeDataProvider, TreeItem, type TreeView, Uri, window, workspace } from "vscode";
import type { ReviewFile } from "../protocol";
import type { Changes } from "./changes";

export function createChangesList(changes: Changes): TreeView<ReviewFile> {
  const treeDataProvider: TreeDataProvider<ReviewFile> = {
    onDidChangeTreeData: changes.onChange,
    getChildren: (parent) => (parent ? [] : changes.files),
    getTreeItem: itemFor,
  };
  return window.createTreeView("lspAgent.changesView", { treeDataProvider });
}

function itemFor(file: ReviewFile): TreeItem {
  const uri = Uri.parse(file.uri);
  const item = new TreeItem(uri);
  const lines = (side: "added" | "removed") => file.hunks.reduce((sum, hunk) => sum + hunk[side].length, 0);
  const folder = path.dirname(workspace.asRelativePath(uri));
  const what = file.status === "changed" ? `+${lines("added")} −${lines("removed")}` : file.status;
  item.id = file.uri;
  item.description = folder === "." ? what : `${folder} · ${what}`;
  item.command = { title: "Open", command: "lsp-agent.openChange", arguments: [file] };
  return item;
}

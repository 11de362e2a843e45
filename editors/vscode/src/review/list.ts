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
  const view = window.createTreeView("lspAgent.changesView", { treeDataProvider });
  // Beside Keep All and Revert All, so that they say how much they cover.
  changes.onChange(() => (view.description = extent(changes.files)));
  return view;
}

function extent(files: ReviewFile[]): string {
  const counted = (count: number, noun: string) => `${count} ${noun}${count === 1 ? "" : "s"}`;
  const hunks = files.reduce((sum, file) => sum + file.hunks.length, 0);
  return hunks ? `${counted(hunks, "change")} in ${counted(files.length, "file")}` : "";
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

/** The list of changed files, below the chat. With several conversations open, it groups them by conversation. */
import path from "node:path";
import {
  type TreeDataProvider,
  TreeItem,
  TreeItemCollapsibleState,
  type TreeView,
  Uri,
  window,
  workspace,
} from "vscode";
import { type ChangedFile, type Changes, type ChangeSet, extent } from "./changes";

type Row = ChangeSet | ChangedFile;

export function createChangesList(changes: Changes): TreeView<Row> {
  const topRows = () => (changes.sets.some((set) => changes.ownerOf(set)) ? changes.sets : changes.files);
  const treeDataProvider: TreeDataProvider<Row> = {
    onDidChangeTreeData: changes.onChange,
    getChildren: (parent) => (!parent ? topRows() : "files" in parent ? parent.files : []),
    getTreeItem: (row) => ("files" in row ? groupFor(row, changes.ownerOf(row) ?? "") : itemFor(row)),
  };
  const view = window.createTreeView("lspAgent.changesView", { treeDataProvider });
  // Beside Keep All and Revert All, so that they say how much they cover.
  changes.onChange(() => (view.description = extent(changes.files)));
  return view;
}

function groupFor({ conversation, files }: ChangeSet, name: string): TreeItem {
  const item = new TreeItem(name, TreeItemCollapsibleState.Expanded);
  item.id = conversation;
  item.contextValue = "conversation";
  item.description = extent(files);
  return item;
}

function itemFor(file: ChangedFile): TreeItem {
  const uri = Uri.parse(file.uri);
  const item = new TreeItem(uri);
  const lines = (side: "added" | "removed") => file.hunks.reduce((sum, hunk) => sum + hunk[side].length, 0);
  const folder = path.dirname(workspace.asRelativePath(uri));
  const what = file.status === "changed" ? `+${lines("added")} −${lines("removed")}` : file.status;
  item.id = `${file.conversation} ${file.uri}`;
  item.contextValue = "file";
  item.description = folder === "." ? what : `${folder} · ${what}`;
  item.command = { title: "Open", command: "lsp-agent.openChange", arguments: [file] };
  return item;
}

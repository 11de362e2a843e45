/** Finds editor tabs by the files that they show. */
import { type Tab, TabInputText, TabInputTextDiff, type Uri, window } from "vscode";

/** The file of a text tab, or the right side of a diff. */
export function fileOf({ input }: Tab): Uri | undefined {
  if (input instanceof TabInputText) return input.uri;
  return input instanceof TabInputTextDiff ? input.modified : undefined;
}

export function tabsShowing(test: (uri: Uri) => boolean): Tab[] {
  return window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter((tab) => {
      const uri = fileOf(tab);
      return uri !== undefined && test(uri);
    });
}

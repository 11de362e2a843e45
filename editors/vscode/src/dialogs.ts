// Input boxes and quick picks that stay open when they lose the focus. As the palette closes, a webview that had
// the focus takes it back a moment later, which would otherwise close the dialog that the command has just opened.

import { type InputBoxOptions, type QuickPickItem, type QuickPickOptions, window } from "vscode";

export function askText(options: InputBoxOptions): Thenable<string | undefined> {
  return window.showInputBox({ ...options, ignoreFocusOut: true });
}

export function askChoice<T extends QuickPickItem>(
  items: readonly T[],
  options: QuickPickOptions,
): Thenable<T | undefined> {
  return window.showQuickPick(items, { ...options, ignoreFocusOut: true });
}

export function askChoices<T extends QuickPickItem>(
  items: readonly T[],
  options: QuickPickOptions,
): Thenable<T[] | undefined> {
  return window.showQuickPick(items, { ...options, canPickMany: true, ignoreFocusOut: true });
}

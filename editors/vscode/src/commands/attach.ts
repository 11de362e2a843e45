/** Commands that attach something to the next prompt. */
import { window } from "vscode";
import { problemsAttachment, selectionAttachment, terminalAttachment } from "../chat/attachments";
import type { ChatView } from "../chat/view";
import type { Commands } from "./table";
import { askChoice } from "../dialogs";

export function attachCommands(chat: ChatView): Commands {
  const attachSelection = () => chat.attach(selectionAttachment(window.activeTextEditor));
  const attachTerminal = async () => chat.attach(await terminalAttachment());
  const attachProblems = () => chat.attach(problemsAttachment());
  const attach = async () => {
    const sources = [
      { label: "$(selection) Editor selection", attach: attachSelection },
      { label: "$(terminal) Terminal selection", attach: attachTerminal },
      { label: "$(warning) Problems", attach: attachProblems },
    ];
    const placeHolder = "For a file, type @ in the prompt. For an image, paste it there.";
    await (await askChoice(sources, { title: "Attach to the prompt", placeHolder }))?.attach();
  };
  return { attach, attachSelection, attachTerminal, attachProblems };
}

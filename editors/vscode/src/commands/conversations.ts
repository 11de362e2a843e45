/** Commands that open a conversation, go to one, or stop one. */
import { QuickPickItemKind, window } from "vscode";
import type { ChatView } from "../chat/view";
import { rowFor, whose } from "../conversations/pick";
import { askChoice } from "../dialogs";
import type { Questions } from "../review/questions";
import type { Server } from "../server/server";
import type { Commands } from "./table";

export function conversationCommands(server: Server, questions: Questions, chat: ChatView): Commands {
  const go = async (command: string, argument: object) => {
    if (await server.run(command, argument)) await chat.focus();
  };
  const open = () => go("new", { conversation: server.front });
  const openInWorktree = () => go("new", { conversation: server.front, text: "worktree" });

  const pick = async () => {
    if (!(await server.ready())) return;
    const title = (await server.request("commands", {}))?.find(({ name }) => name === "switch")?.picker;
    const { conversations, front } = server;
    const rank = ({ id, state }: (typeof conversations)[number]) =>
      id === front ? 2 : Number(state !== "waiting");
    const rows = conversations
      .toSorted((a, b) => rank(a) - rank(b))
      .map((each) => ({ ...rowFor(each, server), run: () => go("switch", { conversation: each.id }) }));
    const picked = await askChoice(
      [
        ...rows,
        { label: "", kind: QuickPickItemKind.Separator, run: undefined },
        { label: "$(add) New conversation", run: open },
        { label: "$(git-branch) New conversation in a worktree", run: openInWorktree },
      ],
      { title: title ?? undefined, matchOnDescription: true },
    );
    await picked?.run?.();
  };

  /** Goes round those that wait. It starts with the one given, or with the one in front if the chat is hidden. */
  const goToWaiting = async (first?: string) => {
    const { conversations, front } = server;
    const start =
      conversations.findIndex(({ id }) => id === (first ?? front)) + Number(chat.visible && !first);
    const next = [...conversations.slice(start), ...conversations].find(({ state }) => state === "waiting");
    if (!next) return window.showInformationMessage("No conversation is waiting for you.");
    if (await server.run("switch", { conversation: next.id })) await chat.focus("question");
    const [question] = questions.of(next.id);
    return question?.files.length && questions.show(question.id, true);
  };

  const cancel = async () => {
    const busy = server.busy.map(({ id }) => ({ conversation: id }));
    const target =
      busy.length && server.status?.state === "idle"
        ? await whose(server, "Cancel which conversation's turn?", busy)
        : { conversation: server.front };
    if (target) await server.run("cancel", target);
  };

  return { new: open, newInWorktree: openInWorktree, switch: pick, showQuestion: goToWaiting, cancel };
}

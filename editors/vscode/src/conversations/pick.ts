/** The open conversations as rows of a quick pick. */
import path from "node:path";
import type { QuickPickItem } from "vscode";
import { askChoice } from "../dialogs";
import type { OpenConversation } from "../generated";
import { withoutIcons } from "../inert";
import { nameOf, STATE_ICONS } from "../labels";
import type { Server } from "../server/server";

export function rowFor(conversation: OpenConversation, server: Server): QuickPickItem & { id: string } {
  const { id, state, root, worktree, percent } = conversation;
  const parts = [state, path.basename(root), worktree && `worktree ${worktree}`, `${percent}%`];
  if (id === server.front) parts.push("in the chat");
  return {
    id,
    label: `$(${STATE_ICONS[state]}) ${withoutIcons(nameOf(conversation))}`,
    description: withoutIcons(parts.filter(Boolean).join(" · ")),
  };
}

/** Asks which conversation's item is meant, unless the only item is that of the conversation in front. */
export async function whose<Item extends { conversation: string }>(
  server: Server,
  title: string,
  items: Item[],
  describe?: (item: Item) => string,
): Promise<Item | undefined> {
  if (items.length === 1 && items[0]?.conversation === server.front) return items[0];
  const rows = items.flatMap((item) => {
    const open = server.conversation(item.conversation);
    return open ? [{ ...rowFor(open, server), detail: describe && withoutIcons(describe(item)), item }] : [];
  });
  rows.sort((a, b) => Number(b.id === server.front) - Number(a.id === server.front));
  return (await askChoice(rows, { title }))?.item;
}

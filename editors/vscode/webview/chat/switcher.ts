/** The row above the chat: which conversation this is, its folder, how many are open, and how many wait for the user. */
import type { Status } from "../../src/generated";
import { nameOf } from "../../src/labels";
import { h, icon } from "../dom";
import { post } from "./host";

export class Switcher {
  private readonly name = h("span.name");
  private readonly count = h("span.count.muted");
  private readonly folder = h("span.name");
  private readonly place = h("span.folder.muted", {}, icon("folder"), this.folder);
  private readonly worktree = icon("git-branch");
  private readonly current = h(
    "button.quiet.current",
    { onclick: () => post({ type: "pickConversation" }) },
    this.worktree,
    this.name,
    icon("chevron-down"),
  );
  private readonly waiting = h("button.primary.waiting", {
    title: "Go to a conversation that waits for you",
    onclick: () => post({ type: "goToWaiting" }),
  });
  readonly element = h(
    "nav.switcher",
    { ariaLabel: "Conversations", hidden: true },
    this.current,
    this.place,
    this.count,
    this.waiting,
  );

  show(status: Status | undefined): void {
    const all = status?.conversations ?? [];
    const own = all.find(({ id }) => id === status?.conversation.id);
    this.element.hidden = !own;
    if (!status || !own) return;
    const waiting = all.filter(({ state }) => state === "waiting").length;
    this.name.textContent = nameOf(own);
    this.worktree.hidden = !own.worktree;
    this.current.title = `${nameOf(own)}: switch conversation`;
    this.folder.textContent = status.folder;
    this.place.title = `This conversation works in ${status.cwd}`;
    this.count.textContent = `${all.length} open`;
    this.count.hidden = all.length < 2;
    this.waiting.textContent = `${waiting} waiting`;
    this.waiting.hidden = !waiting || all.length < 2;
  }
}

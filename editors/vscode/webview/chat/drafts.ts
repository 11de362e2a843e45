/** Keeps what is typed and attached for each conversation. The prompt box holds that of the one shown. */
import type { Status } from "../../src/generated";
import type { Draft } from "../../src/messages";
import type { Attachment } from "../../src/protocol";
import { keep, kept } from "./host";
import type { PromptBox } from "./promptBox";

export class Drafts {
  /** In memory only: images are too large for the state that is kept through a reload. */
  private readonly attachments = new Map<string, Attachment[]>();
  private starting = true;

  constructor(private readonly box: PromptBox) {}

  follow(status: Status | undefined): void {
    if (!status) {
      this.starting = true;
      return;
    }
    const open = new Set(status.conversations.map(({ id }) => id));
    const [from, to] = [kept().conversation, status.conversation.id];
    if (from !== to) {
      // An empty conversation does not outlive a restart. What was typed for it stays in the box.
      const orphan = this.starting && !open.has(from ?? "");
      if (from && !orphan) this.park(from, this.box.take());
      keep({ conversation: to });
      this.box.restore(this.unpark(to));
    }
    this.starting = false;
    for (const id of Object.keys(kept().parked))
      if (!open.has(id)) this.box.history.add(this.unpark(id).text);
  }

  /** `/clear` or `/resume` has put one conversation in another's place. */
  handOver(from: string, to: string): void {
    if (from === kept().conversation) keep({ conversation: to });
    // The status may have shown the new one first.
    else if (to === kept().conversation) this.box.restore(this.unpark(from));
    else this.park(to, this.unpark(from));
  }

  /** Puts back a prompt that no server took, or that a rewind took back. */
  restore(conversation: string | undefined, draft: Draft): void {
    if (conversation && conversation in kept().parked) this.park(conversation, draft);
    else this.box.restore(draft);
  }

  private park(id: string, draft: Draft): void {
    const earlier = this.unpark(id);
    keep({ parked: { ...kept().parked, [id]: [draft.text, earlier.text].filter(Boolean).join("\n") } });
    this.attachments.set(id, [...draft.attachments, ...earlier.attachments]);
  }

  private unpark(id: string): Draft {
    const { [id]: text = "", ...parked } = kept().parked;
    const attachments = this.attachments.get(id) ?? [];
    keep({ parked });
    this.attachments.delete(id);
    return { text, attachments };
  }
}

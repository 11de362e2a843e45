/** The chat's simple entries: the user's prompts, notices, and offers. */
import type { NoticeEvent, Offer, PromptEvent } from "../../src/generated";
import { button, h, icon, withCode } from "../dom";
import { post } from "./host";

const TOPIC_ICONS: Record<string, string> = {
  compaction: "fold",
  memory: "bookmark",
  instructions: "book",
  resume: "history",
  retry: "sync",
  credentials: "key",
  check: "shield",
};

export function promptEntry({ text, attachments, aside }: PromptEvent): HTMLElement {
  return h(
    "article.prompt",
    { ariaLabel: "You" },
    aside && h("div.muted.small", {}, "Side question"),
    h("div.plain", {}, text),
    attachments.length > 0 &&
      h(
        "div.chips",
        {},
        ...attachments.map((label) => h("span.chip", {}, icon("attach"), h("span.label", {}, label))),
      ),
  );
}

export function noticeEntry(
  text: string,
  level: NoticeEvent["level"],
  topic = "",
  offers: Offer[] = [],
): HTMLElement {
  const body = h("div", {}, h("div.plain", {}, ...withCode(text)), offerButtons(offers));
  if (topic === "credentials")
    body.append(
      h(
        "div.buttons",
        {},
        button("Set API key", () => post({ type: "setApiKey" }), "primary"),
      ),
    );
  return h(`div.notice.${level}`, { role: "note" }, icon(TOPIC_ICONS[topic] ?? level), body);
}

export function offerButtons(offers: Offer[]): HTMLElement | undefined {
  const buttons = offers.map(({ title, text, detail }) =>
    Object.assign(
      button(title, () => post({ type: "send", draft: { text, attachments: [] } })),
      { title: detail || text },
    ),
  );
  return buttons.length ? h("div.buttons", {}, ...buttons) : undefined;
}

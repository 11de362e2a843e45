/** The chat's simple entries: the user's prompts, notices, offers and the ends of turns. */
import type { NoticeEvent, Offer, PastTurnEvent, PromptEvent, TurnEndEvent } from "../../src/generated";
import { button, h, icon, iconButton, withCode } from "../dom";
import { withCounts } from "./diff";
import { post } from "./host";
import { thumbnailsOf } from "./thumbnails";

const TOPIC_ICONS: Record<string, string> = {
  compaction: "fold",
  memory: "bookmark",
  instructions: "book",
  resume: "history",
  retry: "sync",
  credentials: "key",
  check: "shield",
};

export function promptEntry({ id, text, attachments, aside }: PromptEvent): HTMLElement {
  const thumbnails = thumbnailsOf(id, attachments);
  const chips = attachments.map((label, index) =>
    h("span.chip", {}, thumbnails[index] ?? icon("attach"), h("span.label", { title: label }, label)),
  );
  const rewind = iconButton("discard", "Rewind to before this prompt", () => post({ type: "rewindTo", id }));
  rewind.classList.add("rewind");
  return h(
    "article.prompt",
    { ariaLabel: "You" },
    aside && h("div.muted.small", {}, "Side question"),
    h("div.plain", {}, text),
    chips.length > 0 && h("div.chips", {}, ...chips),
    !aside && rewind,
  );
}

/** What a turn changed, and the state of the checks. */
export function turnEntry({ changes, checks, broken }: PastTurnEvent | TurnEndEvent): HTMLElement {
  const review = button("Review", () => post({ type: "review" }));
  review.classList.add("review");
  review.title = "Open the diff of the changes under review";
  return h(
    "div.turn",
    { role: "note" },
    h(
      "div.facts",
      {},
      changes && h("span", {}, icon("diff-multiple"), h("span", {}, ...withCounts(changes))),
      checks &&
        h(
          `span.${broken.length ? "broken" : "muted"}`,
          {},
          icon(broken.length ? "warning" : "shield"),
          h("span", {}, checks),
        ),
    ),
    changes && review,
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
  const entry = h(`div.notice.${level}`, { role: "note" }, icon(TOPIC_ICONS[topic] ?? level), body);
  entry.dataset.topic = topic;
  return entry;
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

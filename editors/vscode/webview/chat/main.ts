/** The chat webview: lays out its parts, and hands each the extension's messages. */
import type { Status } from "../../src/generated";
import { nameOf } from "../../src/labels";
import { type Problem, REMEDY_TITLES, type ToChat } from "../../src/messages";
import { button, h, icon, ignoreSecondClicks, present } from "../dom";
import { Drafts } from "./drafts";
import { post } from "./host";
import { PromptBox } from "./promptBox";
import { Questions } from "./questions";
import { Queue } from "./queue";
import { Scroller } from "./scroller";
import { Switcher } from "./switcher";
import { Transcript } from "./transcript";

const FIRST_ANSWER = ".question :is(.option input, button.option, .primary)";
const HINTS = [
  ["@", "names a file"],
  ["/", "lists commands and skills"],
  ["Shift+Tab", "changes the mode"],
  ["Esc Esc", "rewinds"],
];

const announcer = h("div.screen-reader-only", { ariaLive: "polite" });
const box = new PromptBox(() => scroller.toEnd());
const rescue = (text: string) => box.restore({ text, attachments: [] });
const queue = new Queue(rescue);
const questions = new Questions(box.answering, rescue);
const transcript = new Transcript(announce, queue, questions);
const switcher = new Switcher();
const activity = h("div.activity");
const welcome = h(
  "div.welcome",
  {},
  h("h2", {}, "What shall we work on?"),
  h("dl", {}, ...HINTS.flatMap(([key, use]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, use)])),
);
const page = h("div.page", {}, transcript.element, welcome, activity, queue.element);
const scroller = new Scroller(page, () => box.input.focus());
const drafts = new Drafts(box);
let shown: Status | undefined;

function announce(text: string): void {
  if (text) announcer.replaceChildren(h("p", {}, text));
}

function showStatus(status: Status | undefined, problem: Problem | undefined): void {
  if (status && shown) {
    if (status.conversation.id !== shown.conversation.id) {
      // First, so that an unfinished edit goes into the draft of its own conversation.
      queue.clear();
      questions.clear();
      scroller.toEnd();
      announce(`Conversation: ${nameOf(status.conversation)}`);
    } else if (status.mode !== shown.mode) announce(`Mode: ${status.modeLabel}`);
  }
  if (!status || status.state !== shown?.state)
    activity.replaceChildren(...present([activityFor(status, problem)]));
  shown = status;
  document.body.dataset.state = status?.state;
  document.body.classList.toggle("unreviewed", Boolean(status?.unreviewed));
  if (status) transcript.links.cwd = status.cwd;
  drafts.follow(status);
  switcher.show(status);
  box.showStatus(status);
}

function activityFor(status: Status | undefined, problem: Problem | undefined): HTMLElement | undefined {
  if (problem) {
    const buttons = problem.remedies.map((remedy, index) =>
      button(REMEDY_TITLES[remedy], () => post({ type: "remedy", remedy }), index ? "secondary" : "primary"),
    );
    return h(
      "section.problem",
      { role: "alert" },
      h("div", {}, problem.text),
      h("div.buttons", {}, ...buttons),
    );
  }
  if (status && status.state !== "working") return undefined;
  return h("div.notice", {}, icon("loading~spin"), status ? "Working…" : "Starting the server…");
}

function receive(message: ToChat): void {
  switch (message.type) {
    case "events": {
      const focused = document.activeElement;
      transcript.apply(message.events, message.replay);
      // The button that answered a question is gone with it.
      if (focused && !focused.isConnected && document.hasFocus()) box.input.focus();
      break;
    }
    case "status":
      showStatus(message.status, message.problem);
      break;
    case "subject":
      box.chips.setSubject(message.subject);
      break;
    case "attach":
      box.chips.attach(message.attachment);
      break;
    case "completion":
      box.completions.show(message.text, message.completion);
      break;
    case "linkable":
      transcript.links.confirm(message.paths);
      break;
    case "unsent":
      drafts.restore(message.conversation, message.draft);
      break;
    case "replaced":
      drafts.handOver(message.from, message.to);
      break;
    case "focus": {
      const answer = message.on && page.querySelector<HTMLElement>(FIRST_ANSWER);
      // By now the user may have moved on, and taking the focus would close their menu or catch their typing.
      if (document.hasFocus()) takeFocus(answer);
      else window.addEventListener("focus", () => takeFocus(answer), { once: true });
      break;
    }
  }
}

/** `answer` is of the question that the user asked to see. A later question never gets the focus in its place. */
function takeFocus(answer: HTMLElement | null | undefined): void {
  answer?.closest(".question")?.scrollIntoView({ block: "nearest" });
  (answer?.isConnected ? answer : box.input).focus();
}

/** Shift+Tab is taken in the prompt box, so Ctrl+Up leads back from it, and Ctrl+Down to it. */
function moveFocus(event: KeyboardEvent): void {
  if (!(event.ctrlKey || event.metaKey) || (event.key !== "ArrowUp" && event.key !== "ArrowDown")) return;
  const log = transcript.element;
  const above =
    page.querySelector<HTMLElement>(`${FIRST_ANSWER}, .queued .edit`) ??
    (log.lastElementChild as HTMLElement | null);
  if (above && above.tabIndex < 0) above.tabIndex = -1;
  (event.key === "ArrowUp" ? above : box.input)?.focus();
  event.preventDefault();
  event.stopPropagation();
}

/** Words typed on a button go to the prompt box. Otherwise their first space would press the button. */
function catchTyping({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent): void {
  const isText = key === "Dead" || key === "Process" || (/^\S$/u.test(key) && !metaKey && ctrlKey === altKey);
  if (isText && !(target as Element).matches("textarea, input:not([type=checkbox])")) box.input.focus();
}

document.body.append(switcher.element, scroller.element, box.element, announcer);
document.body.addEventListener("keydown", moveFocus);
document.body.addEventListener("keydown", catchTyping);
document.body.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.isComposing) box.escape(event.timeStamp);
});
ignoreSecondClicks();
window.addEventListener("message", ({ data }: MessageEvent<ToChat>) => receive(data));
post({ type: "ready" });

/** Draws the conversation from its events. */
import type {
  AgentEvent,
  PastTurnEvent,
  PromptEvent,
  QuestionEvent,
  TextEvent,
  ThinkingEvent,
  ToolCallEvent,
  TurnEndEvent,
} from "../../src/generated";
import { h, icon } from "../dom";
import { FileLinks } from "./fileLinks";
import { Markdown } from "./markdown";
import { noticeEntry, offerButtons, promptEntry, turnEntry } from "./notes";
import type { Questions } from "./questions";
import type { Queue } from "./queue";
import { isRead, Reads } from "./reads";
import { ToolCall } from "./toolCall";

const NEAR_ENTRIES = 30;
const REST_FACTOR = 4;
const LONGEST_REST_MS = 1000;
const ENDINGS = {
  cancelled: "Stopped.",
  error: "The turn failed.",
  max_turns: "Stopped at the step limit.",
  max_budget: "Stopped at the spending cap.",
};

/** A reply or a thought that is still arriving. */
interface Stream {
  type: "text" | "thinking";
  element: HTMLElement;
  markdown: Markdown;
}

export class Transcript {
  // Not a live region: a screen reader would read each streamed piece. `announce` gets whole replies.
  readonly element: HTMLElement = h("div.log", {
    role: "log",
    ariaLive: "off",
    ariaLabel: "Conversation",
    tabIndex: -1,
  });
  readonly links = new FileLinks();
  private readonly streams = new Map<HTMLElement, Stream>();
  private readonly stale = new Set<Markdown>();
  private readonly calls = new Map<string, ToolCall>();
  /** The latest run of reads in the chat, and in each subagent's steps. */
  private readonly reads = new Map<HTMLElement, Reads>();
  private readonly asides = new Map<string, HTMLElement>();
  /** What a stream with no text is doing. The next event takes its place. */
  private progress: HTMLElement | undefined;
  /** Only the latest turn that changed files keeps its Review button. */
  private review: Element | null = null;
  private lastNotice = "";
  private resting = false;

  constructor(
    private readonly announce: (text: string) => void,
    private readonly queue: Queue,
    private readonly questions: Questions,
  ) {}

  apply(events: AgentEvent[], replay: boolean): void {
    if (replay) this.clear();
    for (const event of events) this.draw(event);
    if (replay || !this.resting) this.drawStale();
    if (!replay)
      this.announce(
        events
          .flatMap((event) => spoken(event) ?? [])
          .slice(-3)
          .join("\n"),
      );
  }

  /** Rests for a multiple of the time it took, so that a very long reply cannot make typing lag. */
  private drawStale(): void {
    this.resting = this.stale.size > 0;
    if (!this.resting) return;
    const start = performance.now();
    for (const markdown of this.stale) markdown.draw();
    this.stale.clear();
    this.element.getBoundingClientRect();
    setTimeout(() => this.drawStale(), Math.min(REST_FACTOR * (performance.now() - start), LONGEST_REST_MS));
  }

  private clear(): void {
    this.element.classList.remove("begun");
    this.element.replaceChildren();
    this.queue.clear();
    for (const kept of [
      this.streams,
      this.stale,
      this.calls,
      this.reads,
      this.questions,
      this.asides,
      this.links,
    ])
      kept.clear();
  }

  private draw(event: AgentEvent): void {
    this.progress?.remove();
    switch (event.type) {
      case "reset":
        this.clear();
        break;
      case "prompt":
        if (event.queued) this.queue.show(event);
        else this.drawPrompt(event);
        break;
      case "withdrawn":
        this.queue.remove(event.id);
        break;
      case "text":
      case "thinking":
        this.drawSpeech(event);
        break;
      case "toolCall":
        this.drawCall(event);
        break;
      case "toolOutput":
        this.calls.get(event.id)?.append(event.text);
        break;
      case "toolResult":
        take(this.calls, event.id)?.finish(event);
        break;
      case "question":
        this.drawQuestion(event);
        break;
      case "answered":
        this.questions.close(event);
        break;
      case "notice":
        if (event.topic === "progress") {
          this.progress = noticeEntry(event.text, event.level, event.topic, []);
          this.element.append(this.progress);
          break;
        }
        // What was streamed before a retry is void.
        if (event.topic === "retry") this.streams.get(this.element)?.element.remove();
        this.lastNotice = event.text;
        this.add(noticeEntry(event.text, event.level, event.topic, event.offers));
        break;
      case "output": {
        if (event.transient) break;
        const markdown = new Markdown(this.links);
        markdown.text = event.text;
        this.add(
          h(
            "article.output",
            { ariaLabel: `Answer to /${event.command}` },
            h("div.muted.small", {}, `/${event.command}`),
            markdown.draw().element,
            offerButtons(event.offers),
          ),
        );
        break;
      }
      case "turnEnd":
        this.drawEnd(event, event.text, event.aside ? take(this.asides, event.prompts[0] ?? "") : undefined);
        break;
      case "pastTurn":
        this.drawEnd(event, "");
        break;
    }
  }

  private drawPrompt(event: PromptEvent): void {
    const entry = promptEntry(event);
    this.queue.remove(event.id);
    this.lastNotice = "";
    if (event.aside) {
      const aside = h("div.aside", {}, entry);
      this.asides.set(event.id, aside);
      this.element.append(aside);
      this.element.classList.add("begun");
    } else {
      this.add(entry);
    }
  }

  private drawCall(event: ToolCallEvent): void {
    const call = new ToolCall(event, this.links);
    const parent = this.calls.get(event.parent ?? "");
    const place = parent?.steps ?? this.element;
    parent?.progress(event.title);
    this.calls.set(event.id, call);
    if (isRead(call) && this.reads.get(place)?.join(call)) {
      this.streams.delete(place);
      return;
    }
    this.add(call.element, place);
    if (isRead(call)) this.reads.set(place, new Reads(call));
  }

  private drawQuestion(event: QuestionEvent): void {
    const call = this.calls.get(event.call ?? "");
    const card = this.questions.ask(event, call, this.links);
    // A row that is folded away, or has others after it, would keep the question out of sight.
    if (call?.element === this.element.lastElementChild) call.element.append(card);
    else this.add(card);
  }

  private drawSpeech({ type, text, parent, aside }: TextEvent | ThinkingEvent): void {
    const place = this.asides.get(aside ?? "") ?? this.calls.get(parent ?? "")?.steps ?? this.element;
    let stream = this.streams.get(place);
    if (stream?.type !== type) {
      const markdown = new Markdown(this.links);
      const element =
        type === "text" ? h("article.reply", { ariaLabel: "Agent" }, markdown.element) : thought(markdown);
      this.add(element, place);
      this.streams.set(place, (stream = { type, element, markdown }));
    }
    stream.markdown.text += text;
    this.stale.add(stream.markdown);
  }

  private drawEnd(event: TurnEndEvent | PastTurnEvent, text: string, place?: HTMLElement): void {
    const { outcome, changes, checks } = event;
    if (outcome !== "done") {
      const said = outcome === "cancelled" || !text ? ENDINGS[outcome] : text;
      if (said !== this.lastNotice)
        this.add(noticeEntry(said, outcome === "cancelled" ? "info" : "error"), place);
    }
    if (!changes && !checks) return;
    const entry = turnEntry(event);
    this.add(entry, place);
    if (!changes) return;
    this.review?.remove();
    this.review = entry.querySelector(".review");
  }

  private add(entry: HTMLElement, place = this.element): void {
    this.streams.delete(place);
    place.append(entry);
    const log = this.element;
    log.children[log.childElementCount - NEAR_ENTRIES]?.classList.add("far");
    if (!entry.matches(".notice")) log.classList.add("begun");
  }
}

function thought(markdown: Markdown): HTMLElement {
  const summary = h("summary", {}, icon("lightbulb"), h("span.words", {}, "Thinking"), icon("chevron-right"));
  return h("details.fold.thinking", {}, summary, markdown.element);
}

function spoken(event: AgentEvent): string | undefined {
  if (event.type === "question") return `The agent asks: ${event.title}`;
  if (event.type === "notice" && event.topic === "progress" && event.level === "info") return undefined;
  if (event.type === "turnEnd") {
    const said = event.outcome === "cancelled" ? ENDINGS.cancelled : event.text;
    return [said, event.changes, event.checks].filter(Boolean).join("\n");
  }
  return event.type === "notice" ? event.text : undefined;
}

function take<Value>(map: Map<string, Value>, key: string): Value | undefined {
  const value = map.get(key);
  map.delete(key);
  return value;
}

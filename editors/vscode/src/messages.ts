/** What the extension and its webviews say to each other. */
import type { AgentEvent, Breakdown, Completion, Status } from "./generated";
import type { Answer, Attachment, Target } from "./protocol";

export type Remedy = "install" | "restart" | "log" | "settings" | "openFolder";

export const REMEDY_TITLES: Record<Remedy, string> = {
  install: "Install",
  restart: "Restart",
  log: "Show Log",
  settings: "Open Settings",
  openFolder: "Open Folder",
};

/** Why the agent cannot work, and what the user can do about it. */
export interface Problem {
  text: string;
  remedies: Remedy[];
}

/** The active file, with its selection if it has one. */
export interface Subject extends Target {
  label: string;
}

export interface Draft {
  text: string;
  target?: Target;
  attachments: Attachment[];
  /** Comes back in the prompt's event. */
  id?: string;
  /** The question that the text answers. */
  answers?: string;
}

export type ToChat =
  | { type: "events"; events: AgentEvent[]; replay: boolean }
  | { type: "status"; status?: Status; problem?: Problem }
  | { type: "subject"; subject?: Subject }
  | { type: "attach"; attachment: Attachment }
  | { type: "completion"; text: string; completion: Completion }
  | { type: "linkable"; paths: string[] }
  | { type: "unsent"; conversation?: string; draft: Draft }
  | { type: "replaced"; from: string; to: string }
  | { type: "focus"; on?: "question" };

/** Each message names the conversation that the user was looking at. */
export type FromChat = ChatAction & { conversation?: string };

export type ChatAction =
  | {
      type:
        | "ready"
        | "cancel"
        | "removeSubject"
        | "cycleMode"
        | "rewind"
        | "review"
        | "sendQueued"
        | "pickConversation"
        | "goToWaiting"
        | "pickModel"
        | "pickAttachment"
        | "showContext"
        | "setApiKey";
    }
  | { type: "send"; draft: Draft }
  | { type: "answer"; answer: Answer }
  | { type: "showProposal" | "withdraw" | "rewindTo"; id: string }
  | { type: "editQueued" | "feedback"; id: string; text: string }
  | { type: "complete"; text: string }
  | { type: "findLinkable"; paths: string[] }
  | { type: "openFile"; reference: string }
  | { type: "copy" | "warn"; text: string }
  | { type: "remedy"; remedy: Remedy };

export type ToContext =
  { type: "window"; breakdown: Breakdown; root: string } | { type: "answer"; text: string };

export type FromContext =
  | { type: "ready" }
  | { type: "openItem"; id: number }
  | { type: "openFile"; path: string }
  | { type: "send"; text: string };

/** The slash commands in the palette. Each gathers its argument, and sends what the user could have typed. */
import { window } from "vscode";
import type { ChatView } from "../chat/view";
import type { ActiveFile } from "../editor/activeFile";
import type { Server } from "../server/server";
import type { Commands } from "./table";
import { askChoice, askText } from "../dialogs";

const PLAIN = "help instructions summary undo clear export init audit permissions trust mcp jobs retry".split(
  " ",
);
/** What to ask for, by command. An empty answer sends the command alone. */
const WITH_TEXT = {
  btw: "A side question. Neither it nor its answer enters the window.",
  compact: "What the summary should focus on (optional)",
  delete: "The id or name of the conversation to delete for good",
  drop: "The id of the item to take out of the window",
  handoff: "The file for the notes (optional)",
  pin: "What to keep through every compaction, or nothing to list the pins",
  plan: "The task to plan (optional)",
  promote: "The number or text of the pin to move into CLAUDE.md",
  rename: "The conversation's new name",
  show: "The id of the item to show",
  statusline: "What the status line should show",
  unpin: "The number or text of the pin to remove, or all",
};
/** The title of the picker, and what to say when it would be empty. */
const PICKED = {
  resume: ["Resume a conversation", "This project has no earlier conversation."],
  rewind: ["Rewind to before a prompt", "There is no prompt to go back to."],
  memory: ["Instructions and memory", "There is no instruction or memory file."],
  model: ["Choose a model", "The server offers no model."],
  mode: ["Choose a mode", "The server offers no mode."],
} as const;
const REWINDS = [
  { label: "Code and conversation", suffix: "" },
  { label: "Conversation only", suffix: " chat" },
  { label: "Code only", suffix: " code" },
  { label: "Summarise from there on", suffix: " from" },
  { label: "Summarise up to there", suffix: " upto" },
];

export function slashCommands(server: Server, active: ActiveFile, chat: ChatView): Commands {
  const quietly = (text: string) => server.run("prompt", { text, ...active.target });
  const send = (text: string) => Promise.all([quietly(text), chat.reveal()]);

  const askAndSend = async (name: string, prompt: string) => {
    const text = await askText({ title: `/${name}`, prompt });
    if (text !== undefined) await send(`/${name} ${text}`.trim());
  };

  const pickAndSend = async (command: string, [title, empty]: readonly [string, string]) => {
    if (!(await server.ready())) return;
    const offers = (await server.request("choices", { command })) ?? [];
    if (!offers.length) return window.showInformationMessage(empty);
    const items = offers.map(({ title, detail, text }) => ({ label: title, description: detail, text }));
    const picked = await askChoice(items, { title, matchOnDescription: true });
    if (!picked) return;
    if (!/^\/rewind \d+$/.test(picked.text)) return send(picked.text);
    const part = await askChoice(REWINDS, { title: "What to rewind" });
    return part && send(picked.text + part.suffix);
  };

  const pickCommand = async () => {
    if (!(await server.ready())) return;
    const known = (await server.request("commands", {})) ?? [];
    const items = known.map(({ name, hint, description }) => ({
      label: `/${name}`,
      description: hint,
      detail: description,
      name,
    }));
    const picked = await askChoice(items, {
      title: "Run a command or a skill",
      matchOnDetail: true,
    });
    return picked && (picked.description ? askAndSend(picked.name, picked.description) : send(picked.label));
  };

  const table: Commands = {
    run: pickCommand,
    cycleMode: () => quietly("/mode"),
    fast: () => quietly("/fast"),
  };
  for (const name of PLAIN) table[name] = () => send(`/${name}`);
  for (const [name, prompt] of Object.entries(WITH_TEXT)) table[name] = () => askAndSend(name, prompt);
  for (const [name, texts] of Object.entries(PICKED)) table[name] = () => pickAndSend(name, texts);
  return table;
}

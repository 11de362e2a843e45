/** The slash commands in the palette. The server says how each gathers its argument. */
import { window } from "vscode";
import type { ChatView } from "../chat/view";
import { askChoice, askText } from "../dialogs";
import type { ActiveFile } from "../editor/activeFile";
import type { CommandInfo, Offer } from "../generated";
import { withoutIcons, withoutLinks } from "../inert";
import type { Server } from "../server/server";
import type { Commands } from "./table";

/** `names` are the manifest's commands. Any that the extension does not implement is the server's. */
export function slashCommands(server: Server, active: ActiveFile, chat: ChatView, names: string[]): Commands {
  const known = async () => ((await server.ready()) ? server.request("commands", {}) : undefined);

  const gather = async ({ name, asks, picker }: CommandInfo, conversation: string | undefined) => {
    if (picker) {
      const offers = (await server.request("choices", { command: name, conversation })) ?? [];
      if (offers.length) return pickOffer(picker, offers);
      void window.showInformationMessage(`${picker}: there is nothing to choose from.`);
      return undefined;
    }
    const argument = asks ? await askText({ title: `/${name}`, prompt: withoutLinks(asks) }) : "";
    return argument === undefined ? undefined : `/${name} ${argument}`.trim();
  };

  const send = async (command: CommandInfo) => {
    const conversation = server.front;
    const text = await gather(command, conversation);
    if (text === undefined) return;
    const target = command.isPrompt ? active.target : { uri: active.target?.uri };
    await Promise.all([server.run("prompt", { text, conversation, ...target }), chat.reveal()]);
  };

  const named = (name: string) => async () => {
    const commands = await known();
    const command = commands?.find((each) => each.name === name);
    if (command) await send(command);
    else if (commands) void window.showWarningMessage(`The server has no /${name}. Update it.`);
  };

  const pickCommand = async () => {
    const items = (await known())?.map((command) => ({
      label: `/${command.name}`,
      description: command.hint,
      detail: command.description,
      command,
    }));
    const picked =
      items && (await askChoice(items, { title: "Run a command or a skill", matchOnDetail: true }));
    if (picked) await send({ ...picked.command, asks: picked.command.asks ?? picked.command.hint });
  };

  // The status bar shows their result, so they leave the chat closed.
  const quietly = (name: string) => () => server.run(name, { conversation: server.front });

  return {
    ...Object.fromEntries(names.map((name) => [name, named(name)])),
    run: pickCommand,
    cycleMode: quietly("mode"),
    fast: quietly("fast"),
  };
}

/** The text of the chosen offer, or of the variant chosen next. */
export async function pickOffer(title: string, offers: Offer[]): Promise<string | undefined> {
  const items = offers.map((offer) => ({
    label: withoutIcons(offer.title),
    description: withoutIcons(offer.detail),
    offer,
  }));
  const offer = (await askChoice(items, { title, matchOnDescription: true }))?.offer;
  return offer?.variants.length ? pickOffer(offer.title, offer.variants) : offer?.text;
}

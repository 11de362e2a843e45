/** News of a conversation that the chat is not showing, as a notification. That takes no focus. */
import { type Disposable, window } from "vscode";
import type { ChatView } from "../chat/view";
import type { NoticeEvent } from "../generated";
import { withoutLinks } from "../inert";
import type { Questions } from "../review/questions";
import type { Server } from "../server/server";

export function showBackgroundNotices(server: Server, questions: Questions, chat: ChatView): Disposable {
  const show = async ({ conversation, text, level, topic, offers }: NoticeEvent) => {
    const question = questions.of(conversation).at(-1);
    const buttons = offers.map(({ title, text }) => ({
      title,
      run: async (): Promise<void> => {
        if ((await server.run("prompt", { text, conversation })) && topic === "background")
          await chat.focus();
      },
    }));
    if (topic === "background" && question?.files.length) {
      if (questions.wasShown(question.id)) return;
      buttons.push({ title: "Open diff", run: () => questions.show(question.id) });
    }
    const message = withoutLinks(text);
    const picked = await (level === "info"
      ? window.showInformationMessage(message, ...buttons)
      : window.showWarningMessage(message, ...buttons));
    await picked?.run();
  };

  return server.onEvent((event) => {
    if (event.type !== "notice") return;
    // Changes can be reverted without going to their conversation, whose chat has the report.
    const unseenReport = event.topic === "revert" && event.conversation !== server.front;
    if (event.topic === "background" || unseenReport) void show(event);
  });
}

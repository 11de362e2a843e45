/** News of a conversation that the chat is not showing, as a notification. That takes no focus. */
import { type Disposable, window } from "vscode";
import type { ChatView } from "../chat/view";
import type { AgentEvent, NoticeEvent, QuestionEvent } from "../generated";
import { withoutLinks } from "../inert";
import type { Questions } from "../review/questions";
import type { Server } from "../server/server";

export function showBackgroundNotices(server: Server, questions: Questions, chat: ChatView): Disposable {
  const show = async (
    { conversation, text, level, topic, offers }: NoticeEvent,
    question?: QuestionEvent,
  ) => {
    const buttons = offers.map(({ title, text }) => ({
      title,
      run: async (): Promise<void> => {
        if ((await server.run("prompt", { text, conversation })) && topic === "background")
          await chat.focus();
      },
    }));
    if (question?.files.length) {
      const { id } = question;
      // Later edits are not on screen, so "all" is not offered here.
      const answers = question.buttons
        .filter(({ choice }) => choice !== "all")
        .map(({ choice, label }) => ({ title: label, run: () => questions.answer({ id, choice }) }));
      if (questions.wasShown(id)) buttons.unshift(...answers);
      else buttons.push({ title: "Open diff", run: () => questions.show(id) });
    }
    const message = withoutLinks(text);
    const picked = await (level === "info"
      ? window.showInformationMessage(message, ...buttons)
      : window.showWarningMessage(message, ...buttons));
    await picked?.run();
  };

  let last: AgentEvent | undefined;
  return server.onEvent((event) => {
    // The notice about a question comes straight after it.
    const question = last?.type === "question" && last.conversation === event.conversation ? last : undefined;
    last = event;
    if (event.type !== "notice") return;
    // Changes can be reverted without going to their conversation, whose chat has the report.
    const unseenReport = event.topic === "revert" && event.conversation !== server.front;
    // A check that is new or broken has buttons, which a hidden chat would keep out of reach.
    const inView = chat.visible && event.conversation === server.front;
    const unseenCheck = event.topic === "check" && event.offers.length > 0 && !inView;
    if (event.topic === "background" || unseenReport || unseenCheck) void show(event, question);
  });
}

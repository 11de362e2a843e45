/** Commands that answer a question: that of the proposal whose button was pressed, or else the oldest. */
import { type Uri, window } from "vscode";
import type { ChatView } from "../chat/view";
import type { Answer, Question } from "../protocol";
import type { Questions } from "../review/questions";
import type { Commands } from "./table";
import { askChoice, askText } from "../dialogs";

type Decision = Omit<Answer, "id"> | undefined;

export function answerCommands(questions: Questions, chat: ChatView): Commands {
  const withQuestion = (action: (question: Question) => Promise<void>) => (editor?: Uri) => {
    const question = questions.find(editor);
    return question
      ? action(question)
      : window.showInformationMessage("The agent is not waiting for an answer.");
  };
  const answering = (decide: (question: Question) => Decision | Promise<Decision>) =>
    withQuestion(async (question) => {
      const decision = await decide(question);
      if (decision) await questions.answer({ id: question.id, ...decision });
    });

  return {
    allow: answering(() => ({ choice: "allow" })),
    always: answering(askForRule),
    deny: answering(() => ({ choice: "deny" })),
    denyWithFeedback: answering(async ({ title }) => {
      const feedback = await askText({
        title: `Deny: ${title}`,
        prompt: "What should the agent do instead?",
      });
      return feedback === undefined ? undefined : { choice: "deny", feedback };
    }),
    showQuestion: withQuestion(async ({ id }) => {
      await chat.focus();
      await questions.show(id);
    }),
  };
}

async function askForRule(question: Question): Promise<Decision> {
  if (question.rule === null) {
    void window.showInformationMessage("This question can only be allowed once, or denied.");
    return undefined;
  }
  const rule = await askText({
    title: "Always allow",
    prompt: "The rule to add",
    value: question.rule,
  });
  if (!rule) return undefined;
  const scopes = [
    { label: "In this conversation", save: false },
    { label: "In this project", description: ".claude/settings.local.json", save: true },
  ];
  const scope = await askChoice(scopes, { title: `Always allow ${rule}` });
  return scope && { choice: "always", rule, save: scope.save };
}

/** Commands that answer a question: that of the proposal whose button was pressed, or else one that is in view. */
import { type Uri, window } from "vscode";
import { whose } from "../conversations/pick";
import { askChoice, askChoices, askText } from "../dialogs";
import type { QuestionEvent } from "../generated";
import type { Answer } from "../protocol";
import type { Questions } from "../review/questions";
import { PROPOSAL } from "../review/proposals";
import type { Server } from "../server/server";
import type { Commands } from "./table";

type Decision = Omit<Answer, "id"> | undefined;

export function answerCommands(server: Server, questions: Questions): Commands {
  const choose = async (verb: string, editor?: Uri) => {
    if (editor?.scheme === PROPOSAL) return questions.shownAs(editor);
    const inView = questions.inView();
    if (inView.length) return whose(server, `${verb} which?`, inView, ({ title }) => title);
    void window.showInformationMessage("This conversation is not waiting for an answer.");
    return undefined;
  };
  const answering =
    (verb: string, decide: (question: QuestionEvent) => Decision | Promise<Decision>) =>
    async (editor?: Uri) => {
      const question = await choose(verb, editor);
      const decision = question && (await decide(question));
      if (decision) await questions.answer({ id: question.id, ...decision });
    };

  return {
    allow: answering("Allow", (question) =>
      question.options.length ? askForOptions(question) : { choice: "allow" },
    ),
    always: answering("Always allow", askForRule),
    deny: answering("Deny", () => ({ choice: "deny" })),
    denyWithFeedback: answering("Deny", async (question) => {
      if (question.options.length) return askForWords(question, []);
      const feedback = await askText({
        title: `Deny: ${question.title}`,
        prompt: "What should the agent do instead?",
      });
      return feedback === undefined ? undefined : { choice: "deny", feedback };
    }),
  };
}

async function askForOptions(question: QuestionEvent): Promise<Decision> {
  const items = question.options.map(({ label, description }, index) => ({
    label,
    detail: description,
    index,
  }));
  const all = [...items, { label: "Type an answer…", index: -1 }];
  const options = { title: question.title };
  const chosen = question.multiSelect ? await askChoices(all, options) : [await askChoice(all, options)];
  const indexes = chosen?.flatMap((item) => item?.index ?? []) ?? [];
  const picked = indexes.filter((index) => index >= 0);
  if (picked.length < indexes.length) return askForWords(question, picked);
  return picked.length ? { choice: "allow", picked } : undefined;
}

async function askForWords({ title }: QuestionEvent, picked: number[]): Promise<Decision> {
  const feedback = await askText({ title, prompt: "Your answer" });
  return feedback?.trim() ? { choice: "allow", picked, feedback } : undefined;
}

async function askForRule(question: QuestionEvent): Promise<Decision> {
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

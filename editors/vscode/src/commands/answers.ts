/** Commands that answer a question: that of the proposal whose button was pressed, or else one that is in view. */
import { type Uri, window, workspace } from "vscode";
import type { ChatView } from "../chat/view";
import { whose } from "../conversations/pick";
import { askChoice, askChoices, askText } from "../dialogs";
import { oncePerDoubleClick } from "../doubleClick";
import type { ReadOnlyTexts } from "../editor/readOnly";
import type { Button, FileEdit, QuestionEvent } from "../generated";
import { withoutIcons } from "../inert";
import { counted } from "../labels";
import type { Answer } from "../protocol";
import type { Questions } from "../review/questions";
import { CHOICE_ICONS } from "../review/proposalLenses";
import { PROPOSAL } from "../review/proposals";
import type { Server } from "../server/server";
import type { Commands } from "./table";

const CONFIRMATION_MS = 8000;

type Decision = Omit<Answer, "id"> | undefined;

export function answerCommands(
  server: Server,
  questions: Questions,
  texts: ReadOnlyTexts,
  chat: ChatView,
): Commands {
  const choose = async (verb: string, editor?: Uri) => {
    if (editor?.scheme === PROPOSAL) return questions.shownAs(editor);
    const inView = questions.inView();
    if (inView.length) return whose(server, `${verb} which?`, inView, ({ title }) => title);
    void window.showInformationMessage("This conversation is not waiting for an answer.");
    return undefined;
  };
  const showUpcoming = ({ upcoming }: QuestionEvent) =>
    window.showTextDocument(texts.add("Later edits.diff", upcoming.map(asPatch).join("\n")));

  /** The chat lists the later edits. Without it they are shown here, and the user confirms. */
  const seesUpcoming = async (question: QuestionEvent) => {
    if (chat.visible && question.conversation === server.front) return true;
    await showUpcoming(question);
    const rows = question.buttons.filter(({ choice }) => choice === "all").map(({ label }) => ({ label }));
    return Boolean(await askChoice(rows, { title: "These are the later edits" }));
  };

  const answering = (verb: string, decide: (question: QuestionEvent) => Decision | Promise<Decision>) => {
    const answer = async (editor?: Uri) => {
      const question = await choose(verb, editor);
      const decision = question && (await decide(question));
      if (!decision || (decision.choice === "all" && !(await seesUpcoming(question)))) return;
      await questions.answer({ id: question.id, ...decision });
    };
    const click = oncePerDoubleClick(answer);
    return (editor?: Uri) => (editor ? click(editor) : answer());
  };

  return {
    answer: answering("Answer", askForAnswer),
    allow: answering("Allow", (question) =>
      question.options.length ? askForOptions(question) : { choice: "allow" },
    ),
    allowAll: answering("Allow", (question) => ifOffered(question, "all")),
    always: answering("Always allow", (question) => ifOffered(question, "always")),
    alwaysWithRule: answering("Always allow", askForRule),
    deny: answering("Deny", () => ({ choice: "deny" })),
    denyWithFeedback: answering("Deny", askForFeedback),
    showUpcoming: (editor: Uri) => {
      const question = questions.shownAs(editor);
      return question && showUpcoming(question);
    },
  };
}

function asPatch({ path, status, diff, omitted }: FileEdit): string {
  const rest = omitted ? `… ${counted(omitted, "more line")}\n` : "";
  return `=== ${workspace.asRelativePath(path)} (${status})\n${diff.trimEnd()}\n${rest}`;
}

/** The palette does not show the label of "always", which says how much is allowed. So the status bar does. */
function ifOffered(question: QuestionEvent, choice: Button["choice"]): Decision | Promise<Decision> {
  const button = question.buttons.find((each) => each.choice === choice);
  if (!button) return askForAnswer(question);
  if (choice === "always") window.setStatusBarMessage(withoutIcons(button.label), CONFIRMATION_MS);
  return { choice };
}

async function askForAnswer(question: QuestionEvent): Promise<Decision> {
  if (question.options.length) return askForOptions(question);
  const items = question.buttons.map(({ choice, label }) => ({
    label: `$(${CHOICE_ICONS[choice]}) ${withoutIcons(label)}`,
    decide: (): Decision | Promise<Decision> => ({ choice }),
  }));
  if (question.rule !== null)
    items.push({ label: "$(edit) Edit the rule for Always…", decide: () => askForRule(question) });
  if (question.kind !== "trust" && question.kind !== "save")
    items.push({ label: "$(comment) Say what to do instead…", decide: () => askForFeedback(question) });
  const title = [question.title, question.header].filter(Boolean).join(" · ");
  return (await askChoice(items, { title, placeHolder: question.reason }))?.decide();
}

async function askForFeedback(question: QuestionEvent): Promise<Decision> {
  if (question.options.length) return askForWords(question, []);
  const feedback = await askText({
    title: `Deny: ${question.title}`,
    prompt: "What should the agent do instead?",
  });
  return feedback === undefined ? undefined : { choice: "deny", feedback };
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
  if (question.rule === null) return askForAnswer(question);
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

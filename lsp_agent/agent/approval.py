"""Decides whether a prepared call may run: by the rules, the hooks and the user."""

import asyncio
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.events import Notice, Question
from lsp_agent.agent.hooks import WAIVER, failure_text, never_asks, waive
from lsp_agent.agent.limits import Limits
from lsp_agent.agent.requests import Answer
from lsp_agent.agent.thread import Thread
from lsp_agent.extensions.hook_output import Failure, HookResult
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.rules import parse_rule, split_rules
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Action
from lsp_agent.workspace.edits import unified_diff

_LONGEST_DETAIL = 20_000


class Denied(UserError):
    """The call may not run. The message is for the model; `feedback` is the user's own words."""

    def __init__(self, message: str, feedback: str = "") -> None:
        super().__init__(f"{message} They said: {feedback}" if feedback else message)
        self.feedback = feedback


async def judge(thread: Thread, call: Call, hook: HookResult | None = None) -> Verdict:
    """Raises `Denied` for what no answer could allow."""
    conversation, project = thread.conversation, thread.project
    mode, limits = thread.role.mode_within(conversation.mode), Limits(thread)

    def by_rules() -> Verdict:
        verdicts = [conversation.judge(call, each) for each in dict.fromkeys([conversation.mode, mode])]
        return _strictest(*verdicts, *limits.verdicts(call))

    # Judging a command may mean walking folders or asking git.
    verdict = await asyncio.to_thread(by_rules) if call.command else by_rules()
    if verdict.decision != "deny" and call.tool == "Memory" and call.name != "read":
        setting = project.settings.current().auto_memory
        if setting != "on":
            verdict = Verdict(
                "ask" if setting == "ask" else "deny", f"Auto memory is set to {setting}.", firm=True
            )
    if verdict.decision == "allow" and conversation.turn.proposes and any(p.exists() for p in call.writes):
        verdict = Verdict("ask", "This command only proposes changes to files that exist.", firm=True)
    if verdict.decision != "deny" and thread.role.read_only and (call.writes or call.removes):
        verdict = Verdict("deny", "This subagent only reads.")
    if verdict.decision != "deny" and project.mcp.needs_user(call.tool):
        verdict = Verdict("ask", f"The server of {call.tool} wants a person to approve each call.", firm=True)
    if verdict.decision != "deny" and hook:
        verdict = _with_hook(verdict, hook)
    if verdict.decision == "deny" or (verdict.decision == "ask" and never_asks(thread)):
        raise Denied(f"Permission denied. {verdict.reason}")
    return verdict


def _strictest(first: Verdict, *others: Verdict) -> Verdict:
    """What the call reads and writes is as `first` found it."""
    order = ("deny", "ask", "allow")
    worst = min([first, *others], key=lambda each: (order.index(each.decision), not each.firm))
    return replace(worst, read_only=first.read_only, writes=first.writes)


def _with_hook(verdict: Verdict, hook: HookResult) -> Verdict:
    if hook.failures:
        reason = f"{failure_text(hook.failures)} {verdict.reason if verdict.decision == 'ask' else ''}"
        return replace(verdict, decision="ask", reason=reason.strip(), suggestion=(WAIVER,))
    if not hook.decision or (hook.decision == "allow" and verdict.firm):
        return verdict
    reason = f"A PreToolUse hook says {hook.decision}. {hook.reason}".strip()
    return replace(verdict, decision=hook.decision, reason=reason, suggestion=())


async def approve(
    thread: Thread, action: Action, verdict: Verdict, arguments: Json, failures: Sequence[Failure] = ()
) -> str | None:
    """Asks, if the verdict says so. Returns the user's own version of the proposal, if they made one."""
    if verdict.decision == "allow":
        return None
    project = thread.project
    answer = None
    if project.options.interactive:
        answer = await project.questions.ask(await _question(thread, action, verdict, arguments))
    if answer is None:
        raise Denied(f"Permission denied, as there is nobody to ask. {verdict.reason}")
    if answer.choice == "deny":
        raise Denied("The user denied this call, so it did not run.", answer.feedback)
    if answer.choice == "always" and failures:
        waive(thread, failures)
    elif answer.choice == "always":
        _remember(thread, answer, verdict)
    await judge(thread, action.call)  # The mode or the rules may have changed while the question was open.
    return answer.text


async def _question(thread: Thread, action: Action, verdict: Verdict, arguments: Json) -> Question:
    question = Question("", "tool", action.title, verdict.reason, rule=", ".join(verdict.suggestion) or None)
    if action.call.command is not None:
        return replace(question, kind="command", detail=action.call.command)
    if action.preview:
        if not (files := await action.preview()):  # A move, or a binary file: the title says it all.
            return question
        diff = "".join(unified_diff(change, thread.project.root) for change in files)
        return replace(question, kind="edit", detail=diff, files=files)
    detail = json.dumps(arguments, indent=2, ensure_ascii=False)
    return replace(question, detail=head_and_tail(detail, _LONGEST_DETAIL))


def _remember(thread: Thread, answer: Answer, verdict: Verdict) -> None:
    conversation, project = thread.conversation, thread.project
    rules = split_rules(answer.rule) if answer.rule else list(verdict.suggestion)
    try:
        for rule in rules:
            parse_rule(rule)
        if rules and answer.save:
            saved = [project.settings.save_rule("allow", rule) for rule in rules]
            thread.emit(Notice(f"Saved {', '.join(rules)} in {shown(saved[0], project.root)}."))
        elif rules:
            conversation.choose(rules=list(dict.fromkeys([*conversation.rules, *rules])))
            thread.emit(Notice(f"Allowed for this conversation: {', '.join(rules)}"))
    except UserError as error:
        thread.emit(Notice(f"Allowed this once only. {error}", "warning"))


async def save_for_command(thread: Thread) -> str:
    """The shell sees only the disk. Returns what to tell the model of buffers that stay unsaved."""
    project, turn = thread.project, thread.conversation.turn

    def names(paths: list[Path]) -> str:
        return ", ".join(shown(path, project.root) for path in paths)

    if not (unsaved := list(project.workspace.unsaved())):
        return ""
    if turn.may_save is None:
        reason = "The command sees only what is on disk. If your editor cannot save for us, save, then allow."
        answer = await project.questions.ask(Question("", "save", f"Save {names(unsaved)} first?", reason))
        turn.may_save = bool(answer and answer.choice != "deny")
    if turn.may_save:
        await project.workspace.save(list(project.workspace.unsaved()))
    if not (unsaved := list(project.workspace.unsaved())):
        return ""
    thread.emit(Notice(f"The command runs without the unsaved changes in {names(unsaved)}.", "warning"))
    return f"Note: the user has not saved {names(unsaved)}, so the command saw the older text on disk."

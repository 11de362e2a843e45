"""Runs the user's hooks for a thread, with the input that they expect. No answer from a guard is no yes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.events import Notice, Question
from lsp_agent.agent.limits import skills_in_use
from lsp_agent.agent.thread import Thread
from lsp_agent.conversation.entries import Reply
from lsp_agent.conversation.store import Store
from lsp_agent.extensions.hook_output import Failure, HookResult
from lsp_agent.extensions.plugins import Plugin
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.settings.hooks import Hook, hook_trust_line
from lsp_agent.system.files import write_atomic
from lsp_agent.system.json import Json
from lsp_agent.system.text import digest

WAIVER = "work without this hook"  # What "always" means in a question about a guard that gave no answer.
_WAIVED, _SPENT = "hooks waived", "hooks spent"  # Choices in the log.
_GOING_ON = {
    "UserPromptSubmit": "Send this prompt",
    "UserPromptExpansion": "Use this skill",
    "PreModelSwitch": "Change the model",
    "ConfigChange": "Go on with the changed file",
}


def transcript_path(store: Store, conversation: str) -> Path:
    return store.folder / "transcripts" / f"{conversation}.jsonl"


def hooks_for(thread: Thread, event: str, match: str = "") -> list[Hook]:
    with thread.project.settings.steady():
        return thread.project.hooks.select(event, match, _owned_hooks(thread))


async def run_hook(
    thread: Thread, event: str, match: str = "", *, after_changes: bool = False, **fields: object
) -> HookResult:
    """For any event but a tool's. Where a guard gives no answer, the user is asked."""
    if event == "SubagentStop" and thread.role.agent:
        match = thread.role.agent.name
    if not (hooks := hooks_for(thread, event, match)):
        return HookResult()
    if event in ("Stop", "SubagentStop"):
        replies = (item.entry for item in reversed(thread.window.items) if isinstance(item.entry, Reply))
        fields["last_assistant_message"] = next((reply.said for reply in replies), "")
    return await settled(thread, event, await run_hooks(thread, hooks, fields, after_changes))


async def run_hooks(
    thread: Thread, hooks: Sequence[Hook], fields: Json, after_changes: bool = False
) -> HookResult:
    """What a hook does to files `after_changes`, as a formatter does, counts as part of those changes."""
    project, conversation = thread.project, thread.conversation
    if not hooks:
        return HookResult()
    runs = not all(hook.fault for hook in hooks)
    payload = _common_input(thread) | fields if runs else {}
    async with (
        project.checkpoints.watching(thread.changed_by_tool) if runs and after_changes else nullcontext()
    ):
        result = await project.hooks.run(hooks, payload)
    if runs and after_changes:
        await project.workspace.refresh()
    for message in result.messages:
        thread.emit(Notice(message, "warning", "hook"))
    for remark in result.remarks:
        project.warn_once(remark, "hook")
    if result.succeeded:
        _spend(thread, result.succeeded)
    if result.stop and hooks[0].event not in ("UserPromptSubmit", "UserPromptExpansion", "PreModelSwitch"):
        conversation.turn.stopped = result.stop
    waived = conversation.log.choice(_WAIVED, [])
    return replace(result, failures=tuple(each for each in result.failures if _name(each.hook) not in waived))


async def settled(thread: Thread, event: str, result: HookResult) -> HookResult:
    """The result, blocked if it needs the user's yes and does not get it."""
    asks = result.decision == "ask" and event in _GOING_ON
    if result.blocked is not None or not (result.failures or asks):
        return result
    reason = failure_text(result.failures) or f"A {event} hook asks first. {result.reason}".strip()
    if await consent(thread, f"{_GOING_ON.get(event, 'Go on')} anyway?", reason, result.failures):
        return result
    remedy = ' If the hook guards nothing, give it "onFailure": "continue".' if result.failures else ""
    return replace(result, blocked=f"{reason.rstrip('.')}. Nobody agreed to go on.{remedy}")


def never_asks(thread: Thread) -> bool:
    mode = thread.conversation.mode
    return "dontAsk" in (mode, thread.role.mode_within(mode)) or thread.project.settings.current().never_asks


async def consent(thread: Thread, title: str, reason: str, failures: Sequence[Failure]) -> bool:
    if never_asks(thread):
        return False
    question = Question("", "tool", title, reason, rule=WAIVER if failures else None)
    answer = await thread.project.questions.ask(question)
    if answer and answer.choice == "always":
        waive(thread, failures)
    return bool(answer and answer.choice != "deny")


def waive(thread: Thread, failures: Sequence[Failure]) -> None:
    if failures:
        _add(thread, _WAIVED, [_name(failure.hook) for failure in failures])
        thread.emit(Notice("This conversation now goes on when that hook gives no answer.", topic="hook"))


def failure_text(failures: Sequence[Failure]) -> str:
    return " ".join(dict.fromkeys(failure.text for failure in failures))


def _common_input(thread: Thread) -> Json:
    conversation, agent = thread.conversation, thread.role.agent
    transcript = transcript_path(thread.project.store, conversation.log.id)
    if not thread.role.parent:
        lines = (json.dumps({"type": m["role"], "message": m}) + "\n" for m in thread.window.messages())
        write_atomic(transcript, "".join(lines).encode(), private=True)
    return {
        "session_id": conversation.log.id,
        "transcript_path": str(transcript),
        "permission_mode": thread.role.mode_within(conversation.mode),
        **({"agent_id": thread.log.id, "agent_type": agent.name} if agent else {}),
    }


def _owned_hooks(thread: Thread) -> Iterator[Hook]:
    """Those of plugins, of the skills in use and of the subagent."""
    for plugin in thread.project.catalog.plugins.enabled():
        yield from _trusted(thread, plugin)
    spent = thread.conversation.log.choice(_SPENT, [])
    for use, skill in skills_in_use(thread).items():
        yield from (hook for hook in _trusted(thread, skill) if not (hook.once and _use(hook, use) in spent))
    if agent := thread.role.agent:
        for hook in _trusted(thread, agent):
            yield replace(hook, event="SubagentStop", matcher="") if hook.event == "Stop" else hook


def _trusted(thread: Thread, owner: Plugin | Skill | AgentDefinition) -> Iterator[Hook]:
    for hook in owner.hooks:
        if hook.fault or not owner.from_project or thread.project.settings.granted(hook_trust_line(hook)):
            yield hook
        elif hook.is_guard:
            yield replace(hook, fault="it waits for your trust (/trust or --trust)")


def _spend(thread: Thread, succeeded: Sequence[Hook]) -> None:
    """A skill's `once` hooks are done until the skill is used again."""
    uses = skills_in_use(thread).items()
    _add(
        thread, _SPENT, [_use(hook, use) for use, skill in uses for hook in skill.hooks if hook in succeeded]
    )


def _use(hook: Hook, use: str) -> str:
    return digest(f"{use} {hook.trust_line}")


def _name(hook: Hook) -> str:
    """Hooks of one source that cannot run for one reason are waived together."""
    return digest(f"{hook.origin.label} {hook.fault or hook.trust_line}")


def _add(thread: Thread, choice: str, names: list[str]) -> None:
    if names:
        conversation = thread.conversation
        conversation.choose(**{choice: sorted({*conversation.log.choice(choice, []), *names})})

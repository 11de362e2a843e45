"""Runs the hooks that match an event, side by side, and gathers what they say."""

import asyncio
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lsp_agent.extensions.scripts import run_script
from lsp_agent.settings.hooks import Hook
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail

Decision = Literal["allow", "ask", "deny"]

MAX_SAID_CHARS = 10_000
_BLOCK = 2  # The exit code.
_OLD_NAMES = {"Agent": "Task"}
_STRICTEST_FIRST: tuple[Decision, ...] = ("deny", "ask", "allow")


@dataclass(frozen=True)
class HookResult:
    blocked: str | None = None  # Why, for the model. For UserPromptSubmit and PreCompact, for the user.
    context: str = ""
    decision: Decision | None = None
    reason: str = ""
    updated_input: Json | None = None
    messages: Sequence[str] = ()  # For the user.
    stop: str | None = None  # A hook wants the whole turn to end, for this reason.


class Hooks:
    def __init__(self, source: SettingsSource) -> None:
        self._source = source

    def has(self, event: str, match: str = "") -> bool:
        return any(hook.event == event and _matches(hook, match) for hook in self._source.current().hooks)

    async def run(self, event: str, payload: Json, match: str = "") -> HookResult:
        """`match` is the tool, source or trigger. Without one, every hook of the event runs."""
        hooks = [
            hook for hook in self._source.current().hooks if hook.event == event and _matches(hook, match)
        ]
        once_each = {hook.command: hook for hook in hooks}.values()
        payload = {**payload, "hook_event_name": event}
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._run_one(hook, payload)) for hook in once_each]
        return _combined([task.result() for task in tasks])

    async def _run_one(self, hook: Hook, payload: Json) -> HookResult:
        name = f"The {hook.event} hook `{hook.command[:80]}` ({hook.origin.label})"
        try:
            done = await run_script(self._source, hook.command, payload, hook.timeout)
        except UserError as error:
            return HookResult(messages=[f"{name} did not start: {error}"])
        if done.timed_out:
            return HookResult(messages=[f"{name} timed out after {hook.timeout:g} s and was stopped."])
        if done.code == _BLOCK and hook.event != "SessionStart":
            return HookResult(blocked=_said(done.stderr) or f"{name} gave no reason.")
        if done.code:
            return HookResult(
                messages=[f"{name} failed with exit code {done.code}. {_said(done.stderr)}".strip()]
            )
        output = done.stdout.removeprefix("\ufeff").strip()
        try:
            answer = json.loads(output) if output.startswith("{") else None
        except (ValueError, RecursionError):
            answer = None
        if answer is not None and (not answer or answer.keys() & _ANSWER_KEYS):
            return _understood(answer, hook.event, name)
        if hook.event in ("SessionStart", "UserPromptSubmit", "PreCompact"):
            return HookResult(context=_said(output))
        if answer is None and any(f'"{key}"' in output for key in _ANSWER_KEYS):
            return HookResult(messages=[f"{name} printed an answer that is not valid JSON. It is ignored."])
        return HookResult()


_ANSWER_KEYS = {"decision", "hookSpecificOutput", "continue", "systemMessage", "suppressOutput"}


def _matches(hook: Hook, match: str) -> bool:
    if not match or hook.matcher in ("", "*"):
        return True
    names = {match, _OLD_NAMES.get(match, match)}
    if re.fullmatch(r"[\w|, -]+", hook.matcher):
        return not names.isdisjoint(re.split(r"[|, ]+", hook.matcher))
    return any(re.search(hook.matcher, name) for name in names)


def _said(value: Any) -> str:
    text = value.encode(errors="replace").decode() if isinstance(value, str) else ""
    return head_and_tail(text.strip(), MAX_SAID_CHARS)


def _understood(answer: Json, event: str, name: str) -> HookResult:
    specific = answer.get("hookSpecificOutput")
    specific = specific if isinstance(specific, dict) else {}
    reason = _said(specific.get("permissionDecisionReason")) or _said(answer.get("reason"))
    blocked = reason or f"{name} gave no reason." if answer.get("decision") == "block" else None
    stop = (
        _said(answer.get("stopReason")) or f"{name} ended the turn."
        if answer.get("continue") is False
        else None
    )
    if stop:
        # To block a stop would be to go on.
        blocked = None if event in ("Stop", "SubagentStop") else blocked or stop
    decision = specific.get("permissionDecision") or (
        "allow" if answer.get("decision") == "approve" else None
    )
    updated = specific.get("updatedInput")
    return HookResult(
        blocked=blocked,
        context=_said(specific.get("additionalContext")),
        decision=decision if event == "PreToolUse" and decision in _STRICTEST_FIRST else None,
        reason=reason,
        updated_input=updated if event == "PreToolUse" and isinstance(updated, dict) else None,
        messages=[text for text in [_said(answer.get("systemMessage"))] if text],
        stop=stop,
    )


def _combined(results: Sequence[HookResult]) -> HookResult:
    decisions = {result.decision for result in results}
    decision = next((candidate for candidate in _STRICTEST_FIRST if candidate in decisions), None)
    updates = [result.updated_input for result in results if result.updated_input is not None]
    return HookResult(
        blocked="\n".join(result.blocked for result in results if result.blocked) or None,
        context="\n\n".join(result.context for result in results if result.context),
        decision=decision,
        reason="\n".join(
            result.reason for result in results if result.reason and result.decision == decision
        ),
        updated_input={key: value for update in updates for key, value in update.items()}
        if updates
        else None,
        messages=tuple(message for result in results for message in result.messages),
        stop=next((result.stop for result in results if result.stop), None),
    )

"""Runs the user's hooks for an agent, with the input that they expect. No answer from a guard is no yes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.limits import skills_in_use
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Question
from lsp_agent.extensions.hook_output import Failure, HookResult
from lsp_agent.extensions.plugins import Plugin
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.log.entries import Reply
from lsp_agent.settings.hooks import Hook, hook_trust_line
from lsp_agent.system.files import write_atomic
from lsp_agent.system.json import Json
from lsp_agent.system.text import digest
from lsp_agent.workspace.attribution import Evidence

WAIVER = "work without this hook"  # What "always" means in a question about a guard that gave no answer.
_WAIVED, _SPENT = "hooks waived", "hooks spent"  # Choices in the log.
_GOING_ON = {
    "UserPromptSubmit": "Send this prompt",
    "UserPromptExpansion": "Use this skill",
    "PreModelSwitch": "Change the model",
    "ConfigChange": "Go on with the changed file",
}


class HookRunner:
    def __init__(self, state: AgentState) -> None:
        self._state = state

    def select(self, event: str, match: str = "") -> list[Hook]:
        checkout = self._state.checkout
        with checkout.settings.steady():
            return checkout.hooks.select(event, match, self._owned())

    async def fire(
        self, event: str, match: str = "", *, after_changes: bool = False, **fields: object
    ) -> HookResult:
        """For any event but a tool's. Where a guard gives no answer, the user is asked."""
        state = self._state
        if event == "SubagentStop" and state.role.definition:
            match = state.role.definition.name
        if not (hooks := self.select(event, match)):
            return HookResult()
        if event in ("Stop", "SubagentStop"):
            replies = (item.entry for item in reversed(state.window.items) if isinstance(item.entry, Reply))
            fields["last_assistant_message"] = next((reply.said for reply in replies), "")
        return await self.settled(event, await self.run(hooks, fields, after_changes))

    def _watching(self) -> AbstractAsyncContextManager[None]:
        state = self._state
        changed = frozenset(state.turn.changed)

        def evidence(path: Path) -> Evidence:
            return Evidence.NAMED if str(path) in changed else Evidence.POSSIBLE

        return state.checkout.checkpoints.watching(
            state.record_changes, "", state.environment.shell, evidence
        )

    async def run(self, hooks: Sequence[Hook], fields: Json, after_changes: bool = False) -> HookResult:
        """What a hook does to files `after_changes`, as a formatter does, counts as part of those changes."""
        state, checkout = self._state, self._state.checkout
        if not hooks:
            return HookResult()
        runs = not all(hook.fault for hook in hooks)
        payload = self._common_input() | fields if runs else {}
        watched = runs and after_changes
        async with self._watching() if watched else nullcontext():
            result = await checkout.hooks.run(hooks, payload)
        if watched:
            await checkout.workspace.refresh(checkout.checkpoints.catch_up)
        for message in result.messages:
            state.session.emit(Notice(message, "warning", "hook"))
        for remark in result.remarks:
            state.session.warn_once(remark, "hook")
        if result.succeeded:
            self._spend(result.succeeded)
        if result.stop and hooks[0].event not in (
            "UserPromptSubmit",
            "UserPromptExpansion",
            "PreModelSwitch",
        ):
            state.turn.stopped = result.stop
        waived = state.choices.log.choice(_WAIVED, [])
        return replace(
            result, failures=tuple(each for each in result.failures if _name(each.hook) not in waived)
        )

    async def settled(self, event: str, result: HookResult) -> HookResult:
        """The result, blocked if it needs the user's yes and does not get it."""
        asks = result.decision == "ask" and event in _GOING_ON
        if result.blocked is not None or not (result.failures or asks):
            return result
        reason = failure_text(result.failures) or f"A {event} hook asks first. {result.reason}".strip()
        if await self.consent(f"{_GOING_ON.get(event, 'Go on')} anyway?", reason, result.failures):
            return result
        remedy = ' If the hook guards nothing, give it "onFailure": "continue".' if result.failures else ""
        return replace(result, blocked=f"{reason.rstrip('.')}. Nobody agreed to go on.{remedy}")

    async def consent(self, title: str, reason: str, failures: Sequence[Failure]) -> bool:
        if self._state.never_asks:
            return False
        question = Question("", "tool", title, reason, rule=WAIVER if failures else None)
        answer = await self._state.session.ask(question)
        if answer and answer.choice == "always":
            self.waive(failures)
        return bool(answer and answer.choice != "deny")

    def waive(self, failures: Sequence[Failure]) -> None:
        if failures:
            self._add(_WAIVED, [_name(failure.hook) for failure in failures])
            text = "This conversation now goes on when that hook gives no answer."
            self._state.session.emit(Notice(text, topic="hook"))

    def _common_input(self) -> Json:
        state, definition = self._state, self._state.role.definition
        transcript = state.checkout.project.transcript_path(state.choices.log.id)
        if not state.is_subagent:
            lines = (json.dumps({"type": m["role"], "message": m}) + "\n" for m in state.window.messages())
            write_atomic(transcript, "".join(lines).encode(), private=True)
        return {
            "session_id": state.choices.log.id,
            "transcript_path": str(transcript),
            "permission_mode": state.mode,
            **({"agent_id": state.log.id} if state.is_subagent else {}),
            **({"agent_type": definition.name} if definition else {}),
        }

    def _owned(self) -> Iterator[Hook]:
        """The hooks of plugins, of the skills in use and of the subagent."""
        state = self._state
        for plugin in state.checkout.catalog.plugins.enabled():
            yield from self._trusted(plugin)
        spent = state.choices.log.choice(_SPENT, [])
        for use, skill in skills_in_use(state).items():
            yield from (hook for hook in self._trusted(skill) if not (hook.once and _use(hook, use) in spent))
        if definition := state.role.definition:
            for hook in self._trusted(definition):
                is_renamed = hook.event == "Stop" and state.is_subagent
                yield replace(hook, event="SubagentStop", matcher="") if is_renamed else hook

    def _trusted(self, owner: Plugin | Skill | AgentDefinition) -> Iterator[Hook]:
        for hook in owner.hooks:
            if (
                hook.fault
                or not owner.from_project
                or self._state.checkout.settings.granted(hook_trust_line(hook))
            ):
                yield hook
            elif hook.is_guard:
                yield replace(hook, fault="it waits for your trust (/trust or --trust)")

    def _spend(self, succeeded: Sequence[Hook]) -> None:
        """A skill's `once` hooks are done until the skill is used again."""
        uses = skills_in_use(self._state).items()
        self._add(
            _SPENT, [_use(hook, use) for use, skill in uses for hook in skill.hooks if hook in succeeded]
        )

    def _add(self, choice: str, names: list[str]) -> None:
        if names:
            choices = self._state.choices
            choices.choose(**{choice: sorted({*choices.log.choice(choice, []), *names})})


def failure_text(failures: Sequence[Failure]) -> str:
    return " ".join(dict.fromkeys(failure.text for failure in failures))


def _use(hook: Hook, use: str) -> str:
    return digest(f"{use} {hook.trust_line}")


def _name(hook: Hook) -> str:
    """Hooks of one source that cannot run for one reason are waived together."""
    return digest(f"{hook.origin.label} {hook.fault or hook.trust_line}")

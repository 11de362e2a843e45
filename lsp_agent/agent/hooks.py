"""Runs the user's hooks for an agent, with the input that they expect. No answer from a guard is no yes."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.agent.hook_input import common_input
from lsp_agent.agent.limits import skills_in_use
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Question
from lsp_agent.extensions.hooks.output import Failure, HookResult
from lsp_agent.extensions.hooks.runner import distinct
from lsp_agent.extensions.plugins import Plugin
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.permissions.write_targets import WriteTargets
from lsp_agent.settings.hooks import ENV_EVENTS, Hook, hook_trust_line
from lsp_agent.system.credentials import without_credentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import digest
from lsp_agent.workspace.attribution import Evidence

if TYPE_CHECKING:
    from lsp_agent.extensions.hooks.env import EnvFiles

WAIVER = "work without this hook"  # What "always" means in a question about a guard that gave no answer.
_WAIVED, _SPENT = "hooks waived", "hooks spent"  # Choices in the log.
_GOING_ON = {
    "UserPromptSubmit": "Send this prompt",
    "UserPromptExpansion": "Use this skill",
    "PreModelSwitch": "Change the model",
    "ConfigChange": "Continue with the changed file",
    "ElicitationResult": "Send this answer",
}
_OF_SUBAGENTS = ("SubagentStart", "SubagentStop")
_ENV_FILE = "CLAUDE_ENV_FILE"
MAX_BACKGROUND = 64


class HookRunner:
    def __init__(self, state: AgentState) -> None:
        self._state = state

    def select(self, event: str, match: str = "") -> list[Hook]:
        checkout = self._state.checkout
        with checkout.settings.steady():
            hooks = checkout.hooks.select(event, match, self._owned())
        if hooks and self._state.role.for_hook:  # It passes the guards, but sets off no judge of its own.
            return [hook for hook in hooks if not (hook.asks_model or event in _OF_SUBAGENTS)]
        return hooks

    async def fire(
        self, event: str, match: str = "", /, *, after_changes: bool = False, **fields: object
    ) -> HookResult:
        """For any event but a tool's. Where a guard gives no answer, the user is asked."""
        state = self._state
        if event in _OF_SUBAGENTS and state.role.definition:
            match = state.role.definition.name
        if not (hooks := self.select(event, match)):
            return HookResult()
        return await self.settled(event, await self.run(hooks, fields, after_changes))

    def tell(self, event: str, match: str, fields: Json) -> None:
        """For an event whose hooks nothing waits for."""
        if hooks := self.select(event, match):
            self._spend([hook for hook in hooks if hook.once])  # By their end, the log may be closed.
            hooks = [replace(hook, once=False) for hook in hooks]
            self._state.environment.hooks.background.start(self.run(hooks, fields))

    def number(self, variable: str, default: int) -> int:
        text = self._variable(variable).strip()
        return int(text) if text.isdecimal() and len(text) < 10 else default

    def _variable(self, name: str) -> str:
        return self._state.checkout.settings.current().env.get(name) or os.environ.get(name, "")

    def _watching(self) -> AbstractAsyncContextManager[None]:
        state = self._state
        changed = frozenset(state.turn.changed)

        def evidence(path: Path) -> Evidence:
            return Evidence.NAMED if str(path) in changed else Evidence.POSSIBLE

        return state.checkout.checkpoints.watching(
            state.record_changes, "", state.environment.shell, evidence
        )

    def _unrecorded(self, hooks: Sequence[Hook]) -> AbstractAsyncContextManager[None]:
        checkout = self._state.checkout
        lines = [checkout.hooks.command_line(hook) for hook in hooks if hook.kind == "command"]
        return checkout.checkpoints.beside([WriteTargets(line, checkout.root).evidence for line in lines])

    async def run(self, hooks: Sequence[Hook], fields: Json, after_changes: bool = False) -> HookResult:
        """What a hook does to files `after_changes`, as a formatter does, counts as part of those changes."""
        state, checkout = self._state, self._state.checkout
        if not hooks:
            return HookResult()
        payload, waited = self.input_for(hooks, fields), [hook for hook in hooks if not hook.background]
        for hook in distinct(hook for hook in hooks if hook.background):
            self._start_in_background(hook, payload)
        watched = after_changes and any(not (hook.fault or hook.asks_model) for hook in waited)
        for status in dict.fromkeys(hook.status for hook in waited if hook.status):
            state.session.emit(Notice(status, topic="progress"))
        async with self._watching() if watched else self._unrecorded(waited):
            result = await self.execute(waited, payload)
        if watched:
            await checkout.workspace.refresh(checkout.checkpoints.catch_up)
        self._show(result)
        if result.watch_paths is not None:
            state.environment.hooks.watched.asked = result.watch_paths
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

    def input_for(self, hooks: Sequence[Hook], fields: Json) -> Json:
        runs = not all(hook.fault for hook in hooks)
        return common_input(self._state, hooks[0].event) | fields if runs else {}

    async def execute(self, hooks: Sequence[Hook], payload: Json) -> HookResult:
        """Only runs them: nothing is shown or logged."""
        run = self._state.checkout.hooks.run
        if not any(hook.event in ENV_EVENTS for hook in hooks):
            return await run(hooks, payload, self._delegate)
        files, folder = (
            self._env_files(),
            self._state.checkout.project.hook_folder(self._state.choices.log.id),
        )
        hooks = [
            replace(hook, variables=(*hook.variables, (_ENV_FILE, files.file_for(hook, folder))))
            for hook in distinct(hooks)
        ]
        result = await run(hooks, payload, self._delegate)
        await self._apply_env_files()
        return replace(
            result, succeeded=tuple(replace(h, variables=h.variables[:-1]) for h in result.succeeded)
        )

    async def adopt_env_file(self) -> None:
        if path := self._variable(_ENV_FILE):
            try:
                self._env_files().adopt(path, self._state.root)
            except (UserError, OSError) as error:
                self.warn_once(f"{_ENV_FILE} is not used. {error}")
            await self._apply_env_files()

    def _env_files(self) -> "EnvFiles":
        from lsp_agent.extensions.hooks.env import EnvFiles

        own = self._state.environment.hooks
        own.env = own.env or EnvFiles()
        return own.env

    async def _apply_env_files(self) -> None:
        state = self._state
        base, own = without_credentials(state.checkout.shell_variables()), state.environment.hooks
        for problem in await self._env_files().apply(state.root, base, may_run_code=not own.is_sandboxed):
            self.warn_once(problem)

    async def _delegate(self, hook: Hook, payload: Json) -> str:
        if hook.asks_model:
            from lsp_agent.agent.hook_prompts import judge

            return await judge(self._state, hook, payload)
        from lsp_agent.extensions.hooks.mcp_tool import call_tool

        return await call_tool(self._state.checkout.mcp, hook, payload)

    def _start_in_background(self, hook: Hook, payload: Json) -> None:
        own = self._state.environment.hooks

        async def finish() -> None:
            async with self._unrecorded([hook]):
                result = await self.execute([hook], payload)
            self._show(result)
            if text := result.blocked or result.context:
                own.notes.append(f"A {hook.event} hook that ran in the background says: {text}")
            if result.blocked:
                self._state.session.emit(Notice(f"{hook.label} reports: {result.blocked}", topic="hook"))
                own.wake()

        if len(own.background) >= MAX_BACKGROUND:
            text = f"{hook.label} was skipped: {MAX_BACKGROUND} hooks already run in the background."
            self.warn_once(text)
            return
        if hook.once:
            self._spend([hook])
        own.background.start(finish())

    def warn_once(self, text: str) -> None:
        self._state.session.warn_once(text, "hook")

    def _show(self, result: HookResult) -> None:
        for message in result.messages:
            self._state.session.emit(Notice(message, "warning", "hook"))
        for remark in result.remarks:
            self.warn_once(remark)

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
            text = (
                "For the rest of this conversation, the agent continues without asking when that hook fails."
            )
            self._state.session.emit(Notice(text, topic="hook"))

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

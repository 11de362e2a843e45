"""The hooks before and after one tool call, and the call as they see it."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.hook_permissions import suggestions
from lsp_agent.agent.hooks import HookRunner, failure_text
from lsp_agent.extensions.hooks.output import HookResult, combined
from lsp_agent.extensions.hooks.runner import matches
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.effects import is_lookup
from lsp_agent.permissions.rule_checks import stays_within, touches
from lsp_agent.settings.hooks import Hook
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Outcome, Tool
from lsp_agent.tools.bash import Bash, command_response

_HEAD_START = 2.0  # Seconds that a question waits for PermissionRequest hooks. Some wait for a person too.

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class CallHooks:
    runner: HookRunner
    root: Path
    tool: Tool
    id: str
    name: str  # With `arguments`, as hooks see them.
    arguments: Json

    @classmethod
    def of(cls, runner: HookRunner, root: Path, tool: Tool, call_id: str, arguments: Json) -> "CallHooks":
        return cls(runner, root, tool, call_id, *tool.hook_input(arguments, root))

    @property
    def fields(self) -> Json:
        return {"tool_name": self.name, "tool_use_id": self.id, "tool_input": self.arguments}

    async def before(self, described: Callable[[], Awaitable[Call]], skill: Json | None) -> HookResult:
        """`described` is asked only for a hook with an `if`. `skill` is the skill that makes the call."""
        hooks = self.runner.select("PreToolUse", self.name)
        if skill and isinstance(self.tool, Bash):
            hooks += self.runner.select("PreSkillShellCommand", self.name)
        if any(hook.condition for hook in hooks):
            hooks = await self._applying(hooks, await described())
        result = await self.runner.run(hooks, self.fields | (skill or {}))
        return combined([result, await self._as_command("PreToolUse")])

    async def asking(
        self,
        call: Call,
        ask: Callable[[], Coroutine[None, None, Answer]],
        rules: Sequence[str] = (),
        *,
        may_approve: bool,
        attended: bool,
        unopposed: Callable[[], Coroutine[None, None, Answer]] | None = None,
    ) -> Answer | HookResult:
        """The user's answer, or a PermissionRequest hook's approval. A hook's refusal raises `Denied`.

        Either withdraws the question. `rules` are what "always" would allow.
        `unopposed` is called in place of `ask` if no hook can still refuse.
        """
        if not self.runner.select("PermissionRequest"):
            return await (unopposed or ask)()
        verdict = asyncio.create_task(self._request(call, rules, may_approve))
        tasks: list[asyncio.Task[Any]] = [verdict]
        try:
            await asyncio.wait(tasks, timeout=_HEAD_START if attended else None)
            if verdict.done() and (approval := verdict.result()):
                return approval
            put = unopposed if unopposed and verdict.done() else ask
            tasks.append(question := asyncio.create_task(put()))
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            if verdict.done() and (approval := verdict.result()) and not question.done():
                return approval
            return await question
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _request(self, call: Call, rules: Sequence[str], may_approve: bool) -> HookResult | None:
        hooks = await self._applying(self.runner.select("PermissionRequest", self.name), call)
        result = await self.runner.run(hooks, self.fields | {"permission_suggestions": suggestions(rules)})
        if not result.blocked:
            result = combined([result, await self._as_command("PermissionRequest")])
        if result.blocked:
            message = f"A PermissionRequest hook denied this call: {result.blocked}"
            raise Denied(message, by="a hook", why=result.blocked)
        if result.decision == "allow" and not may_approve:
            self.runner.warn_once(
                f"A PermissionRequest hook approved a {self.name} call that only you can approve."
            )
        return result if may_approve and result.decision == "allow" else None

    async def may_retry(self, call: Call, reason: str) -> bool:
        """Tells the PermissionDenied hooks."""
        hooks = await self._applying(self.runner.select("PermissionDenied", self.name), call)
        return (await self.runner.run(hooks, self.fields | {"reason": reason})).retry

    def output_hooks(self, call: Call, outcome: Outcome) -> list[Hook]:
        """A PostToolUse hook may act on a success, such as a commit's, so it sees no failed change."""
        hooks = self.runner.select("PostToolUse", self.name)
        if not outcome.is_error and self.tool.shows_output_of(self.arguments):
            hooks += [hook for hook in self.runner.select("PostToolUse", Bash.name) if hook not in hooks]
        if not outcome.is_error:
            return hooks
        looks_up = hooks and call.command and is_lookup(call.command, self.root)
        return [*(hooks if looks_up else ()), *self.runner.select("PostToolUseFailure", self.name)]

    def withheld(self, outcome: Outcome, why: str) -> Outcome:
        """For output that a hook might have redacted."""
        if self.tool.only_reports:
            return outcome
        return Outcome(f"The call ran, but its output is withheld. {why}", is_error=True)

    async def after(
        self, hooks: list[Hook], call: Call, outcome: Outcome, changed: bool, seconds: float
    ) -> tuple[Outcome, list[str]]:
        """What the model gets in place of the outcome, and notes to go with it."""
        if not all(matches(hook, self.name) for hook in hooks):
            # Those for Bash run apart, so the model could get what a hook of the other group redacts.
            hooks = [hook for hook in hooks if not hook.asks_model]
        own = [hook for hook in hooks if matches(hook, self.name)]
        response = self.tool.hook_response(self.arguments, outcome)
        fields: Json = {"tool_response": response, "duration_ms": round(seconds * 1000)}
        fields |= {"error": self.tool.hook_error(outcome), "is_interrupt": False} if outcome.is_error else {}
        result = await self._show(own, call, fields, changed)
        if for_bash := [hook for hook in hooks if hook not in own]:
            command = self.tool.shows_output_of(self.arguments)
            job = replace(self, name=Bash.name, arguments={"command": command, "run_in_background": True})
            fields["tool_response"] = command_response(outcome)
            shown = await job._show(for_bash, Call(Bash.name, command=command), fields, changed)
            result = combined([result, shown])
        sent = [response, fields["tool_response"]]
        notes = [result.context, f"A PostToolUse hook says: {result.blocked}" if result.blocked else ""]
        if result.failures and not self.tool.only_reports:
            reason = failure_text(result.failures)
            title = f"Send the output of {self.name} to the model anyway?"
            firm = any(failure.hook.on_failure == "block" for failure in result.failures)
            if firm or not await self.runner.consent(title, reason, result.failures):
                return self.withheld(outcome, reason), notes
        texts = {_changed_text(value, sent) for value in result.updated_outputs} - {None, outcome.text}
        if len(texts) > 1:  # Each would hold what the other took out.
            return self.withheld(outcome, "Several PostToolUse hooks replaced it, each differently."), notes
        if not texts:
            return outcome, notes
        text = str(texts.pop()).encode(errors="replace").decode()
        seen = outcome.seen if self.tool.only_reports else {}
        text = text if text.strip() else "[No output.]"
        return Outcome(text, outcome.is_error, seen=seen, is_answer=outcome.is_answer), notes

    async def _show(self, hooks: list[Hook], call: Call, fields: Json, changed: bool) -> HookResult:
        return await self.runner.run(await self._applying(hooks, call), self.fields | fields, changed)

    async def _applying(self, hooks: list[Hook], call: Call) -> list[Hook]:
        if not any(hook.condition for hook in hooks):
            return hooks
        return await asyncio.to_thread(lambda: [fit for hook in hooks if (fit := self._fitted(hook, call))])

    def _fitted(self, hook: Hook, call: Call) -> Hook | None:
        """A hook runs if any part of the call meets its `if`, but approves only if the whole call does."""
        root = self.root
        try:
            if hook.condition and not touches(hook.condition, call, root):
                return None
        except UserError as error:
            return replace(hook, fault=f'its "if" is malformed. {str(error).rstrip(".?")}')
        approves = hook.event in ("PreToolUse", "PermissionRequest")
        if hook.condition and approves and not stays_within([hook.condition], call, root):
            return replace(hook, may_approve=False)
        return hook

    async def _as_command(self, event: str) -> HookResult:
        if not (command := self.tool.as_command(self.arguments, self.root)):
            return HookResult()
        hooks = [hook for hook in self.runner.select(event, Bash.name) if not matches(hook, self.name)]
        hooks = [replace(hook, may_approve=False) for hook in hooks]
        hooks = await self._applying(hooks, Call(Bash.name, command=command))
        fields = replace(self, name=Bash.name, arguments={"command": command}).fields
        return replace(await self.runner.run(hooks, fields), updated_input=None)


def _changed_text(value: Any, sent: Sequence[Any]) -> str | None:
    """The text of a replaced output. None if it is as it was sent.

    A response may hold its text in several places, of which the hook may have changed one.
    """
    known, texts = [text for response in sent for text in _texts(response)], _texts(value)
    if changed := [text for text in texts if text not in known]:
        return changed[0]
    return None if any(texts == _texts(response) for response in sent) else texts[0]


def _texts(value: Any) -> list[str]:
    """The text in an output, in any of the shapes that tools have."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return ["\n".join(_texts(item)[0] for item in value)]
    if isinstance(value, dict):
        if "stdout" in value or "stderr" in value:
            return ["\n".join(str(value[key]) for key in ("stdout", "stderr") if value.get(key))]
        if isinstance(first := value.get("startLine"), int) and isinstance(value.get("content"), str):
            return ["\n".join(f"{n}\t{line}" for n, line in enumerate(value["content"].split("\n"), first))]
        keys = ("file", "content", "text", "result", "filenames")
        if texts := [text for key in keys if key in value for text in _texts(value[key])]:
            return texts
    return [json.dumps(value, ensure_ascii=False)]

"""Runs the tool calls of a reply. Whatever happens, each call gets exactly one result."""

import asyncio
import itertools
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.approval import Denied, approve, judge, save_for_command
from lsp_agent.agent.events import Message, ToolCall, ToolOutput, ToolResult
from lsp_agent.agent.hooks import run_hook
from lsp_agent.agent.thread import Thread
from lsp_agent.context.items import first_line
from lsp_agent.conversation.entries import Command, Entry, Feedback, Result, Seen
from lsp_agent.conversation.store import StoreError
from lsp_agent.extensions.hooks import HookResult
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.tasks import give_way
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.arguments import checked
from lsp_agent.tools.base import Action, Outcome, Scope

logger = logging.getLogger(__name__)
SHOWN_RESULT = 4000  # Characters of a result that a front end gets.
_AT_ONCE = 10


def scope_for(thread: Thread, call_id: str) -> Scope:
    project = thread.project
    project.update_shell()
    return Scope(
        call_id=call_id,
        workspace=project.workspace,
        checkpoints=project.checkpoints,
        result_bytes=thread.budget.result_bytes,
        seen=thread.log.seen,
        readable=project.policy.reader(thread.conversation.rules),
        progress=lambda text: None,
        changed=thread.changed_by_tool,
    )


async def run_calls(thread: Thread, calls: Sequence[Json]) -> None:
    """Neighbours that only read run at once; the rest in order."""
    runs = [_Run(thread, call) for call in calls]
    slots = asyncio.Semaphore(_AT_ONCE)
    tasks: list[asyncio.Task[None]] = []

    async def in_slot(run: _Run) -> None:
        async with slots:
            await run.perform()

    try:
        for parallel, group in itertools.groupby(runs, lambda run: run.parallel):
            neighbours = list(group)
            if not parallel or len(neighbours) == 1:
                for run in neighbours:
                    await run.perform()
                    run.record()
                continue
            tasks = [asyncio.create_task(in_slot(run)) for run in neighbours]
            for run, task in zip(neighbours, tasks, strict=True):
                await asyncio.shield(task)  # Cancelled below, each just once.
                run.record()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for run in runs:
            run.record()


def close_open_calls(thread: Thread) -> None:
    """After a crash. Nothing is run again, since nobody knows how far it got."""
    if calls := thread.window.open_calls():
        text = prompt(__file__, "call-lost")
        thread.window.append(*(Result(text, call["id"], call["name"], call["name"], True) for call in calls))


class _Run:
    def __init__(self, thread: Thread, call: Json) -> None:
        self.thread = thread
        self.id: str = call["id"]
        self.name: str = call["name"]
        self.arguments: Json = call["input"]
        if self.name.startswith("mcp__") and not thread.offers(self.name) and thread.offers("McpCall"):
            # Having found a tool by search, a model may well call it by its name.
            self.name, self.arguments = "McpCall", {"name": self.name, "arguments": self.arguments}
        self.tool = thread.tools.get(self.name) if thread.offers(self.name) else None
        self.parallel = bool(self.tool and self.tool.parallel)
        self.title = self.name
        self._outcome: Outcome | None = None
        self._notes: list[str] = []
        self._feedback = ""
        self._paths: list[Path] = []
        self._output = ""
        self._read_only = self._announced = self._started = self._recorded = False

    async def perform(self) -> None:
        try:
            await self._attempt()
        except StoreError:
            raise
        except Denied as error:
            self._outcome, self._feedback = Outcome(str(error), is_error=True), error.feedback
            name, arguments = self._as_hooks_see_it()
            denial = {"tool_name": name, "tool_use_id": self.id, "tool_input": arguments}
            self.thread.conversation.turn.denials.append(denial)
        except (UserError, OSError) as error:
            self._outcome = Outcome(str(error), is_error=True)
        except Exception as error:
            logger.exception("The tool %s failed", self.name)
            self._outcome = Outcome(f"{self.name} failed: {error!r}", is_error=True)

    async def _attempt(self) -> None:
        thread = self.thread
        await give_way()
        action, hook = await self._prepare()
        call = action.call
        verdict = await judge(thread, call, hook)
        written = [*call.writes, *call.removes, *verdict.writes]
        if unseen := thread.instructions.unseen(written) if written else []:
            thread.instructions.touch(written)
            names = ", ".join(shown(path, thread.project.root) for path in unseen)
            raise UserError(prompt(__file__, "call-held", files=names))
        amended = await approve(thread, action, verdict, self.arguments)
        if call.command is not None:
            if not verdict.read_only:
                self._notes.append(await save_for_command(thread))
            thread.log.append(Command(call.command, self.id))
            if thread.role.parent and not verdict.read_only:  # A rewind must know what it cannot restore.
                thread.conversation.log.append(Command(call.command, thread.role.parent))
        # A search passes through folders; only a file in hand brings its instructions.
        self._paths = [path for path in call.reads if not path.is_dir()] + written
        thread.instructions.touch(self._paths)
        self._started, self._read_only = True, verdict.read_only
        self._outcome = outcome = await action.run(amended)
        if thread.window.may_overshoot(
            outcome.text[: thread.budget.result_bytes], thread.budget.result_tokens
        ):
            await thread.project.counter_loaded()
        if not outcome.is_error:
            after = await self._hook(
                "PostToolUse", not verdict.read_only, tool_response=self._response(outcome)
            )
            self._notes += [
                after.context,
                f"A PostToolUse hook says: {after.blocked}" if after.blocked else "",
            ]

    async def _prepare(self) -> tuple[Action, HookResult]:
        if not self.tool:
            raise UserError(f"The tool {self.name} is not available here.")
        self.arguments = checked(self.arguments, self.tool)
        hook = await self._hook("PreToolUse")
        if hook.blocked is not None:
            raise Denied(f"A PreToolUse hook blocked this call: {hook.blocked}")
        self._notes.append(hook.context)
        if hook.updated_input is not None:
            updated = {"arguments": hook.updated_input} if self.name == "McpCall" else hook.updated_input
            self.arguments = checked(self.arguments | updated, self.tool)
        scope = replace(
            scope_for(self.thread, self.id), progress=self._progress, read_only=lambda: self._read_only
        )
        action = await self.tool.prepare(self.arguments, scope)
        self.title = action.title
        self._announce()
        return action, hook

    def _as_hooks_see_it(self) -> tuple[str, Json]:
        if self.name == "McpCall":
            return self.arguments["name"], self.arguments.get("arguments", {})
        if isinstance(path := self.arguments.get("file_path"), str) and not self.name.startswith("mcp__"):
            return self.name, {**self.arguments, "file_path": str(self.thread.project.path(path))}
        return self.name, self.arguments

    def _response(self, outcome: Outcome) -> Json:
        if self.name == "Bash":
            return {"stdout": outcome.text, "stderr": "", "interrupted": False}
        path = self._as_hooks_see_it()[1].get("file_path")
        return {"success": True, "content": outcome.text, **({"filePath": path} if path else {})}

    async def _hook(self, event: str, after_changes: bool = False, **fields: object) -> HookResult:
        name, arguments = self._as_hooks_see_it()
        fields |= {"tool_name": name, "tool_input": arguments, "tool_use_id": self.id}
        return await run_hook(self.thread, event, name, after_changes=after_changes, **fields)

    def _progress(self, text: str) -> None:
        self._output = (self._output + text)[-SHOWN_RESULT:]
        self.thread.emit(ToolOutput(self.id, text))

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            self.thread.emit(ToolCall(self.id, self.name, self.title, self.thread.role.parent))

    def _cancelled(self) -> Outcome:
        if not self._started:
            return Outcome("Cancelled by the user before it ran.", is_error=True)
        output = f" Its last output:\n{self._output}" if self._output else ""
        return Outcome(
            f"Cancelled by the user while it ran. It may have done part of its work.{output}", True
        )

    def record(self) -> None:
        if self._recorded:
            return
        self._recorded = True
        thread, outcome = self.thread, self._outcome or self._cancelled()
        text = "\n\n".join(filter(None, [outcome.text, *self._notes]))
        lasting = bool(self._feedback) or (self.name in ("Skill", "ExitPlanMode") and not outcome.is_error)
        result = Result(
            text=text,
            call_id=self.id,
            tool=self.name,
            title=first_line(self.title, 120),
            is_error=outcome.is_error,
            cap=thread.result_cap(text),
            images=list(outcome.images),
            paths=[str(path) for path in self._paths],
            lasting=lasting,
        )
        seen: list[Entry] = [Seen({str(p): d for p, d in outcome.seen.items()})] if outcome.seen else []
        thread.window.append(result, *seen)
        if self._feedback:
            thread.conversation.log.append(Feedback(self._feedback, f"denying: {result.title}", self.id))
        self._announce()
        item = thread.window.items[-1]
        thread.emit(ToolResult(self.id, head_and_tail(item.entry.text, SHOWN_RESULT), outcome.is_error))
        thread.emit(Message({"role": "user", "content": item.blocks}, thread.role.parent))
        thread.project.status_changed(routine=True)

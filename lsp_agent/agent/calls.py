"""Runs the tool calls of a reply. Whatever happens, each call gets exactly one result."""

import asyncio
import itertools
import logging
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lsp_agent.agent.approval import Denied, approve, judge, save_for_command
from lsp_agent.agent.call_hooks import HookedCall
from lsp_agent.agent.change_hooks import check_config
from lsp_agent.agent.events import Message, ToolCall, ToolOutput, ToolResult
from lsp_agent.agent.file_gate import readable, reads_are_hooked
from lsp_agent.agent.hooks import hooks_for, run_hook
from lsp_agent.agent.thread import Thread
from lsp_agent.agent.trust import ask_for_changed_guards
from lsp_agent.context.items import first_line
from lsp_agent.conversation.entries import Command, Entry, Feedback, Note, Result, Seen
from lsp_agent.conversation.store import StoreError
from lsp_agent.extensions.hook_output import HookResult
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.effects import only_reads
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.tasks import give_way
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.arguments import checked
from lsp_agent.tools.base import Action, Outcome, Scope, Tool
from lsp_agent.workspace.checkpoints import FileChange

logger = logging.getLogger(__name__)
SHOWN_RESULT = 4000  # Characters of a result that a front end gets.
SKILL_CALL = "skill-"  # Begins the id of a call that a skill makes.
_AT_ONCE = 10


def scope_for(thread: Thread, call_id: str) -> Scope:
    project = thread.project
    with project.settings.steady():
        project.update_shell()
        return Scope(
            call_id=call_id,
            workspace=project.workspace,
            checkpoints=project.checkpoints,
            result_bytes=thread.budget.result_bytes,
            seen=thread.log.seen,
            readable=readable(thread),
            progress=lambda text: None,
            changed=thread.changed_by_tool,
            reads_are_hooked=partial(reads_are_hooked, thread),
        )


async def run_calls(thread: Thread, calls: Sequence[Json]) -> None:
    """Neighbours that only read run at once; the rest in order."""
    runs = [_Run(thread, call) for call in calls]
    slots = asyncio.Semaphore(min(_AT_ONCE, thread.project.settings.current().max_parallel_calls or _AT_ONCE))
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
    await _after_batch(thread, runs)


async def run_for_skill(thread: Thread, tool: str, arguments: Json, skill: Json) -> str:
    """A skill's call goes the way of the model's, but its result goes to the skill, not to the window.

    `skill` describes it to hooks. Raises `UserError` if the call did not run.
    """
    call_id, forks = f"{SKILL_CALL}{secrets.token_hex(8)}", thread.conversation.turn.forks
    run = _Run(thread, {"id": call_id, "name": tool, "input": arguments}, skill)
    run.title = f"{tool} {first_line(arguments.get('command', ''))}".strip()  # If a hook blocks it.
    if tool == "Agent":
        forks[call_id] = skill["command_name"]
    try:
        await run.perform()
    finally:
        run.show(run.text)
    if not run.started:
        raise UserError(run.text)
    return run.text


async def _after_batch(thread: Thread, runs: Sequence["_Run"]) -> None:
    if hooks_for(thread, "PostToolBatch"):
        calls = [{**run.hooked.fields, "tool_response": run.text} for run in runs]
        turn = thread.conversation.turn
        result = await run_hook(thread, "PostToolBatch", after_changes=turn.has_changes, tool_calls=calls)
        if result.context:
            thread.window.append(Note(result.context))
        turn.stopped = turn.stopped or result.blocked or ""


def close_open_calls(thread: Thread) -> None:
    """After a crash. Nothing is run again, since nobody knows how far it got."""
    if calls := thread.window.open_calls():
        root, ids = thread.project.root, {call["id"] for call in calls}
        commands = (record.entry for record in thread.log.all(Command) if record.entry.call_id in ids)
        if last := next((c.text for c in reversed(list(commands)) if not only_reads(c.text, root)), None):
            reason = f"the server was killed before it could record what `{first_line(last)}` did"
            thread.changed_by_tool([FileChange.missed(root, reason)])
        text = prompt(__file__, "call-lost")
        thread.window.append(*(Result(text, call["id"], call["name"], call["name"], True) for call in calls))


async def _outcome_of(action: Action, amended: str | None) -> Outcome:
    try:
        return await action.run(amended)
    except (StoreError, Denied):
        raise
    except (UserError, OSError) as error:
        return Outcome(str(error), is_error=True)


class _Run:
    def __init__(self, thread: Thread, call: Json, skill: Json | None = None) -> None:
        self.thread = thread
        self._skill = skill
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
        self._read_only = self._announced = self.started = self._recorded = False

    async def perform(self) -> None:
        try:
            await self._attempt()
        except StoreError:
            raise
        except Denied as error:
            self._outcome, self._feedback = Outcome(str(error), is_error=True), error.feedback
            self.thread.conversation.turn.denials.append(self.hooked.fields)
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
        if unseen := thread.instructions.unseen(written) if written and not self._skill else []:
            thread.instructions.touch(written)
            names = ", ".join(shown(path, thread.project.root) for path in unseen)
            raise UserError(prompt(__file__, "call-held", files=names))
        ask = partial(approve, thread, action, verdict, self.arguments, hook.failures)
        amended = await self.hooked.unless_refused(call, ask) if verdict.decision == "ask" else None
        if call.command is not None:
            if not verdict.read_only:
                self._notes.append(await save_for_command(thread))
            thread.log.append(Command(call.command, self.id))
            if thread.role.parent and not verdict.read_only:  # A rewind must know what it cannot restore.
                thread.conversation.log.append(Command(call.command, thread.role.parent))
        # A search passes through folders; only a file in hand brings its instructions.
        self._paths = [path for path in call.reads if not path.is_dir()] + written
        thread.instructions.touch(self._paths)
        self.started, self._read_only = True, verdict.read_only
        run = partial(_outcome_of, action, amended)
        asks = self.name == "ExitPlanMode"  # It puts its own question.
        self._outcome = outcome = await (self.hooked.unless_refused(call, run) if asks else run())
        await self._after(call, outcome)
        budget = thread.budget
        if thread.window.may_overshoot(self._outcome.text[: budget.result_bytes], budget.result_tokens):
            await thread.project.counter_loaded()

    async def _after(self, call: Call, outcome: Outcome) -> None:
        hooked = self.hooked
        if not (hooks := hooked.output_hooks(call, outcome)):
            return
        # Until the hooks have answered, a cancel must not record what they would take out.
        paths, self._paths = self._paths, self._paths if call.writes or call.removes else []
        self._outcome = hooked.withheld(outcome, "Its PostToolUse hooks did not finish.")
        self._outcome, notes = await hooked.after(hooks, call, outcome, changed=not self._read_only)
        self._notes += notes
        if self._outcome is outcome:  # Otherwise compaction would read the file again, whole.
            self._paths = paths

    async def _prepare(self) -> tuple[Action, HookResult]:
        thread, tool = self.thread, self.tool
        if not tool:
            raise UserError(f"The tool {self.name} is not available here.")
        if reason := thread.conversation.turn.stopped:
            raise UserError(f"This call did not run, because a hook ended the turn: {reason}")
        self.arguments = checked(self.arguments, tool)
        await check_config(thread)
        await ask_for_changed_guards(thread)

        async def described() -> Call:
            return (await self._action(tool)).call

        hook = await self.hooked.before(described, self._skill)
        if hook.blocked is not None:
            raise Denied(f"A PreToolUse hook blocked this call: {hook.blocked}")
        self._notes.append(hook.context)
        if hook.updated_input is not None:
            self.arguments = checked(self._updated(hook.updated_input, tool), tool)
        if self.name == "Agent" and self.arguments.get("isolation"):
            thread.project.warn_once("A subagent did not run: `isolation` is not supported.")
        action = await self._action(tool)
        if self._skill:
            action = replace(action, title=f"{action.title} (for the skill {self._skill['command_name']})")
        self.title = action.title
        self._announce()
        return action, hook

    def _updated(self, update: Json, tool: Tool) -> Json:
        """A whole set of arguments replaces the old one, so that a hook can take one away."""
        if self.name == "McpCall":
            return self.arguments | {"arguments": update}
        return update if update.keys() >= set(tool.schema.get("required", ())) else self.arguments | update

    async def _action(self, tool: Tool) -> Action:
        scope = scope_for(self.thread, self.id)
        scope = replace(scope, progress=self._progress, read_only=lambda: self._read_only)
        action = await tool.prepare(self.arguments, scope)
        return replace(action, call=replace(action.call, arguments=self.hooked.arguments))

    @property
    def hooked(self) -> HookedCall:
        return HookedCall.of(self.thread, self.id, self.name, self.arguments)

    def _progress(self, text: str) -> None:
        self._output = (self._output + text)[-SHOWN_RESULT:]
        self.thread.emit(ToolOutput(self.id, text))

    def _announce(self) -> None:
        if not self._announced:
            self._announced = True
            self.thread.emit(ToolCall(self.id, self.name, self.title, self.thread.role.parent))

    def _cancelled(self) -> Outcome:
        if not self.started:
            return Outcome("Cancelled by the user before it ran.", is_error=True)
        output = f" Its last output:\n{self._output}" if self._output else ""
        return Outcome(
            f"Cancelled by the user while it ran. It may have done part of its work.{output}", True
        )

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [(self._outcome or self._cancelled()).text, *self._notes]))

    def show(self, text: str) -> None:
        self._announce()
        is_error = not self._outcome or self._outcome.is_error
        self.thread.emit(ToolResult(self.id, head_and_tail(text, SHOWN_RESULT), is_error))

    def record(self) -> None:
        if self._recorded:
            return
        self._recorded = True
        thread, outcome = self.thread, self._outcome or self._cancelled()
        text = self.text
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
        item = thread.window.items[-1]
        self.show(item.entry.text)
        thread.emit(Message({"role": "user", "content": item.blocks}, thread.role.parent))
        thread.project.status_changed(routine=True)

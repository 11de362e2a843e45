"""Starts tool calls: those of a reply, of a skill, and for an attachment. Each call gets one result."""

import asyncio
import itertools
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lsp_agent.agent.call import ToolRun
from lsp_agent.agent.caller import Caller
from lsp_agent.agent.edit_series import EditSeries
from lsp_agent.agent.guards import Guards
from lsp_agent.agent.preparing import foresee
from lsp_agent.agent.row_results import SHOWN_RESULT
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.stored_rows import row_entry, stored, without_diffs
from lsp_agent.api.events import ApiMessage, StatusChanged
from lsp_agent.checks.check import Check
from lsp_agent.context.items import first_line
from lsp_agent.context.repeats import as_repeat
from lsp_agent.log.entries import Entry, Feedback, Note, Output, Result, Seen
from lsp_agent.log.seen import none_read
from lsp_agent.permissions.effects import Flow
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Outcome, Tool
from lsp_agent.tools.bash import Bash
from lsp_agent.tools.dependents import check_dependents
from lsp_agent.tools.edit import Edit
from lsp_agent.tools.mcp_call import McpCall
from lsp_agent.tools.notebook_edit import NotebookEdit
from lsp_agent.tools.read import Read
from lsp_agent.tools.write import Write

SKILL_CALL = "skill-"  # Begins the id of a call that a skill makes.
_AT_ONCE = 10
_EDITS = (Edit, Write, NotebookEdit)


class Calls:
    def __init__(self, state: AgentState, guards: Guards) -> None:
        self._state = state
        self._guards = guards

    async def run_for_model(self, calls: Sequence[Json]) -> None:
        """Neighbours that only read run at once; the rest in order."""
        series = EditSeries()
        runs = [self._run_of(call, self._caller_in(series, call)) for call in calls]
        unrecorded = dict.fromkeys(runs)
        most = self._state.checkout.settings.current().max_parallel_calls or _AT_ONCE
        slots = asyncio.Semaphore(min(_AT_ONCE, most))
        tasks: list[asyncio.Task[None]] = []

        async def in_slot(run: ToolRun) -> None:
            async with slots:
                await run.perform()

        def record(run: ToolRun) -> None:
            del unrecorded[run]
            self._record(run)

        try:
            for parallel, group in itertools.groupby(runs, lambda run: run.tool and run.tool.parallel):
                neighbours = list(group)
                if not parallel or len(neighbours) == 1:
                    for run in neighbours:
                        await run.perform()
                        record(run)
                    continue
                tasks = [asyncio.create_task(in_slot(run)) for run in neighbours]
                for run, task in zip(neighbours, tasks, strict=True):
                    await asyncio.shield(task)  # Cancelled below, each just once.
                    record(run)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            for run in list(unrecorded):
                record(run)
        await self._check_dependents(runs)
        await self._after_batch(runs)

    async def run_for_skill(
        self, call_id: str, tool: str, arguments: Json, skill: Json, folds: bool = False
    ) -> str:
        """The result goes to the skill, not to the window. Raises `UserError` if there is none."""
        run = self._run_of({"id": call_id, "name": tool, "input": arguments}, Caller(skill))
        try:
            await run.perform()
        finally:
            self._end(run)
        if not run.started or (tool != Bash.name and run.failed):
            raise UserError(run.outcome.text)
        return self.shortened(run) if folds else run.outcome.text

    def shortened(self, run: ToolRun, most_chars: int = 0) -> str:
        """The output of a call that has no result in the window. If part is left out, the log keeps all."""
        log, text = self._state.log, run.outcome.text
        number = log.last_id + 1
        short = run.folded(number) or text
        if most_chars:
            short = head_and_tail(short, most_chars, f"Recall with id {number} returns all of it")
        if short != text:
            log.append(Output(text, run.id, first_line(run.row.call.title, 120)))
        return short

    async def run_for_check(self, check: Check, command: str) -> ToolRun:
        return await self.run_command(f"check-{secrets.token_hex(8)}", command, Caller(check=check))

    async def run_command(self, call_id: str, command: str, caller: Caller) -> ToolRun:
        """The result goes to the caller, not to the window. The model need not have the tool."""
        tool = Bash(self._state.environment.shell, self._state.checkout.shell_variables())
        arguments = {"command": command, "timeout": tool.timeouts.longest}
        call = {"id": call_id, "name": tool.name, "input": arguments}
        run = ToolRun(self._state, self._guards, tool, call, caller)
        try:
            await run.perform()
        finally:
            self._end(run)
        return run

    async def run_for_attachment(self, tool: Tool, arguments: Json, caller: Caller) -> Outcome:
        """The model need not have the tool. Raises `UserError` if there is nothing to attach."""
        call = {"id": f"attach-{secrets.token_hex(8)}", "name": tool.name, "input": arguments}
        run = ToolRun(self._state, self._guards, tool, call, caller)
        await run.perform()
        if (outcome := run.outcome).is_error:
            raise UserError(outcome.text)
        return outcome

    def _caller_in(self, series: EditSeries, call: Json) -> Caller:
        state = self._state
        if not (state.options.editor and isinstance(tool := state.tool_called(call["name"]), _EDITS)):
            return Caller()
        series.add(call["id"], partial(foresee, state, self._guards, tool, call))
        return Caller(series=series)

    def _run_of(self, call: Json, caller: Caller) -> ToolRun:
        state, name = self._state, call["name"]
        if name == "Task":  # Claude Code's earlier name for it.
            call = call | {"name": "Agent"}
        if name.startswith("mcp__") and not state.offers(name) and state.offers(McpCall.name):
            # Having found a tool by search, a model may well call it by its name.
            call = call | {"name": McpCall.name, "input": {"name": name, "arguments": call["input"]}}
        tool = state.tool_called(call["name"])
        return ToolRun(state, self._guards, tool, call, caller)

    def _end(self, run: ToolRun) -> None:
        """For a call that has no result in the window."""
        state, result = self._state, run.result()
        run.row.end(result)
        printed = Flow.of(run.arguments.get("command", ""), state.root).shown
        if not self._guards.files.may_quote(*printed):
            result = replace(result, preview="")
        state.log.append(row_entry(run.row.call, result, state.environment.rows.take(run.id)))

    def _record(self, run: ToolRun) -> None:
        state, outcome = self._state, run.outcome
        folded = run.folded(state.log.last_id + 1)
        call, shown = run.row.call, run.result()
        title = first_line(call.title, 120)
        # A diff has lines that a hook might keep from a Read.
        is_guarded = shown.edits and self._guards.files.reads_are_hooked()
        row = stored(call, without_diffs(shown) if is_guarded else shown, title)
        result = Result(
            text=outcome.text,
            call_id=run.id,
            tool=run.name,
            title=title,
            is_error=run.failed,
            cap=state.result_cap(folded or outcome.text, outcome.max_bytes),
            folded=folded,
            images=list(outcome.images),
            paths=[str(path) for path in run.paths],
            lasting=bool(run.quotes_user or (run.tool and run.tool.keeps_result and not outcome.is_error)),
            row=row | state.environment.rows.take(run.id),
        )
        if run.name == Read.name:
            result = as_repeat(result, state.window.items)
        is_cut = result.cap and run.name == Read.name
        known = {str(path): none_read(each) if is_cut else each for path, each in outcome.seen.items()}
        seen: list[Entry] = [Seen(known)] if known else []
        state.window.append(result, *seen)
        if run.feedback:
            state.choices.log.append(Feedback(run.feedback, f"denying: {result.title}", run.id))
        item = state.window.items[-1]
        run.row.end(replace(shown, text=head_and_tail(item.entry.text, SHOWN_RESULT)))
        details = (
            run.tool.hook_response(run.arguments, outcome)
            if run.tool and not run.failed
            else f"Error: {outcome.text}"
        )
        state.session.emit(ApiMessage({"role": "user", "content": item.blocks}, state.role.parent, details))
        state.session.emit(StatusChanged(routine=True))

    async def _check_dependents(self, runs: Sequence[ToolRun]) -> None:
        state, files = self._state, self._guards.files
        edits = [edit for run in runs for edit in run.outcome.edits]
        if not edits or state.turn.stopped or files.reads_are_hooked():
            return
        if note := await check_dependents(edits, state.checkout.workspace, files.for_many()):
            state.window.append(Note(note))

    async def _after_batch(self, runs: Sequence[ToolRun]) -> None:
        hooks, turn = self._guards.hooks, self._state.turn
        if hooks.select("PostToolBatch"):
            await turn.follow_ups.finish()
            calls = [{**run.hook_fields, "tool_response": run.outcome.text} for run in runs]
            result = await hooks.fire("PostToolBatch", after_changes=bool(turn.changed), tool_calls=calls)
            if result.context:
                self._state.window.append(Note(result.context))
            turn.stopped = turn.stopped or result.blocked or ""

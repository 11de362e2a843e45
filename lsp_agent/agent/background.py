"""Subagents that work while the main agent goes on. Their turn ends only when they have."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from lsp_agent.agent.row_results import result_of
from lsp_agent.agent.stored_rows import row_entry
from lsp_agent.agent.supervisor import Supervisor
from lsp_agent.api.events import Notice, Offer, ToolCall
from lsp_agent.log.entries import Choice
from lsp_agent.log.log import Log
from lsp_agent.log.store import StoreError
from lsp_agent.system.errors import UserError
from lsp_agent.tools.agent import UNFINISHED, AgentTool
from lsp_agent.tools.facts import Facts
from lsp_agent.workspace.checkpoints import uninterrupted

logger = logging.getLogger(__name__)
MOST_RUNNING = 10
STOPPED = "It may have done part of its work."
_STARTED = "background subagents"  # A choice in the log: how many the conversation has started.


@dataclass
class BackgroundRun:
    id: str
    title: str
    call_id: str
    log: Log
    task: asyncio.Task[str]
    state: str = "running"
    answer: str = ""
    stopped_by: str = ""  # As the main agent is told.
    began: float = field(default_factory=time.monotonic)

    @property
    def running(self) -> bool:
        return self.state == "running"

    def cancel(self, by: str = "The user") -> None:
        if not self.stopped_by:  # A second cancel would cut its tidying short.
            self.stopped_by = by
            self.task.cancel()

    async def stop(self, by: str = "The user") -> None:
        self.cancel(by)
        await asyncio.wait([self.task])


class Background:
    def __init__(self, session: Supervisor, log: Log) -> None:
        self._session, self._log = session, log
        self.runs: list[BackgroundRun] = []
        self._untold: list[BackgroundRun] = []

    def running(self) -> list[BackgroundRun]:
        return [run for run in self.runs if run.running]

    def find(self, id: str) -> BackgroundRun | None:
        return next((run for run in self.runs if run.id == id), None)

    def take_lost_calls(self) -> set[str]:
        """The Agent calls whose subagents were at work when the server was killed."""
        if lost := set(self._log.choice(self._running_key, ())) - {run.call_id for run in self.runs}:
            self._log_running()
        return lost

    @property
    def _running_key(self) -> str:
        return f"background calls of {self._log.id}"  # A fork copies the choice, and has lost nothing.

    def _log_running(self) -> None:
        self._log.append(Choice(self._running_key, [run.call_id for run in self.running()]))

    def has_call(self, call_id: str) -> bool:
        return any(run.call_id == call_id for run in self.runs)

    def start(
        self, title: str, call_id: str, log: Log, work: Callable[[], Coroutine[Any, Any, str]], most: int
    ) -> BackgroundRun:
        if len(self.running()) >= most:
            raise UserError(f"No more than {most} subagents may run in the background. Wait for an answer.")
        self._log.append(Choice(_STARTED, number := self._log.choice(_STARTED, 0) + 1))
        run = BackgroundRun(f"a{number}", title, call_id, log, self._session.start(work()))
        run.task.add_done_callback(lambda _: self._ended(run))
        self.runs.append(run)
        self._log_running()
        return run

    @property
    def has_answers(self) -> bool:
        return bool(self._untold)

    def take_ended(self) -> list[BackgroundRun]:
        """Those whose answers the main agent has yet to get."""
        ended, self._untold = self._untold, []
        return ended

    async def wait_for_news(self) -> bool:
        """Waits until one has ended or the user has written. False if there is nothing to wait for."""
        if self._untold or not (running := self.running()):
            return bool(self._untold)
        self._tell_waiting("You can send more messages meanwhile.")
        message = asyncio.create_task(self._session.message_waits())
        try:
            awaited: list[asyncio.Task[Any]] = [message, *(run.task for run in running)]
            await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        finally:
            message.cancel()
        return True

    async def finish(self, reason: str) -> None:
        """The main agent cannot go on, but their work is not thrown away."""
        if running := self.running():
            self._tell_waiting(f"The main agent has stopped: {reason}")
            await asyncio.wait([run.task for run in running])

    async def stop(self) -> None:
        if running := self.running():
            for run in running:
                run.cancel()
            await uninterrupted(asyncio.wait([run.task for run in running]), patience=None)

    def _tell_waiting(self, more: str) -> None:
        running = self.running()
        names = ", ".join(f"{run.id} ({run.title})" for run in running)
        offers = [Offer(f"Stop {run.id}", f"/jobs stop {run.id}", run.title) for run in running]
        text = f"Waiting for the background subagent{'s' * (len(running) > 1)} {names}. {more}"
        self._session.emit(Notice(text, topic="subagent", offers=offers))

    def _ended(self, run: BackgroundRun) -> None:
        if run.task.cancelled():
            run.answer = f"{UNFINISHED} {STOPPED}"
        elif error := run.task.exception():
            if not isinstance(error, UserError | OSError):
                logger.error("A background subagent failed", exc_info=error)
            run.answer = f"{UNFINISHED} {error}"
        else:
            run.answer = run.task.result()
        failed = run.answer.startswith(UNFINISHED)
        run.state = "done" if not failed else "stopped" if run.stopped_by else "failed"
        if run.state == "stopped":
            run.answer = run.answer.replace(UNFINISHED, f"{UNFINISHED} {run.stopped_by} stopped it.", 1)
        self._untold.append(run)
        facts = Facts("cancelled", "stopped") if run.state == "stopped" else AgentTool.success({}, run.answer)
        result = result_of(run.call_id, run.answer, failed, facts, seconds=time.monotonic() - run.began)
        self._session.emit(result)
        with suppress(StoreError):  # The loop reports it, when it logs the answer.
            call = ToolCall(run.call_id, AgentTool.name, run.title, kind=AgentTool.kind)
            self._log.append(replace(row_entry(call, result, {}), replaces=True))
            self._log_running()

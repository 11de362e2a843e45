"""Decides when each message runs: at once, at the running turn's next step, or when that has ended."""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from lsp_agent.agent.admission import Submission, check_size
from lsp_agent.agent.asides import answer_aside
from lsp_agent.agent.change_hooks import model_switch
from lsp_agent.agent.commands.invocation import Aside, Invocation, Retry
from lsp_agent.agent.commands.routing import handler_for, route
from lsp_agent.agent.commands.table import Command
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Notice, Offer, Output, Prompt, TurnEnd
from lsp_agent.agent.fullness import offer_at_turn_end
from lsp_agent.agent.loop import Ending
from lsp_agent.agent.requests import Request
from lsp_agent.agent.turns import KEPT, Turns
from lsp_agent.conversation.entries import Choice, Queued
from lsp_agent.model.types import ModelError, NoCredentials
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks

logger = logging.getLogger(__name__)
_RETRY = Offer("Retry", "/retry")


@dataclass(eq=False)
class Job:
    request: Request
    future: asyncio.Future[TurnEnd]
    work: Submission | tuple[Command, str] | Retry | None = None

    def finish(self, ending: Ending) -> None:
        if not self.future.done():
            self.future.set_result(TurnEnd([self.request.id], ending.outcome, ending.text))


class Dispatcher:
    def __init__(self, current: Current, tasks: Tasks, on_idle: Callable[[], None]) -> None:
        self._current = current
        self._tasks = tasks
        self._on_idle = on_idle
        self._emit = current.project.emit
        self._turns = Turns()
        self._queue: deque[Job] = deque()
        self._running: list[Job] = []  # The job in hand, and those that joined its turn.
        self._worker: asyncio.Task[None] | None = None
        self._cancellable: set[asyncio.Task[Ending]] = set()
        self._beside = 0  # Side questions and commands under way.

    @property
    def busy(self) -> bool:
        return bool(self._worker or self._beside)

    def waiting(self) -> list[Prompt]:
        submissions = (job.work for job in self._queue if isinstance(job.work, Submission))
        return [Prompt(each.request.id, each.words, queued=True) for each in submissions]

    def submit(self, request: Request) -> asyncio.Future[TurnEnd]:
        job = Job(
            replace(request, id=request.id or secrets.token_hex(4)),
            asyncio.get_running_loop().create_future(),
        )
        try:
            job.work = work = route(job.request, self._current.project)
            if isinstance(work, tuple) and work[0].when == "now" and not self._switch_ahead():
                self._run_beside(job, self._command(job, *work))
            elif isinstance(work, Submission) and request.action == "explain" and self._worker:
                self._run_beside(job, self._aside(work))
            else:
                self._enqueue(job)
        except UserError as error:
            self._end([job], self._failure(error))
        self._current.project.status_changed()
        return job.future

    def cancel(self) -> None:
        """Stops all that is under way. A waiting message stays in the log, and goes with the next prompt."""
        for task in self._cancellable:
            task.cancel()
        self._cancellable.clear()  # A second cancel must not cut the first one's tidying short.
        waiting, self._queue = list(self._queue), deque()
        kept = False
        for job in waiting:
            if isinstance(job.work, Submission):
                with suppress(UserError):
                    self._log(job.work)
                    kept = True
            job.finish(Ending("cancelled"))
        if kept:
            self._emit(KEPT)

    async def settled(self) -> None:
        if self._worker:
            await asyncio.wait([self._worker])

    def _switch_ahead(self) -> bool:
        """Whether a command that changes the conversation comes before anything sent now."""
        works = (job.work for job in [*self._running, *self._queue])
        return any(isinstance(work, tuple) and work[0].when == "switch" for work in works)

    def _log(self, submission: Submission) -> None:
        if not submission.queued:
            thread = self._current.thread
            for block in thread.project.settings.current().blocks:
                if block.what == "prompts":
                    raise UserError(block.reason)
            check_size(thread, submission.words)
            resumable = [Choice("name", "")] if thread.log.choice("name") is None else []
            submission.queued = thread.log.append(Queued(submission.words), *resumable)[0].id
            self._turns.hold(thread, submission)

    def _enqueue(self, job: Job) -> None:
        if isinstance(job.work, Submission):
            if not self._switch_ahead():
                self._log(job.work)
            if self._worker:
                job.work.waited = True
                self._emit(Prompt(job.request.id, job.work.words, queued=True))
        elif isinstance(job.work, tuple) and any(isinstance(each.work, Submission) for each in self._running):
            self._emit(Notice(f"/{job.work[0].name} will run when this turn has ended."))
        self._queue.append(job)
        self._worker = self._worker or self._tasks.start(self._work())

    async def _work(self) -> None:
        try:
            while self._queue:
                self._running = [self._queue.popleft()]
                ending = await self._ending_of(self._start(self._perform(self._running[0])))
                self._end(self._running, ending)
                self._running = []
        finally:
            self._worker = None
            self._current.project.status_changed()
        self._on_idle()

    def _start(self, work: Coroutine[Any, Any, Ending]) -> asyncio.Task[Ending]:
        task = asyncio.create_task(work)
        self._cancellable.add(task)
        task.add_done_callback(self._cancellable.discard)
        return task

    async def _ending_of(self, task: asyncio.Task[Ending]) -> Ending:
        await asyncio.wait([task])
        if task.cancelled():
            return Ending("cancelled")
        return self._failure(error) if (error := task.exception()) else task.result()

    def _failure(self, error: BaseException) -> Ending:
        text = str(error)
        if not isinstance(error, UserError | OSError):
            logger.error("The agent failed", exc_info=error)
            text = f"lsp-agent hit a fault of its own: {error!r}. The conversation is saved."
        topic = "credentials" if isinstance(error, NoCredentials) else ""
        in_turn = any(not isinstance(job.work, tuple) for job in self._running)
        self._emit(
            Notice(text, "error", topic, [_RETRY] if in_turn and isinstance(error, ModelError) else [])
        )
        return Ending("error", text)

    def _end(self, jobs: list[Job], ending: Ending, aside: bool = False) -> None:
        if ending.outcome in ("max_turns", "max_budget"):
            self._emit(Notice(ending.text, "warning"))
        if isinstance(jobs[0].work, Submission | Retry):
            self._emit(TurnEnd([job.request.id for job in jobs], ending.outcome, ending.text, aside))
            if not aside:
                offer_at_turn_end(self._current.thread)
        for job in jobs:
            job.finish(ending)

    def _run_beside(self, job: Job, work: Coroutine[Any, Any, Ending]) -> None:
        task = self._start(work)

        async def watch() -> None:
            ending = await self._ending_of(task)
            self._beside -= 1
            if job.work:  # Or it has become a prompt, and ends with its turn.
                self._end([job], ending, aside=True)
            self._current.project.status_changed()

        self._beside += 1
        self._tasks.start(watch())

    async def _perform(self, job: Job) -> Ending:
        if isinstance(job.work, tuple):
            return await self._command(job, *job.work)
        first = job.work if isinstance(job.work, Submission) else None
        if first:
            self._log(first)
        return await self._turns.run(self._current.thread, first, self._take_waiting)

    def _take_waiting(self) -> list[Submission]:
        taken = []
        while self._queue and isinstance(work := self._queue[0].work, Submission):
            self._log(work)
            self._running.append(self._queue.popleft())
            taken.append(work)
        return taken

    async def _command(self, job: Job, command: Command, argument: str) -> Ending:
        call = Invocation(self._current, command.name, argument, job.request)
        async with model_switch(self._current.thread) if command.name in ("model", "fast") else nullcontext():
            result = await handler_for(command)(call)
        if isinstance(result, Output):
            self._emit(result)
            return Ending("done", result.text)
        if isinstance(result, Aside):
            job.work = result.submission
            return await self._aside(result.submission)
        if job in self._running:
            job.work = result
            return await self._perform(job)
        self._enqueue(Job(job.request, job.future, result))
        job.work = None
        return Ending("done")

    async def _aside(self, submission: Submission) -> Ending:
        return Ending("done", await answer_aside(self._current.thread, submission))

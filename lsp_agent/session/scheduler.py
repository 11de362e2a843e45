"""Decides when each request runs: at once, at the running turn's next step, or when that has ended."""

import asyncio
import logging
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.message import Message
from lsp_agent.agent.turn import Ending
from lsp_agent.api.events import Emit, Notice, Offer, Output, Prompt, StatusChanged, Withdrawn
from lsp_agent.api.requests import Request
from lsp_agent.model.types import ModelError, NoCredentials, NoKey
from lsp_agent.project.indexer import Indexer
from lsp_agent.session.inbox import Inbox
from lsp_agent.session.turn_summary import summed_up
from lsp_agent.session.work import Aside, CommandRun, Retry, Submission, Work
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks

logger = logging.getLogger(__name__)
_RETRY = Offer("Retry", "/retry")
_KEPT = Notice(
    "Your waiting message is kept, and will be sent with your next prompt.",
    offers=[Offer("Send now", "/retry")],
)
_SET_THE_KEY = "Set ANTHROPIC_API_KEY, and start the editor again."
_CANCELLED = Ending("cancelled")


class Scheduler:
    def __init__(self, agent: Agent, indexer: Indexer, emit: Emit) -> None:
        self._agent = agent
        self._indexer = indexer
        self._emit = emit
        self._inbox = Inbox(agent)
        self._tasks = Tasks()
        self._queue: deque[Submission] = deque()
        self._running: list[Submission] = []  # The one in hand, and those that joined its turn.
        self._taken: list[Message] = []  # The running turn has these, so they can no longer be changed.
        self._worker: asyncio.Task[None] | None = None
        # Each piece of work is a task that a cancel may stop. Another task waits for it and reports its end.
        self._reporters: dict[asyncio.Task[Any], asyncio.Task[Any] | None] = {}
        self._cancellable: set[asyncio.Task[Any]] = set()
        self._beside = 0  # Side questions and commands under way.
        self._stopped = False
        self._queue_changed = asyncio.Event()

    @property
    def busy(self) -> bool:
        return bool(self._worker or self._beside)

    @property
    def in_turn(self) -> bool:
        """Whether a new message would have to wait for the model."""
        return any(isinstance(each.work, Message | Retry) for each in (*self._running, *self._queue))

    def submit(self, submission: Submission, work: Work) -> None:
        submission.work = work
        timing = work.timing if isinstance(work, CommandRun) else None
        try:
            if timing == "always" or (timing == "now" and not self._exclusive_ahead()):
                self._run_beside(submission, counts=timing == "now")
            else:
                self._enqueue(submission)
        except UserError as error:
            self.reject(submission, error)
        self._emit(StatusChanged())

    def reject(self, submission: Submission, error: UserError) -> None:
        self._end([submission], self._failure(error))

    # The queue, as the user sees and changes it.

    def waiting(self) -> list[Request]:
        """Messages, by their words, and the commands among them."""
        queue = [each.work if isinstance(each.work, Message) else each.request for each in self._queue]
        return [
            Request(each.words, id=each.request.id) if isinstance(each, Message) else each
            for each in (*self.left_over(), *queue)
        ]

    def left_over(self) -> list[Message]:
        """Those that a cancel, a failure or a crash kept from joining. The next turn takes them."""
        coming = [each.work for each in (*self._running, *self._queue)]
        return [each for each in self._inbox.messages() if each not in coming]

    def waiting_prompts(self) -> list[Prompt]:
        return [Prompt(each.request.id, each.words, queued=True) for each in self._inbox.messages()]

    def waiting_message(self, id: str) -> Message:
        for message in self._inbox.messages():
            if message.request.id == id and message not in self._taken:
                return message
        raise UserError("That message is no longer waiting.")

    def entry_of(self, id: str) -> int:
        return self._inbox.entry_of(id)

    def replace(self, old: Message, new: Message) -> None:
        self._inbox.replace(old, new)
        for submission in self._queue:
            if submission.work is old:
                submission.request, submission.work = new.request, new
        self._emit(Prompt(new.request.id, new.words, queued=True))

    def withdraw(self, id: str) -> None:
        submission = next((each for each in self._queue if each.request.id == id), None)
        if not (submission and isinstance(submission.work, CommandRun | Retry)):
            self._inbox.remove(self.waiting_message(id))
        if submission:
            self._queue.remove(submission)
            submission.finish(_CANCELLED)
            self._queue_changed.set()
        self._emit(Withdrawn(id))

    def take_messages(self) -> list[Message]:
        """For the running turn's next step."""
        taken = []
        while message := self._next_to_join():
            self._running.append(self._queue.popleft())
            taken.append(message)
        self._taken += taken
        return taken

    async def message_waits(self) -> None:
        while not self._next_to_join():
            self._queue_changed.clear()
            await self._queue_changed.wait()

    def _next_to_join(self) -> Message | None:
        """A `!command` waits for the end of the turn, so that it does not meet half-done work."""
        work = self._queue[0].work if self._queue else None
        return work if isinstance(work, Message) and not work.command else None

    # Stopping.

    def cancel(self) -> None:
        """Stops all that is under way. Waiting commands still run, and messages wait for the next prompt."""
        for task in self._cancellable:
            task.cancel()
        self._cancellable.clear()  # A second cancel must not cut the first one's tidying short.
        waiting, self._queue = list(self._queue), deque()
        kept = False
        for submission in waiting:
            submission.held = True
            if self._drop_command(submission):
                submission.finish(_CANCELLED)
            elif not isinstance(submission.work, Message) or self._exclusive_ahead():
                self._queue.append(submission)
            else:
                kept = True
                if not submission.shown:
                    self._emit(Prompt(submission.request.id, submission.work.words, queued=True))
                submission.finish(_CANCELLED)
        if kept and not self._stopped:
            self._emit(_KEPT)

    def _drop_command(self, submission: Submission) -> bool:
        """A `!command` that missed its turn must not run with some later prompt."""
        work = submission.work
        if not (isinstance(work, Message) and work.command):
            return False
        with suppress(UserError):
            if work in self._inbox.messages():
                self._inbox.remove(work)
                self._emit(Withdrawn(submission.request.id))
                self._emit(Notice(f"Your command did not run:\n{work.words}"))
        return True

    def take_queue(self) -> list[Submission]:
        """What was sent after the running `exclusive` command, for the conversation that takes over."""
        waiting, self._queue = list(self._queue), deque()
        for submission in waiting:
            if isinstance(submission.work, Message):
                self._inbox.remove(submission.work)
                self._emit(Withdrawn(submission.request.id))
        return waiting

    def stop(self) -> None:
        """For good. A command that closes its own conversation is left to finish."""
        self._stopped = True
        if own := asyncio.current_task():
            self._cancellable.discard(own)
            self._reporters.pop(own, None)
        self.cancel()
        while self._queue:
            self._queue.popleft().finish(_CANCELLED)

    async def wait(self) -> None:
        if reporters := [task for task in self._reporters.values() if task]:
            await asyncio.wait(reporters)

    # Running.

    def _exclusive_ahead(self) -> bool:
        return any(each.is_exclusive for each in (*self._running, *self._queue))

    def _enqueue(self, submission: Submission) -> None:
        work = submission.work
        if isinstance(work, Message):
            self._inbox.add(work)
            if self._worker or submission.held:
                submission.shown = True
                self._emit(Prompt(submission.request.id, work.words, queued=True))
        if any(isinstance(each.work, Message) for each in self._running):
            if isinstance(work, CommandRun):
                self._emit(Notice(f"/{work.name} will run when this turn has ended."))
            elif isinstance(work, Message) and work.command:
                self._emit(Notice("Your command will run when this turn has ended."))
        self._queue.append(submission)
        self._queue_changed.set()
        self._worker = self._worker or self._tasks.start(self._work_off_queue())

    async def _work_off_queue(self) -> None:
        try:
            with self._indexer.paused():
                while self._queue:
                    self._running = [first := self._queue.popleft()]
                    task = self._start(self._perform(first), self._worker)
                    ending = await self._ending_of(task, first)
                    self._drop_command(first)
                    self._end(self._running, ending)
                    self._running, self._taken = [], []
        finally:
            self._worker = None
            self._emit(StatusChanged())

    def _run_beside(self, submission: Submission, counts: bool) -> None:
        async def report() -> None:
            ending = await self._ending_of(task, submission)
            self._beside -= counts
            if isinstance(work := submission.work, Message | Retry) and not self._stopped:
                self.submit(submission, work)  # The command has asked for a turn.
            else:
                self._end([submission], ending)
                self._emit(StatusChanged())

        self._beside += counts
        task = self._start(self._perform(submission), None)
        self._reporters[task] = self._tasks.start(report())

    def _start(
        self, work: Coroutine[Any, Any, Ending], reporter: asyncio.Task[None] | None
    ) -> asyncio.Task[Ending]:
        task = asyncio.create_task(work)
        self._cancellable.add(task)
        self._reporters[task] = reporter
        return task

    async def _ending_of(self, task: asyncio.Task[Ending], submission: Submission) -> Ending:
        state = self._agent.state
        began_after = state.log.last_id
        await asyncio.wait([task])
        self._cancellable.discard(task)
        if task.cancelled():
            self._tell_cancelled(submission)
            ending = _CANCELLED
        else:
            ending = self._failure(error) if (error := task.exception()) else task.result()
        if submission in self._running and isinstance(submission.work, Message | Retry):
            ending = await summed_up(state, ending, began_after, isinstance(submission.work, Retry))
        self._reporters.pop(task, None)  # Only now, so that closing waits for what is still logged.
        return ending

    async def _perform(self, submission: Submission) -> Ending:
        if isinstance(work := submission.work, CommandRun):
            if isinstance(result := await work.run(), Output):
                self._emit(result)
                return Ending("done", result.text)
            if isinstance(result, Ending):
                return result
            submission.work = work = result
        if isinstance(work, Aside):
            return Ending("done", await self._agent.answer_aside(work.message))
        if submission not in self._running:
            return Ending("done")  # Its turn has to wait in the queue.
        message = work if isinstance(work, Message) else None
        if message:
            self._inbox.add(message)  # If a command has only now made it.
        if submission.held:
            self._emit(_KEPT if message else Notice("/retry was cancelled with the turn."))
            return _CANCELLED
        left_over = self.left_over()
        self._taken = [*left_over, *([message] if message else [])]
        return await self._agent.run_turn(left_over, message)

    def _tell_cancelled(self, submission: Submission) -> None:
        work = submission.work
        if isinstance(work, CommandRun):
            self._emit(Notice(f"/{work.name} was stopped."))
        elif isinstance(work, Message) and not work.command and submission in self._running:
            with suppress(UserError):
                if work not in self._inbox.messages():
                    return
                if not submission.shown:
                    self._inbox.remove(work)
                    self._emit(Notice(f"Your message was not sent:\n{work.words}"))
                elif not self._stopped:
                    self._emit(_KEPT)

    def _failure(self, error: BaseException) -> Ending:
        text = str(error)
        if not isinstance(error, UserError | OSError):
            logger.error("The agent failed", exc_info=error)
            text = f"Internal error in lsp-agent: {error!r}. The conversation is saved."
        options = self._agent.state.options
        if isinstance(error, NoKey) and options.editor:
            text = error.problem if options.asks_for_key else f"{error.problem} {_SET_THE_KEY}"
        # A box for the key is no help with a cloud's sign-in.
        topic = "credentials" if isinstance(error, NoKey if options.asks_for_key else NoCredentials) else ""
        may_retry = isinstance(error, ModelError) and any(
            isinstance(each.work, Message | Retry) for each in self._running
        )
        self._emit(Notice(text, "error", topic, [_RETRY] if may_retry else []))
        return Ending("error", text)

    def _end(self, submissions: list[Submission], ending: Ending) -> None:
        if ending.outcome in ("max_turns", "max_budget"):
            self._emit(Notice(ending.text, "warning"))
        if isinstance(work := submissions[0].work, Message | Retry | Aside):
            aside = isinstance(work, Aside)
            prompts = [each.request.id for each in submissions]
            self._emit(ending.event(prompts, aside))
            if not (aside or self._stopped):
                self._agent.fullness.offer_at_turn_end()
        for submission in submissions:
            submission.finish(ending)

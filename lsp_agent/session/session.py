"""A session: one open conversation, with its queue, its questions, its changes and all its tasks."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lsp_agent.agent.agent import Agent
from lsp_agent.agent.background import Background
from lsp_agent.agent.check_progress import CheckProgress
from lsp_agent.agent.checks_in_force import ChecksInForce
from lsp_agent.agent.choices import Choices
from lsp_agent.agent.hook_events import end_session, start_session
from lsp_agent.agent.hosts import Hosts
from lsp_agent.agent.message import Message
from lsp_agent.agent.open_rows import OpenRows
from lsp_agent.agent.state import Environment
from lsp_agent.agent.subagents import all_definitions, definition_of
from lsp_agent.agent.supervisor import Relay
from lsp_agent.api.context import Breakdown, WindowItem
from lsp_agent.api.events import (
    Closed,
    Event,
    Notice,
    Offer,
    Question,
    Reset,
    ReviewChanged,
    Spent,
    StatusChanged,
    ToolResult,
    TurnEnd,
)
from lsp_agent.api.files import ReviewFile
from lsp_agent.api.options import Options
from lsp_agent.api.requests import Answer, Request
from lsp_agent.api.status import Mode, OpenConversation, State, Status
from lsp_agent.context.breakdown import break_down
from lsp_agent.context.items import Item
from lsp_agent.log.entries import Choice, Spend
from lsp_agent.log.log import Log
from lsp_agent.project.checkout import Checkout
from lsp_agent.project.open_worktrees import OpenWorktrees
from lsp_agent.session.answering_prompts import AnsweringPrompts
from lsp_agent.session.changes.changes import Changes
from lsp_agent.session.notifications import Notifications
from lsp_agent.session.questions import Questions
from lsp_agent.session.replay import replay
from lsp_agent.session.scheduler import Scheduler
from lsp_agent.session.status import StatusSource
from lsp_agent.session.work import Retry, Submission
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.checkpoints import FileChange
from lsp_agent.workspace.shell import Shell

T = TypeVar("T")
Sink = Callable[["Session", Event], None]


class Session:
    """`source` is how the conversation was opened: startup, resume, clear or fork."""

    def __init__(
        self,
        checkout: Checkout,
        log: Log,
        source: str,
        options: Options,
        sink: Sink,
        shell: Shell,
        worktrees: OpenWorktrees,
    ) -> None:
        self.id = log.id
        self.log = log
        self.source = source
        self.checkout = checkout
        self.project = checkout.project
        self.root = checkout.project.root
        self.cwd = checkout.root
        self.options = options
        self.shell = shell
        self.worktrees = worktrees
        self.is_closed = False
        self.trust_shown = ""  # What `/trust` last listed, so that a yes covers nothing added since.
        self._sink = sink
        self._tasks = Tasks()
        self._warned: set[str] = set()
        self._unlocked = False
        self._unreviewed = 0  # Hunks, as of the last `review`.
        self.open_questions = Questions(self.emit, options.interactive)
        self.answering_prompts = AnsweringPrompts(self.emit)
        self._rows = OpenRows()
        self.choices = Choices(log, checkout.settings, self)
        self.changes = Changes(checkout.checkpoints, log, self.emit, shell)
        shell.record_changes = partial(self.record_changes, subagent=None)
        self.checks = ChecksInForce(checkout.checks, log, checkout.root)
        progress = CheckProgress(checkout, log)
        self.background = Background(self, log)
        environment = Environment(
            self,
            self.choices,
            options,
            checkout,
            shell,
            worktrees,
            self.checks,
            progress,
            self.background,
            self._rows,
        )
        self.agent = Agent.main(environment, source)
        self._notifications = Notifications(self.agent.guards.hooks)
        environment.hooks.on_wake = lambda: self.is_closed or self.start(self._wake())
        self.hosts = Hosts(self.agent.state, self.agent.guards.approval)
        shell.network.checks.use(self.hosts)
        self.window = self.agent.state.window
        self.scheduler = Scheduler(self.agent, self.project.indexer, self.emit)
        self._status = StatusSource(self.agent)
        if checkout.worktree and not log.choice("worktree"):
            log.append(Choice("worktree", checkout.worktree), Choice("name", self.name))
        worktrees.hold(checkout)

    # For front ends.

    @property
    def name(self) -> str:
        return self.choices.name

    @property
    def title(self) -> str:
        return self.name or "New conversation"

    @property
    def mode(self) -> Mode:
        return self.choices.mode

    @property
    def model(self) -> str:
        return self.agent.state.model

    @property
    def tool_names(self) -> list[str]:
        return [tool["name"] for tool in self.window.frame.tools]

    @property
    def subagent_names(self) -> list[str]:
        return [agent.name for agent in all_definitions(self.checkout.catalog).values()]

    @property
    def state(self) -> State:
        return "waiting" if self.questions() else "working" if self.scheduler.busy else "idle"

    def check_subagent(self, name: str) -> None:
        """Raises `UserError` if there is none of that name that can run."""
        definition_of(self.checkout.catalog, name)

    def tokens(self, text: str) -> int:
        """What the text would cost in this conversation."""
        return self.agent.state.tokens(text)

    def status(self) -> Status:
        with self.checkout.settings.steady():
            return self._status.snapshot(self.state, self.questions(), self._unreviewed)

    def summary(self) -> OpenConversation:
        return self._status.summary(self.state)

    def questions(self) -> list[Question]:
        return self.open_questions.open()

    def awaits_own_save(self, question: Question) -> bool:
        """Whether it asks to save files that only the user can save."""
        return question.kind == "save" and not self.options.can_save

    def answer(self, question_id: str | None, answer: Answer) -> bool:
        """Answers that question, or else the oldest. False if it is not open."""
        waiting = self.open_questions.meant(question_id)
        if waiting and self.options.editor and answer.feedback.strip() and not waiting.relays(answer):
            submission = Submission(Request(answer.feedback, focused=self.project.active_file))
            self.scheduler.submit(submission, Message.of(submission.request, self.cwd))
            answer = replace(answer, feedback="")
        return self.open_questions.answer(question_id, answer)

    async def set_up(self) -> None:
        """Runs the Setup and SessionStart hooks, for a run that sends no prompt."""
        self.checkout.catalog.plugins.refresh()
        await self.agent.guards.trust.ask()
        await start_session(self.agent.state, self.agent.guards.hooks, self.source)

    def cancel(self) -> None:
        self.scheduler.cancel()

    def withdraw(self, request_id: str) -> None:
        self.scheduler.withdraw(request_id)

    def transcript(self) -> list[Event]:
        return [*replay(self.log, self._rows.calls), *self.scheduler.waiting_prompts(), *self.questions()]

    def context(self, active: Path | None = None) -> Breakdown:
        pending = self.agent.pending(self.checkout.own(active) if active else self.checkout.active_file)
        return break_down(self.window, pending, self.agent.state.budget)

    def item(self, number: str) -> WindowItem:
        item = self.item_with_id(number)
        return WindowItem(item.label(self.cwd), item.entry.text)

    async def review(self) -> list[ReviewFile]:
        files = await self.changes.review.files()
        if (count := sum(len(file.hunks) for file in files)) != self._unreviewed:
            self._unreviewed = count
            self.emit(StatusChanged())
        return files

    def reviewed_paths(self) -> set[Path]:
        """The files whose text can move a hunk under review."""
        return self.changes.review.paths()

    # For commands and the host.

    def item_with_id(self, written: str) -> Item:
        pins = self.window.pins
        for item in [*self.window.items, *map(pins.item, pins.all())]:
            if str(item.id) == written.removeprefix("#") and item.form != "dropped":
                return item
        raise UserError(
            f"The context has no item {written[:40]}. /context lists the largest items with their ids."
        )

    def redraw(self, replaces: str | None = None) -> None:
        """After the conversation has been opened or rewound."""
        self.emit(Reset(replaces))
        for event in self.transcript() if self.options.editor else []:
            self.emit(event)
        self.emit(ReviewChanged())
        self.emit(StatusChanged())

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Work that ends with the session."""
        return self._tasks.start(work)

    def close(self, keep_shell: bool = False, reason: str = "other") -> asyncio.Task[None]:
        """Cancels all its work at once. The task waits for that to end, and only then unlocks the log.

        `reason` is for SessionEnd hooks.
        """
        self.is_closed = True
        self.scheduler.stop()
        self._notifications.close()
        start = asyncio.create_task if reason == "other" else self.checkout.hooks.endings.start
        return start(self._wind_up(keep_shell, reason))

    async def _wake(self) -> None:
        """Starts a turn for what an `asyncRewake` hook has reported, unless a running one takes it in."""
        await self.scheduler.wait()
        is_free = self.options.editor and not (self.scheduler.in_turn or self.scheduler.left_over())
        if is_free and not self.is_closed and self.agent.state.environment.hooks.is_waking:
            self.scheduler.submit(Submission(Request()), Retry())

    async def _wind_up(self, keep_shell: bool, reason: str) -> None:
        try:
            await self.scheduler.wait()
            await self._tasks.cancel()
            await self._status.close()
            if not keep_shell:
                await self.shell.close()
                await self.checkout.checkpoints.end_jobs(self.shell)
        finally:
            self.log.close()
            self._unlocked = True
            self.emit(Closed())
            try:
                await end_session(self.agent.state, self.agent.guards.hooks, reason)
            finally:
                await self.worktrees.leave(self.checkout)

    # For the agent: its `Supervisor`.

    def emit(self, event: Event) -> None:
        if (
            self.options.editor
            and not self.is_closed
            and isinstance(event, ToolResult | ReviewChanged | TurnEnd)
        ):
            self.checkout.git.refresh()
        if self.options.interactive and not self.is_closed:
            self._notifications.hear(event)
        self._rows.hear(event)
        self._sink(self, self.answering_prompts.named_in(event))

    def warn_once(self, text: str, topic: str = "", offers: Sequence[Offer] = ()) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.emit(Notice(text, "warning", topic, offers))

    async def ask(self, question: Question, relay: Relay | None = None) -> Answer | None:
        return await self.open_questions.ask(question, relay)

    def take_messages(self) -> list[Message]:
        return self.scheduler.take_messages()

    async def message_waits(self) -> None:
        await self.scheduler.message_waits()

    async def take_user_edits(self, may_quote: Callable[..., bool]) -> list[str]:
        return await self.changes.review.take_notes(may_quote) if self.options.editor else []

    def record_cost(self, spend: Spend) -> None:
        self.project.spent += spend.cost
        self.emit(Spent(**{field.name: getattr(spend, field.name) for field in fields(Spent)}))
        self.log.append(spend)

    def record_changes(self, changes: Sequence[FileChange], subagent: Log | None) -> None:
        try:
            self.changes.by_tool(changes, subagent)
        finally:
            if self._unlocked:  # An editor may apply an edit long after the cancel.
                self.log.close()

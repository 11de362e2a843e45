"""What a front end talks to: the agent of one project."""

import asyncio
import importlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.commands import choices, completion, review, window
from lsp_agent.agent.commands.completion import CommandInfo, Completion
from lsp_agent.agent.current import Current
from lsp_agent.agent.dispatch import Dispatcher
from lsp_agent.agent.events import (
    Emit,
    Event,
    Notice,
    Offer,
    Question,
    ReviewChanged,
    ToolResult,
    TurnEnd,
)
from lsp_agent.agent.indexer import Indexer
from lsp_agent.agent.project import Options, Project
from lsp_agent.agent.replay import replay
from lsp_agent.agent.requests import Answer, Request
from lsp_agent.agent.review import Review, still_to_review
from lsp_agent.agent.status import Status, StatusSource
from lsp_agent.context.breakdown import Breakdown
from lsp_agent.conversation.log import Log
from lsp_agent.settings.source import Flags
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.protocol import Workspace

__all__ = ["Options", "Session"]
_HANDOVER = 2.0  # Seconds that a restarted server waits for its predecessor to let a conversation go.


class Session:
    def __init__(self, workspace: Workspace, flags: Flags, emit: Emit, options: Options) -> None:
        self._emit = emit
        self._tasks = Tasks()
        self._closed = False
        self._indexer = Indexer(workspace.root, lambda: self._dispatcher.busy)
        self.project = Project(workspace, flags, self._relay, options)
        self.current = Current(self.project)
        self._status = StatusSource(self.current, self._tasks)
        self._dispatcher = Dispatcher(self.current, self._tasks, self._indexer.start)

    @property
    def review(self) -> Review:
        return self.current.conversation.changes.review

    def _relay(self, event: Event) -> None:
        if isinstance(event, ToolResult | ReviewChanged | TurnEnd) and self.project.options.editor:
            self._status.refresh_git()
        self._emit(event)

    def start(self, resume: Sequence[str] = ()) -> None:
        """For an editor: reopens one of these conversations or offers the last, and warms up."""
        project, loop = self.project, asyncio.get_running_loop()

        def counting() -> None:
            with suppress(RuntimeError):  # The loop may have closed during a download.
                loop.call_soon_threadsafe(project.status_changed)

        project.counter.start(counting)
        try:
            self._reopen(resume)
        except UserError as error:
            self._emit(Notice(str(error), "error"))
        self.files_changed()
        self._tasks.start(self._warm_up())

    def _reopen(self, resume: Sequence[str]) -> None:
        listings = self.project.store.conversations()
        wanted = [listing for listing in listings if listing.id in resume]
        if not resume and self.project.settings.current().continue_last_conversation:
            wanted = listings
        if wanted:
            self.current.resume(wanted[0].id, _HANDOVER if resume else 0)
        elif saved := self.current.saved():
            offer = Offer("Resume", f"/resume {saved[0].id}")
            self._emit(Notice(f"Last conversation: {saved[0].name}", topic="resume", offers=[offer]))
            self._tasks.start(self._tell_unreviewed(saved[0].id, offer))

    async def _tell_unreviewed(self, conversation: str, offer: Offer) -> None:
        left = await still_to_review(self.project.checkpoints, Log.read(self.project.store, conversation))
        if left and self.current.log.id != conversation:
            text = f"The last conversation has {left}. /resume reopens it."
            self._emit(Notice(text, topic="review", offers=[offer]))

    async def _warm_up(self) -> None:
        with suppress(UserError):  # The first prompt will meet it again, and report it.
            await self.project.client.warm(self.current.thread.model)
            self.project.status_changed()  # The server may have told a smaller window.
        for module in ("jsonschema", "bs4.dammit", "lsp_agent.system.reaper"):  # For a first call or cancel.
            await asyncio.to_thread(importlib.import_module, module)

    def submit(self, request: Request) -> asyncio.Future[TurnEnd]:
        """Never raises. A slash command's future holds its output."""
        return self._dispatcher.submit(replace(request, focused=self.current.focused))

    def cancel(self) -> None:
        self._dispatcher.cancel()

    def answer(self, question_id: str | None, answer: Answer) -> bool:
        return self.project.questions.answer(question_id, answer)

    def questions(self) -> list[Question]:
        return self.project.questions.open()

    def focus(self, path: Path | None) -> None:
        self.current.focused = path
        self._emit(ReviewChanged())  # The user may have been in a terminal.
        self.project.status_changed()

    def files_changed(self) -> None:
        self.project.mcp.sync()
        self._status.refresh_git()
        self._emit(ReviewChanged())  # By a commit, or another program.
        self.project.status_changed()

    def status(self) -> Status:
        with self.project.settings.steady():
            return self._status.snapshot(self._dispatcher.busy)

    def context(self) -> Breakdown:
        return self.current.breakdown()

    def item(self, number: int) -> tuple[str, str]:
        item = window.item_with_id(self.current, str(number))
        return item.label(self.project.root), item.entry.text

    def transcript(self) -> list[Event]:
        return [*replay(self.current.log), *self._dispatcher.waiting(), *self.questions()]

    def commands(self) -> list[CommandInfo]:
        return completion.commands(self.project)

    async def complete(self, text: str) -> Completion:
        return await completion.complete(self.current, text)

    def choices(self, command: str) -> list[Offer]:
        return choices.choices(self.current, command)

    async def keep(self, hunk: str | None, path: Path | None) -> None:
        await review.keep_changes(self.current, hunk, path)

    async def revert(self, hunk: str | None, path: Path | None) -> None:
        await review.revert_changes(self.current, hunk, path)

    async def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._dispatcher.cancel()
        await self._dispatcher.settled()
        await self._tasks.cancel()
        await self._indexer.close()
        await self._status.close()
        self.current.log.close()
        await self.project.close()

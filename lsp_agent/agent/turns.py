"""One turn of the main thread, from the user's messages to the end of the work."""

import asyncio
from collections.abc import Callable, Sequence

from lsp_agent.agent.admission import Refused, Submission, admit, open_turn
from lsp_agent.agent.events import Notice, Offer
from lsp_agent.agent.loop import Ending, Loop
from lsp_agent.agent.requests import Request
from lsp_agent.agent.thread import Thread
from lsp_agent.agent.turn import Turn
from lsp_agent.conversation.entries import Drop, Note, Prompt
from lsp_agent.conversation.store import StoreError
from lsp_agent.system.errors import UserError
from lsp_agent.system.prompts import prompt

KEPT = Notice(
    "Your waiting message is kept, and will go with your next prompt.", offers=[Offer("Send now", "/retry")]
)


class Turns:
    """Remembers, between turns, the messages that have yet to join."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, int], Submission] = {}

    def hold(self, thread: Thread, submission: Submission) -> None:
        """Until it joins, the log has only its words. This keeps what came with it."""
        self._held[thread.log.id, submission.queued] = submission

    def _left_over(self, thread: Thread, before: int) -> list[Submission]:
        """Messages that a cancel, a failure or a crash kept from joining."""
        log = thread.log
        return [
            self._held.get((log.id, record.id))
            or Submission(
                Request(record.entry.text, id=f"entry-{record.id}"), record.entry.text, queued=record.id
            )
            for record in log.unsettled()
            if record.id < before
        ]

    async def run(
        self, thread: Thread, first: Submission | None, waiting: Callable[[], Sequence[Submission]]
    ) -> Ending:
        """With no `first`, takes up the work where it stopped. `waiting` hands over newer messages."""
        thread.conversation.turn = Turn(began_after=thread.log.last_id)
        thread.in_progress = set()
        left_over = self._left_over(thread, first.queued if first else thread.log.last_id + 1)

        async def join() -> bool:
            return await self._admit_all(thread, waiting())

        try:
            await open_turn(thread)
            joined = await self._admit_all(thread, left_over)
            if first:
                await self._admit(thread, first)
            elif not joined:
                _take_up(thread)
            return await Loop(thread, join).run()
        except asyncio.CancelledError:
            if thread.in_progress:
                thread.window.append(Note(prompt(__file__, "interrupted")))
            elif first and first.waited:
                thread.emit(KEPT)
            elif first:
                self._withdraw(thread, first)
                thread.emit(Notice(f"Your message was not sent:\n{first.words}"))  # No chat has shown it yet.
            raise
        finally:
            thread.in_progress = set()
            thread.conversation.turn.model = None
            thread.conversation.turn.rules.clear()

    async def _admit(self, thread: Thread, submission: Submission) -> None:
        try:
            await admit(thread, submission)
        except StoreError:
            raise
        except Exception:  # Left in the queue, it would fail before every later prompt.
            self._withdraw(thread, submission)
            raise
        self._held.pop((thread.log.id, submission.queued), None)

    async def _admit_all(self, thread: Thread, submissions: Sequence[Submission]) -> bool:
        joined = False
        for submission in submissions:
            try:
                await self._admit(thread, submission)
                joined = True
            except Refused as error:
                thread.emit(Notice(str(error), "error"))
        return joined

    def _withdraw(self, thread: Thread, submission: Submission) -> None:
        self._held.pop((thread.log.id, submission.queued), None)
        thread.log.append(Drop(submission.queued))


def _take_up(thread: Thread) -> None:
    if not (prompts := thread.log.live(Prompt)):
        raise UserError("There is nothing to retry yet. Send a prompt.")
    last = prompts[-1]
    thread.conversation.turn.began_after = last.id - last.entry.lead - 1
    thread.in_progress = set(range(last.id - last.entry.lead, last.id + 1))
    if thread.window.items[-1].id != last.id:
        thread.window.append(Note("The user asks you to go on with their last request."))

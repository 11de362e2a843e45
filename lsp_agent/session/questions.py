"""Questions to the user. Each stays open until it is answered or its work is cancelled."""

import asyncio
import re
import secrets
import time
from dataclasses import dataclass, replace

from lsp_agent.agent.supervisor import Relay
from lsp_agent.api.events import Answered, Emit, Question, StatusChanged
from lsp_agent.api.requests import Answer
from lsp_agent.session.answer_words import buttons, summary
from lsp_agent.system.errors import UserError

_IN_FLIGHT = 3.0  # Seconds in which a reply may still be meant for a question that was withdrawn.


@dataclass(frozen=True)
class Waiting:
    question: Question
    relay: Relay | None
    answer: asyncio.Future[Answer]

    def relays(self, answer: Answer) -> bool:
        """Whether the asker passes on the feedback of this answer."""
        return bool(
            self.question.options or (self.relay and (self.relay != "denial" or answer.choice == "deny"))
        )


class Questions:
    def __init__(self, emit: Emit, interactive: bool) -> None:
        self._emit = emit
        self._interactive = interactive
        self._open: dict[str, Waiting] = {}
        self._withdrawn_at: float | None = None

    def open(self) -> list[Question]:
        return [each.question for each in self._open.values() if not each.answer.done()]

    def meant(self, question_id: str | None) -> Waiting | None:
        """That question, or else the oldest. None if it is not open."""
        waiting = (each for each in self._open.values() if not each.answer.done())
        return next((each for each in waiting if question_id in (None, each.question.id)), None)

    @property
    def was_just_withdrawn(self) -> bool:
        """Whether a question has just closed without the user's answer."""
        return self._withdrawn_at is not None and time.monotonic() - self._withdrawn_at < _IN_FLIGHT

    async def ask(self, question: Question, relay: Relay | None = None) -> Answer | None:
        """None if there is nobody to ask. The question's id is filled in here."""
        if not self._interactive:
            return None
        # Random, so that a late answer cannot land on another project's or another process's question.
        question = replace(question, id=secrets.token_hex(4), buttons=question.buttons or buttons(question))
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._open[question.id] = Waiting(question, relay, future)
        self._emit(question)
        self._emit(StatusChanged())
        try:
            return await future
        finally:
            del self._open[question.id]
            answer = None if future.cancelled() else future.result()
            self._withdrawn_at = self._withdrawn_at if answer else time.monotonic()
            words = question.in_words(answer) if answer and question.options else None
            choice = "cancelled" if not answer else "allow" if answer.choice == "all" else answer.choice
            self._emit(Answered(question.id, choice, words, summary(question, answer)))
            self._emit(StatusChanged())

    def answer(self, question_id: str | None, answer: Answer) -> bool:
        """Answers that question, or else the oldest. False if it is not open."""
        if waiting := self.meant(question_id):
            waiting.answer.set_result(
                _resolved(waiting.question, answer) if waiting.question.options else answer
            )
        return bool(waiting)


def _resolved(question: Question, answer: Answer) -> Answer:
    """With the options in `picked`, and typed words in `feedback`. A bare yes picks nothing."""
    words = (answer.feedback or answer.text or "").strip()
    keys = [option.key for option in question.options]
    most = len(keys) if question.multi_select else 1
    picked = set(answer.picked or ())
    if len(picked) > most or not picked <= set(range(len(keys))):
        raise UserError(f"`picked` must hold at most {most} of the indexes 0 to {len(keys) - 1}.")
    typed = set(re.split(r"[\s,]+", words.lower().rstrip(".,")))
    is_label = any(option.label.lower() == words.lower() for option in question.options)
    if answer.picked is None and not is_label and typed <= set(keys) and len(typed) <= most:
        picked, words = set(map(keys.index, typed)), ""
    return Answer(answer.choice, words, picked=sorted(picked))

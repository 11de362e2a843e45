"""Questions to the user. Each stays open until it is answered or its work is cancelled."""

import asyncio
import secrets
from dataclasses import replace

from lsp_agent.api.events import Answered, Emit, Question, StatusChanged
from lsp_agent.api.requests import Answer


class Questions:
    def __init__(self, emit: Emit, interactive: bool) -> None:
        self._emit = emit
        self._interactive = interactive
        self._open: dict[str, tuple[Question, asyncio.Future[Answer]]] = {}

    def open(self) -> list[Question]:
        return [question for question, answer in self._open.values() if not answer.done()]

    async def ask(self, question: Question) -> Answer | None:
        """None if there is nobody to ask. The question's id is filled in here."""
        if not self._interactive:
            return None
        # Random, so that a late answer cannot land on another project's or another process's question.
        question = replace(question, id=secrets.token_hex(4))
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._open[question.id] = (question, future)
        self._emit(question)
        self._emit(StatusChanged())
        try:
            return await future
        finally:
            del self._open[question.id]
            self._emit(Answered(question.id, "cancelled" if future.cancelled() else future.result().choice))
            self._emit(StatusChanged())

    def answer(self, question_id: str | None, answer: Answer) -> bool:
        """Answers that question, or else the oldest. False if it is not open."""
        for question in self.open():
            if question_id in (None, question.id):
                self._open[question.id][1].set_result(answer)
                return True
        return False

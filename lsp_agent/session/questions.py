"""Questions to the user. Each stays open until it is answered or its work is cancelled."""

import asyncio
import re
import secrets
from dataclasses import replace

from lsp_agent.api.events import Answered, Emit, Question, StatusChanged
from lsp_agent.api.requests import Answer
from lsp_agent.session.answer_words import buttons, summary
from lsp_agent.system.errors import UserError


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
        question = replace(question, id=secrets.token_hex(4), buttons=question.buttons or buttons(question))
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._open[question.id] = (question, future)
        self._emit(question)
        self._emit(StatusChanged())
        try:
            return await future
        finally:
            del self._open[question.id]
            answer = None if future.cancelled() else future.result()
            words = question.in_words(answer) if answer and question.options else None
            choice = "cancelled" if not answer else "allow" if answer.choice == "all" else answer.choice
            self._emit(Answered(question.id, choice, words, summary(question, answer)))
            self._emit(StatusChanged())

    def answer(self, question_id: str | None, answer: Answer) -> bool:
        """Answers that question, or else the oldest. False if it is not open."""
        for question in self.open():
            if question_id in (None, question.id):
                self._open[question.id][1].set_result(
                    _resolved(question, answer) if question.options else answer
                )
                return True
        return False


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

"""Questions as `window/showMessageRequest`. Only a button answers: a question outlives its dialog."""

import asyncio
from collections.abc import Callable

from lsprotocol import types

from lsp_agent.api.events import Question
from lsp_agent.api.requests import Answer
from lsp_agent.lsp.editor import Editor
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import head_and_tail

LONGEST_DETAIL = 1200


class Dialogs:
    def __init__(self, editor: Editor, answer: Callable[[str, Answer], object]) -> None:
        self._editor = editor
        self._answer = answer
        self._tasks = Tasks()
        self._open: dict[str, asyncio.Task[None]] = {}

    def ask(self, question: Question, asker: str) -> None:
        if question.id not in self._open:
            self._open[question.id] = self._tasks.start(self._ask(question, asker))

    def withdraw(self, question_id: str) -> None:
        if dialog := self._open.pop(question_id, None):
            dialog.cancel()

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _ask(self, question: Question, asker: str) -> None:
        # Emacs fills in the first choice, so a stray Return while typing must not be a yes.
        buttons: dict[str, Answer | None] = {"Later": None} if self._editor.fills_in_first_choice else {}
        buttons["Allow"] = Answer("allow")
        if question.rule:
            buttons[f"Always allow {question.rule}"] = Answer("always")
        buttons["Deny"] = Answer("deny")
        detail = head_and_tail(question.detail, LONGEST_DETAIL, "The chat has it whole")
        if question.kind == "trust":  # It says what a no means.
            detail = f"{question.reason}\n{detail}"
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Info,
            message=f"{asker}: {question.title}\n{detail}".strip(),
            actions=[types.MessageActionItem(title=title) for title in buttons],
        )
        try:
            chosen = await self._editor.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params, timeout=None)
        except UserError:
            chosen = None
        self._open.pop(question.id, None)
        if chosen and (answer := buttons.get(chosen.title)):
            self._answer(question.id, answer)
        else:
            self._editor.show(f"{asker} asks: {question.title}. Answer with a code action.", "warning")

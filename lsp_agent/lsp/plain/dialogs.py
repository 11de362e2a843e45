"""Questions as `window/showMessageRequest`. Only a button answers: a question outlives its dialog."""

import asyncio
from collections.abc import Callable, Iterable

from lsprotocol import types

from lsp_agent.api.events import Question
from lsp_agent.api.requests import Answer
from lsp_agent.lsp.editor import Editor
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import head_and_tail, one_line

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
        answer = await (self._decision if question.options else self._approval)(question, asker)
        self._open.pop(question.id, None)
        if answer:
            self._answer(question.id, answer)
        elif question.options:
            how = "A code action picks an option, or sends what you type in the chat."
            self._editor.show(f"{asker} asks: {one_line(question.title, 100)} {how}", "warning")
        else:
            self._editor.show(f"{asker} asks: {question.title}. Answer with a code action.", "warning")

    async def _approval(self, question: Question, asker: str) -> Answer | None:
        buttons = {"Allow": Answer("allow")}
        if question.rule:
            buttons[f"Always allow {question.rule}"] = Answer("always")
        buttons["Deny"] = Answer("deny")
        return buttons.get(await self._pressed(question, asker, buttons))

    async def _decision(self, question: Question, asker: str) -> Answer | None:
        """A dialog takes one button, so it comes again after each of several options."""
        picked: set[int] = set()
        while True:
            options = {
                f"{'✓ ' * (index in picked)}{option.key}. {one_line(option.label, 60)}": index
                for index, option in enumerate(question.options)
            }
            end = "Send these" if picked else "Skip"
            pressed = await self._pressed(question, asker, [*options, "Type an answer", end])
            if pressed in options:
                picked ^= {options[pressed]}
            elif pressed != end:
                return None
            if pressed == end or not question.multi_select:
                return Answer("allow" if picked else "deny", picked=sorted(picked))

    async def _pressed(self, question: Question, asker: str, buttons: Iterable[str]) -> str:
        """Empty if the dialog was closed, or the editor has none."""
        # Emacs fills in the first choice, so a stray Return while typing must not be a yes.
        titles = ["Later", *buttons] if self._editor.fills_in_first_choice else buttons
        detail = head_and_tail(question.detail, LONGEST_DETAIL, "The chat has it whole")
        if question.kind == "trust":  # It says what a no means.
            detail = f"{question.reason}\n{detail}"
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Info,
            message=f"{asker}: {question.title}\n{detail}".strip(),
            actions=[types.MessageActionItem(title=title) for title in titles],
        )
        try:
            chosen = await self._editor.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params, timeout=None)
        except UserError:
            chosen = None
        return chosen.title if chosen else ""

"""Questions as `window/showMessageRequest`. Only a button answers: a question outlives its dialog."""

import asyncio
from collections.abc import Callable, Iterable

from lsprotocol import types

from lsp_agent.api.events import Question
from lsp_agent.api.requests import Answer
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.plain.saving import HOW_TO_SAVE
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.system.text import head_and_tail, one_line
from lsp_agent.workspace.file_edits import line_counts

LONGEST_DETAIL = 1200


def placed_title(question: Question, longest: int = 200) -> str:
    """With its place among a reply's edits, as in "1 of 3"."""
    place = f" ({question.header})" if question.header and not question.options else ""
    return (question.title if question.options else one_line(question.title, longest)) + place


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
            how = "Use a code action to pick an option, or to send an answer typed in the chat."
            self._editor.show(f"{asker} asks: {one_line(question.title, 100)} {how}", "warning")
        else:
            how = HOW_TO_SAVE if question.kind == "save" else "Answer with a code action."
            asked = placed_title(question)
            self._editor.show(f"{asker} asks: {asked}{'' if asked.endswith('?') else '.'} {how}", "warning")

    async def _approval(self, question: Question, asker: str) -> Answer | None:
        # A dialog may block the editor, and the user needs it to save.
        buttons: dict[str, Answer | None] = {"I will save": None} if question.kind == "save" else {}
        buttons |= {button.label: Answer(button.choice) for button in question.buttons}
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
        detail = head_and_tail(question.detail, LONGEST_DETAIL, "See the chat for the full text")
        if question.kind in ("trust", "save"):  # It says what each answer means.
            detail = f"{question.reason}\n{detail}"
        if later := ", ".join(f"{edit.path.name} {line_counts([edit])}" for edit in question.upcoming):
            detail += f"\nNext edits (see the chat): {one_line(later, LONGEST_DETAIL)}"
        params = types.ShowMessageRequestParams(
            type=types.MessageType.Info,
            message=f"{asker}: {placed_title(question)}\n{detail}".strip(),
            actions=[types.MessageActionItem(title=title) for title in titles],
        )
        try:
            chosen = await self._editor.request(types.WINDOW_SHOW_MESSAGE_REQUEST, params, timeout=None)
        except UserError:
            chosen = None
        return chosen.title if chosen else ""

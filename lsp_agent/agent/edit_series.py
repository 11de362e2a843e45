"""The edits of one reply as one review: each question shows the later edits, and one answer can allow all."""

import asyncio
from collections import ChainMap
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.api.events import Question
from lsp_agent.api.files import FileEdit, TextChange
from lsp_agent.api.requests import Answer
from lsp_agent.permissions.call import Verdict
from lsp_agent.system.text import digest
from lsp_agent.tools.base import Action
from lsp_agent.workspace.file_edits import whole_edit

MOST_PREVIEWS = 30
_MOST_CHARS = 8_000_000  # Of the later edits' files, before and after. Each is held until it runs.
_LONGEST_DIFF = 30_000  # Characters. A longer edit has a question of its own, which an editor shows in full.


@dataclass(frozen=True)
class Foreseen:
    """What a later call would do. `change` is None if it is not to be shown before its own question."""

    asks: bool
    change: TextChange | None = None


# Takes what the reply will have done to files by then. None for a call that would be denied, or fail.
Foresee = Callable[[Mapping[Path, TextChange]], Awaitable[Foreseen | None]]


def is_ordinary(verdict: Verdict) -> bool:
    """Whether it asks only because no rule allows it: no guard, ask rule or hook has a say."""
    return verdict.decision == "ask" and verdict.unvouched and not verdict.firm


def seen_after(changes: Mapping[Path, TextChange], seen: dict[Path, str]) -> Mapping[Path, str]:
    """The model knows a file after its own edit, if it knew it before."""
    known = (
        each for each in changes.values() if not each.before or seen.get(each.path) == digest(each.before)
    )
    return ChainMap({each.path: digest(each.after or "") for each in known}, seen)


class EditSeries:
    def __init__(self) -> None:
        self._calls: dict[str, Foresee] = {}
        self._asked: set[str] = set()
        self._shown: dict[str, TextChange] = {}  # The later edits in the last question, by call.
        self._allowed: dict[str, TextChange] = {}
        self._skipped: set[str] = set()

    def add(self, call_id: str, foresee: Foresee) -> None:
        self._calls[call_id] = foresee

    def skips(self, call_id: str) -> bool:
        """Whether the user has turned down an earlier edit with words that the model has yet to read."""
        return call_id in self._skipped

    async def covers(self, call_id: str, action: Action) -> bool:
        """Whether the user has allowed exactly this edit of exactly this text. The answer holds once."""
        shown = self._allowed.pop(call_id, None)
        if not (shown and action.preview and list(await action.preview()) == [shown]):
            return False
        self._asked.add(call_id)
        return True

    async def placed(self, call_id: str, question: Question) -> Question:
        """The question with its place in the series, and with the later edits."""
        self._asked.add(call_id)
        self._shown = {}
        ids = list(self._calls)
        later = ids[ids.index(call_id) + 1 :]
        texts = {change.path: change for change in question.files}
        upcoming: list[FileEdit] = []
        total, room = len(self._asked), _MOST_CHARS
        for at, id in enumerate(later):
            if at >= MOST_PREVIEWS or room < 0:
                total += len(later) - at
                break
            if not (foreseen := await self._calls[id](texts)):
                continue
            total += foreseen.asks
            if not (change := foreseen.change):
                continue
            if (room := room - len(change.before or "") - len(change.after or "")) < 0:
                continue
            earlier = texts.get(change.path)
            texts[change.path] = replace(change, before=earlier.before) if earlier else change
            if foreseen.asks and self._allowed.get(id) != change:
                edit = await asyncio.to_thread(whole_edit, change)
                if 0 < len(edit.diff) <= _LONGEST_DIFF:
                    upcoming.append(edit)
                    self._shown[id] = change
        header = f"{len(self._asked)} of {total}" if total > 1 else ""
        return replace(question, header=header, upcoming=upcoming)

    def answered(self, call_id: str, answer: Answer) -> None:
        if answer.choice == "all":
            self._allowed |= self._shown
        elif answer.choice == "deny":
            self._allowed.clear()  # They were allowed as part of a whole.
            if answer.feedback or answer.message_follows:
                ids = list(self._calls)
                self._skipped.update(ids[ids.index(call_id) + 1 :])

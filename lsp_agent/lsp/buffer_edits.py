"""Change an open buffer, and find out what became of the edit.

Given an edit for a version that the user has since typed over, one editor refuses it, one drops it and
answers "applied", and one applies it in the wrong place. So only the text that they report is believed.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from weakref import WeakKeyDictionary

from lsprotocol import types

from lsp_agent.lsp.documents import Document
from lsp_agent.lsp.editor import Editor
from lsp_agent.lsp.freshness import essence
from lsp_agent.lsp.lines import Lines
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.edits import Replacement, minimal_edits

ATTEMPTS = 50
# Seconds to wait for a report: from an editor that always sends one, from another, and once some have come.
# The first is long, because Neovim holds back a buffer's first report until the typing pauses.
PROMPT_REPORT, DOUBTFUL_REPORT, FURTHER_REPORT = 30.0, 1.0, 0.3
REST_OF_REPORT = 0.02

Plan = Callable[[Lines, str], list[types.TextEdit]]  # The edits that lead from one text to another.


class Closed(UserError):
    """The buffer was closed before the edit reached it."""


@dataclass(frozen=True)
class Landing:
    """The text that an edit was really applied to, and what that gave."""

    before: str
    after: str


class Trial:
    """One edit on its way, and the texts that the editor has reported since it left."""

    def __init__(self, document: Document, wanted: str, plan: Plan, may_shift: bool) -> None:
        self.document = document
        self.base = document.content
        self.wanted = wanted
        self.edits = plan(self.base, wanted)
        self._may_shift = may_shift
        self.landing: Landing | None = None
        self.reports = 0
        self.latest = self.base
        self._outcomes = {essence(wanted): self.base.text}  # What the edit would make of each text so far.

    def watch(self, content: Lines) -> None:
        self.reports += 1
        self.latest = content
        if self.landing:
            return
        if (before := self._outcomes.get(essence(content.text))) is not None:
            self.landing = Landing(before, content.text)
        elif self._may_shift:
            self._outcomes.setdefault(essence(content.edited(self.edits)), content.text)


class BufferEdits:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._turns: WeakKeyDictionary[Document, asyncio.Lock] = WeakKeyDictionary()

    async def change(
        self, document: Document, transform: Callable[[str], str], plan: Plan | None = None
    ) -> Landing:
        """Make the buffer `transform(its text)`, trying again for as long as typing gets in between."""
        async with self._turns.setdefault(document, asyncio.Lock()):
            return await self._change(document, transform, plan or text_edits)

    async def _change(self, document: Document, transform: Callable[[str], str], plan: Plan) -> Landing:
        for _ in range(ATTEMPTS):
            if not document.is_open:
                raise Closed(f"{document.name} was closed in the editor before it could be changed.")
            trial = Trial(document, transform(document.text), plan, not self._editor.refuses_stale_edits)
            if not trial.edits:
                return Landing(document.text, document.text)
            if (landing := await self._send(trial)) is None:
                continue
            if landing.before == trial.base.text or _is_right(landing, transform):
                return landing
            await self._change(document, _undoing(landing, trial.edits, trial.base), text_edits)
        raise UserError(f"{document.name} was not changed: the user is typing in it. Try again shortly.")

    async def _send(self, trial: Trial) -> Landing | None:
        """None if the edit was not applied because the text had changed."""
        document, editor = trial.document, self._editor
        # Emacs counts the changes that it has not reported yet, so no version of ours could be right.
        version = None if editor.applies_stale_edits and document.is_assumed else document.version
        target = types.OptionalVersionedTextDocumentIdentifier(uri=document.uri, version=version)
        document.watchers.append(trial.watch)
        try:
            refusal = await editor.apply(types.TextDocumentEdit(text_document=target, edits=trial.edits))
            if refusal is not None:
                if not trial.reports and not await document.next_change(DOUBTFUL_REPORT) and document.is_open:
                    raise UserError(f"The editor refused to change {document.name}: {refusal}.")
                return trial.landing
            return await self._verify(trial)
        finally:
            document.watchers.remove(trial.watch)

    async def _verify(self, trial: Trial) -> Landing | None:
        patience = PROMPT_REPORT if self._editor.reports_promptly else DOUBTFUL_REPORT
        heard = bool(trial.landing) or await trial.document.next_change(
            FURTHER_REPORT if trial.reports else patience
        )
        if heard and not trial.landing:
            await trial.document.next_change(REST_OF_REPORT)
        if trial.landing or not trial.document.is_open:
            return trial.landing
        if not trial.reports or (self._editor.applies_stale_edits and not heard):
            landing = Landing(trial.latest.text, trial.latest.edited(trial.edits))
            trial.document.assume(landing.after)
            self._check_later(trial, landing)
            return landing
        # Typing and the edit may have been reported as one change.
        now = trial.latest.text
        if _distance(trial.wanted, now) < _distance(trial.base.text, now):
            return Landing(trial.base.text, trial.wanted)
        return None

    def _check_later(self, trial: Trial, assumed: Landing) -> None:
        """Typing that was never reported may have shifted an edit that we took as made."""
        document = trial.document

        def check(content: Lines) -> None:
            trial.watch(content)
            if trial.reports == reports + 1:
                asyncio.get_running_loop().call_soon(conclude)

        def conclude() -> None:
            document.watchers.remove(check)
            landing = trial.landing
            if landing and landing.before != assumed.before and _shifted(trial, assumed, landing):
                self._editor.show(
                    f"You were typing while the agent edited {document.name.name}, and its edit may be "
                    "in the wrong place. Check it, or undo it.",
                    "warning",
                )

        reports = trial.reports
        document.watchers.append(check)


def text_edits(content: Lines, wanted: str) -> list[types.TextEdit]:
    old = content.text
    ending = "\r\n" if old.endswith("\r\n") else "\n"
    if old.endswith(ending) and wanted.endswith(ending):
        # Neovim adds a blank line for an edit that begins after the last line end.
        old, wanted = old.removesuffix(ending), wanted.removesuffix(ending)
    elif content.counting.implied_last_newline and not old.endswith(ending):
        wanted = wanted.removesuffix("\n").removesuffix("\r")
    return [
        types.TextEdit(range=content.range(span.start, span.end), new_text=span.text)
        for span in minimal_edits(old, wanted)
    ]


def _is_right(landing: Landing, transform: Callable[[str], str]) -> bool:
    try:
        return essence(transform(landing.before)) == essence(landing.after)
    except UserError:
        return False


def _shifted(trial: Trial, meant: Landing, real: Landing) -> bool:
    """Whether the texts differ before the end of the last edit."""
    end = Lines.of(meant.before, trial.base.counting).offset(trial.edits[-1].range.end)
    return meant.before[:end] != real.before[:end]


def _undoing(landing: Landing, edits: Sequence[types.TextEdit], base: Lines) -> Callable[[str], str]:
    """A transform that takes misplaced edits back, and keeps whatever was typed after them."""
    before = Lines.of(landing.before, base.counting)
    inverse, growth = [], 0
    for edit in edits:
        start, end = before.offset(edit.range.start), before.offset(edit.range.end)
        inverse.append(
            Replacement(start + growth, start + growth + len(edit.new_text), before.text[start:end])
        )
        growth += len(edit.new_text) - (end - start)

    def undo(now: str) -> str:
        pieces, done = [], 0
        spans = [*inverse, *_differences(landing.after, now)]
        for span in sorted(spans, key=lambda span: (span.start, span.end)):
            pieces += [landing.after[done : span.start], span.text]
            done = max(done, span.end)
        return "".join(pieces) + landing.after[done:]

    return undo


def _differences(old: str, new: str) -> list[Replacement]:
    """The edits from one text to another, down to the character where that is quick."""
    found = []
    for span in minimal_edits(old, new):
        removed = old[span.start : span.end]
        if len(removed) * len(span.text) > 1_000_000:
            found.append(span)
            continue
        for tag, start, end, first, last in SequenceMatcher(None, removed, span.text, False).get_opcodes():
            if tag != "equal":
                found.append(Replacement(span.start + start, span.start + end, span.text[first:last]))
    return found


def _distance(old: str, new: str) -> int:
    return sum(span.end - span.start + len(span.text) for span in _differences(essence(old), essence(new)))

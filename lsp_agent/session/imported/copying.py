"""Writes the copy of a transcript, and says what came of it. It runs in a thread, with a store of its own."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.agent.compaction import lost_words
from lsp_agent.context.budget import BYTES_PER_TOKEN, Budget
from lsp_agent.context.clearing import may_shrink
from lsp_agent.context.items import first_line
from lsp_agent.context.passages import Kind, passages
from lsp_agent.context.quotes import Quotes
from lsp_agent.context.rebuild import around_summary
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Choice, Entry, Frame, Imported, Note, Reply
from lsp_agent.log.log import InUse, Log
from lsp_agent.log.store import Store
from lsp_agent.model.tokens import Counter
from lsp_agent.session.imported.calls import Calls
from lsp_agent.session.imported.chain import Chain, Compacted
from lsp_agent.session.imported.conversion import Conversion
from lsp_agent.session.imported.private_text import PrivateText
from lsp_agent.session.imported.transcripts import Transcript
from lsp_agent.session.rewinding import IMPORTED_UP_TO
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import open_regular, real, shown
from lsp_agent.system.prompts import prompt

_BATCH = 2_000_000  # Characters in one transaction. Other conversations wait for it to end.
_NAMED = 3


@dataclass(frozen=True)
class Target:
    """What the copy has to fit."""

    root: Path
    frame: Frame
    budget: Budget
    counter: Counter
    readable: Callable[[Path], bool]


def write_copy(transcript: Transcript, conversation: str, target: Target) -> list[str] | None:
    """Returns what to tell the user. None if a conversation with that id has work in it, or is open."""
    with closing(Store(target.root)) as store, closing(Log(store)) as log:
        log.id = conversation
        try:
            log.lock()
        except InUse:
            return None
        if (choices := _choices_if_unused(Log.read(store, conversation))) is None:
            return None
        try:
            with open_regular(transcript.path) as file:
                chain = Chain(file)
                if store.last_id(conversation):
                    store.delete(conversation)
                return _Copy(transcript, chain, log, target).write(choices)
        except FileNotFoundError:
            raise UserError(f"{transcript.path} is gone. Claude Code deletes old transcripts.") from None


def _choices_if_unused(log: Log) -> list[Entry] | None:
    """What the user chose in a copy that they only looked at. One that a crash cut short has no name."""
    if not (imports := log.all(Imported)):
        return [] if log.choice("name") is None else None
    later = [record.entry for record in log.get(range(imports[-1].id + 1, log.last_id + 1))]
    return later if all(isinstance(entry, Choice) for entry in later) else None


class _Copy:
    def __init__(self, transcript: Transcript, chain: Chain, log: Log, target: Target) -> None:
        self._transcript, self._chain, self._log, self._target = transcript, chain, log, target
        self._window = Window(log, target.counter, lambda: target.frame)
        self._private = PrivateText(target.readable)
        self._batch: list[Entry] = []
        self._batch_size = self._window_size = 0

    def write(self, choices: Sequence[Entry]) -> list[str]:
        transcript, chain, log, target = self._transcript, self._chain, self._log, self._target
        tools = {tool["name"] for tool in target.frame.tools}
        outputs = real(transcript.path.parent) / transcript.path.stem / "tool-results"
        calls = Calls(tools, outputs, self._private, self._window, target.budget)
        told = ["This is a copy of a Claude Code conversation. The original is not changed."]
        for each in Conversion(chain, calls, self._private, transcript.folder):
            if isinstance(each, Compacted):
                told += self._compact(each.summary)
            else:
                self._add(each)
        note = prompt(__file__, "imported")
        if real(transcript.folder) != target.root:
            note += " " + prompt(__file__, "moved", before=transcript.folder, now=target.root)
            told.append(f"It was started in {transcript.folder}, and continues in {target.root}.")
        self._add(Note(note))
        self._flush()
        told += self._clear_if_huge()
        if files := sorted(shown(path, target.root) for path in self._private.files):
            told.append(f"Text of private files was left out: {_some(files)}.")
        # The name comes last, since it makes the conversation one that can be resumed.
        log.append(
            Choice(IMPORTED_UP_TO, log.last_id),
            Choice("branch", None if chain.branch == "HEAD" else chain.branch or None),
            Choice("name", transcript.name),
            Imported(transcript.id, str(transcript.path), chain.size),
            *choices,
        )
        return told

    def _add(self, entry: Entry) -> None:
        if isinstance(entry, Reply) and not (self._batch or self._log.last_id):
            self._batch.append(Note("The start of this conversation is lost."))  # The model may not begin.
        size = _size(entry)
        self._batch.append(entry)
        self._batch_size += size + sum(len(each["source"]["data"]) for each in getattr(entry, "images", ()))
        self._window_size += min(size, getattr(entry, "cap", 0) or size)
        if self._batch_size > _BATCH:
            self._flush()

    def _flush(self) -> None:
        self._log.append(*self._batch)
        self._batch, self._batch_size = [], 0

    def _compact(self, summary: str) -> list[str]:
        self._flush()
        rebuilt = around_summary(self._window, self._target.budget, summary)
        self._window.rewrite("summary", rebuilt.items)
        self._window_size = 0
        lacking = ["Its transcript begins at a compaction, so earlier messages cannot be restored."]
        return [*_restored(rebuilt.quotes, summary), *(lacking if self._chain.lacks_start else [])]

    def _clear_if_huge(self) -> list[str]:
        """The first request compacts a window that is too full. This one would take long to count."""
        room = int(self._target.budget.window * BYTES_PER_TOKEN)
        if self._window_size < 3 * room:
            return []
        items, room = self._window.items_before(self._log.last_id + 1), room // 4
        for at, item in reversed(list(enumerate(items))):
            room -= _size(item.entry)
            if room < 0 and may_shrink(item):
                items[at] = replace(item, form="cleared")
        self._window.rewrite("clearing", items)
        return [
            "It is larger than the context window, so old tool output was cleared. The agent can still look "
            "it up."
        ]


def _size(entry: Entry) -> int:
    return len(getattr(entry, "text", ""))


def _restored(quotes: Quotes, summary: str) -> list[str]:
    sentences = []
    if count := len(quotes.items):
        counted = "1 message of yours" if count == 1 else f"{count} messages of yours"
        sentences.append(f"Restored {counted} that Claude Code's compaction had dropped.")
    texts = [item.excerpt for item in reversed(quotes.items)]
    rules = (
        text[start:end].strip().rstrip(".")
        for text in texts
        for start, end, kind in passages(text)
        if kind == Kind.RULE
    )
    if missing := [f"“{first_line(rule, 100)}”" for rule in dict.fromkeys(rules) if rule not in summary]:
        sentences.append(f"These look like rules, and Claude Code's summary left them out: {_some(missing)}.")
    return [*sentences, *lost_words(quotes)]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")

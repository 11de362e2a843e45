"""The end of the chat as blocks that can still change: a reply grows, and a call's row gets its result."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from lsp_agent.api import events
from lsp_agent.lsp.plain import markdown


@dataclass(eq=False)
class Reply:
    heading: str
    pieces: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Row:
    call: events.ToolCall
    result: events.ToolResult | None = None
    answers: list[str] = field(default_factory=list)
    detail: str = ""
    drawn: str | None = None

    @property
    def folds(self) -> bool:
        is_fine = self.result is None or self.result.state == "done"
        return self.call.kind in ("read", "search") and is_fine and not self.answers


Block = str | Reply | Row


class Transcript:
    """`fit` prepares a block's text for the editor's window."""

    def __init__(self, fit: Callable[[str], str]) -> None:
        self._fit = fit
        self._blocks: list[Block] = []
        self._replies: dict[str | None, Reply] = {}  # Those that may grow, by side question.
        self._running: dict[str, Row] = {}
        self._questions: dict[str, events.Question] = {}
        self._queued: dict[str, events.Prompt] = {}
        self._needs_heading = False
        self._ends_in_row = False  # Of what has been taken.

    def add(self, event: events.Event) -> None:
        match event:
            case events.Text(parent=None):
                self._reply(event.aside).pieces.append(event.text)
            case events.ToolCall():
                self._running[event.id] = row = Row(event)
                self._blocks.append(row)
                if event.parent is None:  # A background subagent's call must not split the reply.
                    self._replies.pop(None, None)
            case events.ToolResult() if ended := self._running.pop(event.id, None):
                ended.result, ended.drawn = event, None
            case events.Question():
                self._questions[event.id] = event
            case events.Answered() if question := self._questions.pop(event.id, None):
                self._answered(question, event)
            case events.Prompt(queued=True):
                self._queued[event.id] = event
            case events.Withdrawn():
                self._queued.pop(event.id, None)
            case _:
                self._add_paragraph(event)

    def take(self, folder: Path) -> tuple[str, str]:
        """The text that has become final since the last call, and all that follows it for now."""
        count = self._final_blocks()
        final, self._ends_in_row = _joined(self._drawn(self._blocks[:count], folder), self._ends_in_row)
        del self._blocks[:count]
        # What waits for the user stays at the end. A question takes its call's row there.
        asked = {self._running.get(question.call or "") for question in self._questions.values()}
        rest = [
            *self._drawn([block for block in self._blocks if block not in asked], folder),
            *((self._fit(markdown.paragraph(prompt)), False) for prompt in self._queued.values()),
            *((self._fit(markdown.open_question(each, folder)), False) for each in self._questions.values()),
        ]
        return final, _joined(rest, self._ends_in_row)[0]

    def _reply(self, aside: str | None) -> Reply:
        if aside not in self._replies:
            heading = "## Agent (on the side)\n\n" if aside else "## Agent\n\n" * self._needs_heading
            self._replies[aside] = Reply(heading)
            self._blocks.append(self._replies[aside])
            self._needs_heading = aside is not None
        return self._replies[aside]

    def _answered(self, question: events.Question, event: events.Answered) -> None:
        if not question.options and (row := self._running.get(question.call or "")):
            row.answers.append(event.summary)
            row.detail = row.detail or markdown.lasting_detail(question, event, row.call.title[:200])
            row.drawn = None
        else:
            self._blocks.append(self._fit(markdown.closed_question(question, event)))
            self._needs_heading |= bool(event.text)

    def _add_paragraph(self, event: events.Event) -> None:
        match event:
            case events.Prompt():
                self._queued.pop(event.id, None)
                self._needs_heading |= not event.aside
                if not event.aside:
                    self._replies.pop(None, None)
            case events.Notice(topic="retry") if void := self._replies.pop(None, None):
                self._blocks.remove(void)
                self._needs_heading |= bool(void.heading)
            case events.TurnEnd(aside=True):
                self._replies = {key: reply for key, reply in self._replies.items() if key is None}
            case events.TurnEnd() | events.PastTurn() | events.Notice():
                self._replies.pop(None, None)
            case events.Reset():
                for waiting in (self._replies, self._running, self._questions, self._queued):
                    waiting.clear()
        if text := markdown.paragraph(event):
            self._blocks.append(self._fit(text))

    def _final_blocks(self) -> int:
        """How many blocks at the start cannot change. A run of reads can, until something final ends it."""
        changing = {*self._replies.values(), *self._running.values()}
        count = next((at for at, block in enumerate(self._blocks) if block in changing), len(self._blocks))
        while count and isinstance(last := self._blocks[count - 1], Row) and last.folds:
            count -= 1
        return count

    def _drawn(self, blocks: Iterable[Block], folder: Path) -> Iterable[tuple[str, bool]]:
        """Each text, and whether it is a row."""
        for _, group in groupby(blocks, _run_of):
            first, *others = group
            if isinstance(first, str):
                yield first, False
            elif isinstance(first, Reply):
                yield self._fit(first.heading + "".join(first.pieces).strip("\n")), False
            elif others:
                calls = [row.call for row in (first, *others) if isinstance(row, Row)]
                yield self._fit(markdown.run_row(calls)), True
            else:
                first.drawn = first.drawn or self._fit(
                    markdown.call_row(first.call, first.result, first.answers, first.detail, folder)
                )
                yield first.drawn, True


def _run_of(block: Block) -> object:
    """Equal for neighbours that share a row."""
    return block.call.parent if isinstance(block, Row) and block.folds else object()


def _joined(texts: Iterable[tuple[str, bool]], after_row: bool) -> tuple[str, bool]:
    pieces = []
    for text, is_row in texts:
        pieces.append(("\n" if is_row and after_row else "\n\n") + text)
        after_row = is_row
    return "".join(pieces), after_row

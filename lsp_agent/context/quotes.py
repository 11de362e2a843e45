"""The user's own words, fitted into a compacted window."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial
from itertools import accumulate
from typing import TypeVar

from lsp_agent.context.items import Item
from lsp_agent.context.passages import Kind, Passage, passages
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Feedback, Prompt, Record

# In characters.
_WORTH_CUTTING = 100  # Below this, the note about the cut would cost more than it saves.
_SHORT_MESSAGE = 200  # A rule in one may lean on its other sentences.
_CAPS = [*(int(40 * 1.15**step) for step in reversed(range(74))), 0]

_LATEST = 2  # The pastes of the latest messages are the likeliest to be needed, so they keep more.
_LATEST_FACTOR = 4

Span = tuple[int, int]
Rank = tuple[int, int, int]  # A stage, a message's number and a place in it. The lowest gives way first.
_NOT_TYPED: Rank = (-1, 0, 0)
Step = TypeVar("Step")


class _Stage(IntEnum):
    """The order in which typed words give way. Within a stage, the oldest go first."""

    OLD = 0
    MAYBE_RULE = 1
    RECENT = 2  # The requests that fill two thirds of the room.
    RULE = 3
    NEWEST = 4  # Those that fill a quarter.
    FIRST = 5  # It sets the task.


@dataclass(frozen=True)
class Room:
    """Tokens for the quotes."""

    pasted: int  # While they hold anything pasted.
    typed: int  # If that keeps all that was typed.
    overflowing: int  # If even that does not. It is less, so that the next compaction is not soon due.


@dataclass(frozen=True)
class Quotes:
    items: list[Item]
    shortened: list[int] = field(default_factory=list)  # Lost only what looks pasted.
    in_part: list[int] = field(default_factory=list)  # Lost typed words, but not their rules.
    left_out: list[int] = field(default_factory=list)

    @property
    def are_whole(self) -> bool:
        return not (self.shortened or self.in_part or self.left_out)


@dataclass(frozen=True)
class _Message:
    item: Item
    passages: list[Passage]

    def without(self, spans: Iterable[Span]) -> Item:
        text, joined = self.item.entry.text, list[list[int]]()
        for start, end in spans:
            if joined and joined[-1][1] == start:
                joined[-1][1] = end
            else:
                joined.append([start, end])
        if not (cuts := [(start, end) for start, end in joined if end - start >= _WORTH_CUTTING]):
            return self.item
        left = len(text) - sum(end - start for start, end in cuts)
        return replace(self.item, cap=max(1, left), cuts=tuple(at for cut in cuts for at in cut))

    def capped(self, kind: Kind, cap: int) -> Item:
        """Without what gives way before that kind, and with `cap` characters of each passage of it."""
        text = self.item.entry.text
        return self.without(
            _middle(text, each, cap if each.kind == kind else 0)
            for each in self.passages
            if each.kind < kind or (each.kind == kind and each.end - each.start > cap)
        )


def _middle(text: str, passage: Passage, cap: int) -> Span:
    """All but `cap` characters at its edges, in whole lines where it has lines."""
    start, end = passage.start + cap // 2, passage.end - cap // 2
    line_start = text.rfind("\n", start - cap // 4, start) + 1
    line_end = text.find("\n", end, end + cap // 4) + 1
    return line_start or start, line_end or end


class Words:
    """All that the user said, in order."""

    def __init__(self, window: Window, messages: Sequence[_Message]) -> None:
        self._window = window
        self._messages = messages

    @classmethod
    async def of(cls, window: Window) -> "Words":
        records = window.log.user_words()
        return cls(window, await asyncio.to_thread(lambda: [_read(record) for record in records]))

    @classmethod
    def read(cls, window: Window) -> "Words":
        """`of`, for a caller that is off the event loop."""
        return cls(window, [_read(record) for record in window.log.user_words()])

    def besides(self, whole: set[int], answered: Sequence[int] = ()) -> "Words":
        """Those not kept `whole`. The same words twice are quoted where they were last said, since a later
        word overrides, and also where one of the answers with these ids needs them.
        """
        messages = self._messages
        prompts = [each.item.id for each in messages if isinstance(each.item.entry, Prompt)]
        wanted = {prompts[at - 1] for answer in answered if (at := bisect_left(prompts, answer))}
        wanted.update({_said(each.item): each.item.id for each in messages}.values())
        wanted -= whole
        return Words(self._window, [each for each in messages if each.item.id in wanted])

    @cached_property
    def typed_tokens(self) -> int:
        return self._window.tokens(self._capped(Kind.WORDS_IN_PASTE, 0))

    def quoted(self, room: Room) -> Quotes:
        if self._fits((each.item for each in self._messages), room.pasted):
            return Quotes([each.item for each in self._messages])
        for kind, caps, tokens in (
            (Kind.PASTED, _CAPS, room.pasted),
            (Kind.WORDS_IN_PASTE, _CAPS, room.pasted),
            (Kind.WORDS_IN_PASTE, [0], room.typed),
            (Kind.LONG_PROSE, _CAPS, room.overflowing),
            (Kind.LONG_PROSE, [0], room.typed),
        ):
            if self._fits(self._capped(kind, 0), tokens):
                items = list(self._first_to_fit(caps, partial(self._capped, kind), tokens))
                return Quotes(items, shortened=[item.id for item in items if item.cuts])
        return self._overflowing(room.overflowing)

    def _capped(self, kind: Kind, cap: int) -> Iterable[Item]:
        for back, message in zip(range(len(self._messages), 0, -1), self._messages, strict=True):
            yield message.capped(kind, cap * (_LATEST_FACTOR if back <= _LATEST else 1))

    def _fits(self, items: Iterable[Item], room: int) -> bool:
        """Counts no more of them than it has to."""
        most = room / self._window.ratio
        return all(total <= most for total in accumulate(self._window.count([item]) for item in items))

    def _first_to_fit(
        self, steps: Sequence[Step], items_at: Callable[[Step], Iterable[Item]], room: int
    ) -> Iterable[Item]:
        """Each step gives a smaller result than the one before. If none fits, the last."""
        at = bisect_left(steps, True, hi=len(steps) - 1, key=lambda step: self._fits(items_at(step), room))
        return items_at(steps[at])

    def _overflowing(self, room: int) -> Quotes:
        typed = [message.capped(Kind.LONG_PROSE, 0) for message in self._messages]
        ranks = _ranks(self._messages, [self._window.tokens([item]) for item in typed], room)

        def items_at(gone: Rank) -> Iterable[Item]:
            for message, (last, own) in zip(self._messages, ranks, strict=True):
                if last > gone:
                    pairs = zip(message.passages, own, strict=True)
                    yield message.without(each[:2] for each, rank in pairs if rank <= gone)

        steps = sorted({_NOT_TYPED, *(rank for last, own in ranks for rank in (last, *own))})
        quotes = Quotes(list(self._first_to_fit(steps, items_at, room)))
        kept = {item.id: item for item in quotes.items}
        for item in typed:
            if item.id not in kept:
                quotes.left_out.append(item.id)
            elif kept[item.id].cuts != item.cuts:
                quotes.in_part.append(item.id)
            elif item.cuts:
                quotes.shortened.append(item.id)
        return quotes


def _ranks(messages: Sequence[_Message], sizes: Sequence[int], room: int) -> list[tuple[Rank, list[Rank]]]:
    """For each message, when the last of it gives way, and when each of its passages does."""
    ranks, newer, later_rules = [], 0, set[str]()
    for number in reversed(range(len(messages))):
        message, size = messages[number], sizes[number]
        newer += size
        stage = _Stage.OLD if newer > room * 2 // 3 else _Stage.RECENT if newer > room // 4 else _Stage.NEWEST
        if number == 0 and size <= room // 4:
            stage = _Stage.FIRST
        own: list[Rank] = []
        for start, end, kind in message.passages:
            sentence = message.item.entry.text[start:end].strip()
            if kind < Kind.REQUEST:
                own.append(_NOT_TYPED)
            elif kind > Kind.REQUEST and sentence not in later_rules:
                later_rules.add(sentence)
                own.append(
                    (max(stage, _Stage.RULE if kind == Kind.RULE else _Stage.MAYBE_RULE), number, start)
                )
            else:  # A request goes as a whole, unless it is long.
                own.append((stage, number, -1 if size <= room // 10 else start))
        ranks.append((max([(stage, number, -1), *own]), own))
    return ranks[::-1]


def _said(item: Item) -> tuple[str, str]:
    return item.entry.text, getattr(item.entry, "about", "")


def _read(record: Record[Prompt | Feedback]) -> _Message:
    text = record.entry.text
    found = passages(text)
    # What is said on a denial is a correction, and mostly holds for later calls too.
    least = Kind.MAYBE_RULE if isinstance(record.entry, Feedback) else Kind.REQUEST
    if len(text) <= _SHORT_MESSAGE:
        found = [Passage(0, len(text), max([least, *(each.kind for each in found)]))]
    found = [each._replace(kind=least) if each.kind == Kind.REQUEST else each for each in found]
    return _Message(Item(record.id, record.entry, "quoted"), found)


def not_whole(window: Window) -> list[tuple[Record[Prompt | Feedback], bool]]:
    """The user's messages that the window lacks or has cut, each with whether a part of it is there."""
    whole = {_said(item) for item in window.items if not item.cap}
    there = {item.id for item in window.items}
    summarised = max((item.id for item in window.items if item.key == "history"), default=0)
    calls = {getattr(item.entry, "call_id", None) for item in window.items if item.form == "whole"}
    latest = {_said(Item(record.id, record.entry)): record for record in window.log.user_words()}
    return [
        (record, record.id in there)
        for said, record in sorted(latest.items(), key=lambda pair: pair[1].id)
        if record.id < summarised and said not in whole and getattr(record.entry, "call_id", "") not in calls
    ]

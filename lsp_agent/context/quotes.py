"""The user's own words, fitted into a compacted window."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate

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

    def without(self, spans: Iterable[Span]) -> Item | None:
        """None if nothing is left of it."""
        text, joined = self.item.entry.text, list[list[int]]()
        for start, end in spans:
            if joined and joined[-1][1] == start:
                joined[-1][1] = end
            else:
                joined.append([start, end])
        if joined == [[0, len(text)]] and any(each.kind >= Kind.REQUEST for each in self.passages):
            return None
        if not (cuts := [(start, end) for start, end in joined if end - start >= _WORTH_CUTTING]):
            return self.item
        left = len(text) - sum(end - start for start, end in cuts)
        return replace(self.item, cap=max(1, left), cuts=tuple(at for cut in cuts for at in cut))

    def capped(self, kind: Kind, cap: int) -> Item | None:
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
            if item := message.capped(kind, cap * (_LATEST_FACTOR if back <= _LATEST else 1)):
                yield item

    def _fits(self, items: Iterable[Item], room: int) -> bool:
        """Counts no more of them than it has to."""
        most = room / self._window.ratio
        return all(total <= most for total in accumulate(self._window.count([item]) for item in items))

    def _first_to_fit(
        self, steps: Sequence[int], items_at: Callable[[int], Iterable[Item]], room: int
    ) -> Iterable[Item]:
        """Each step gives a smaller result than the one before. If none fits, the last."""
        at = bisect_left(steps, True, hi=len(steps) - 1, key=lambda step: self._fits(items_at(step), room))
        return items_at(steps[at])

    def _overflowing(self, room: int) -> Quotes:
        turns = self._turns_to_go(room)

        def items_at(gone: int) -> Iterable[Item]:
            for message, own in zip(self._messages, turns, strict=True):
                spans = (each[:2] for each, turn in zip(message.passages, own, strict=True) if turn <= gone)
                if max(own, default=0) > gone and (item := message.without(spans)):
                    yield item

        steps = range(max((max(own, default=0) for own in turns), default=0) + 1)
        quotes = Quotes(list(self._first_to_fit(steps, items_at, room)))
        kept = {item.id: item for item in quotes.items}
        for message in self._messages:
            if not (item := kept.get(message.item.id)):
                quotes.left_out.append(message.item.id)
            elif item.cuts:
                (quotes.shortened if item == message.capped(Kind.LONG_PROSE, 0) else quotes.in_part).append(
                    item.id
                )
        return quotes

    def _turns_to_go(self, room: int) -> list[list[int]]:
        """For each passage of each message, its turn to give way, or 0 if it was not typed.

        Requests go oldest first. What may be a rule goes only to leave the newest requests two thirds of the
        room, and a rule only to leave them a quarter. The first message sets the task, so it goes last.
        """
        messages, newer, later_rules = self._messages, 0, set[str]()
        order: dict[tuple[int, int], tuple[int, int, int]] = {}
        for number, message in reversed(list(enumerate(messages))):
            size = self._window.tokens(filter(None, [message.capped(Kind.LONG_PROSE, 0)]))
            newer += size
            stage = 0 if newer > room * 2 // 3 else 2 if newer > room // 4 else 4
            for at, (start, end, kind) in enumerate(message.passages):
                if kind < Kind.REQUEST:
                    continue
                sentence = message.item.entry.text[start:end].strip()
                if number == 0 and size <= room // 4:
                    order[number, at] = (5, 0, 0)
                elif kind > Kind.REQUEST and sentence not in later_rules:
                    later_rules.add(sentence)
                    order[number, at] = (max(stage, 3 if kind == Kind.RULE else 1), number, start)
                else:  # A request goes as a whole, unless it is very long.
                    order[number, at] = (stage, number, -1 if size <= room // 10 else start)
        turn = {key: number for number, key in enumerate(sorted(set(order.values())), 1)}
        return [
            [turn[order[number, at]] if (number, at) in order else 0 for at in range(len(message.passages))]
            for number, message in enumerate(messages)
        ]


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

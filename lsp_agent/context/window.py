"""The window: what the next request holds, derived from the log, and its size."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from lsp_agent.context.budget import BYTES_PER_TOKEN, cap_for
from lsp_agent.context.items import Form, Item, messages_of
from lsp_agent.context.pins import Pins, key_of
from lsp_agent.context.repeats import shortened, without_orphans
from lsp_agent.log.entries import (
    Choice,
    Content,
    Drop,
    Entry,
    Epoch,
    Feedback,
    Frame,
    Instruction,
    Record,
    Reply,
    Result,
    Rewind,
)
from lsp_agent.log.log import Log
from lsp_agent.log.search import Held
from lsp_agent.model.tokens import DEFAULT_RATIO, Counter
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail

# A ratio of the service's count to ours outside this range says nothing about the tokeniser.
_LOWEST_RATIO, _HIGHEST_RATIO = 0.6, 2.5
# Tools page their output by bytes. A page is cut again only if it overshoots its room by this much.
_OVERSHOOT = 1.5


class Window:
    """Whatever the model is to see is appended through this, so that it and the log cannot differ."""

    def __init__(self, log: Log, counter: Counter, draft_frame: Callable[[], Frame]) -> None:
        self.log = log
        self.pins = Pins(log)
        self.rewrites = 0  # How often its history has changed since it was opened.
        self._counter = counter
        self._draft_frame = draft_frame
        self._frame_counts: tuple[Frame, bool, int, int] | None = None
        self._derive()

    # Building

    def _derive(self) -> None:
        self.items: list[Item] = []
        self.told: dict[str, Item] = {}
        self._anchor: int | None = None  # The last reply of this epoch that the service measured.
        self._ratio: tuple[bool, float] | None = None
        for item in self.items_before(self.log.last_id + 1):
            self._place(item)

    def items_before(self, end: int) -> list[Item]:
        """The window as it was before that entry, less what has been dropped since."""
        log = self.log
        epochs = [record for record in log.all(Epoch) if record.id < end and log.is_live(record.id)]
        start, epoch = (epochs[-1].id, epochs[-1].entry) if epochs else (0, Epoch("undo", []))
        ids = epoch.keep + [number for number in range(start + 1, end) if log.is_live(number)]
        entries = {record.id: record.entry for record in log.get(ids)}
        caps = {pair[0]: pair[1] for pair in [*epoch.quoted, *epoch.shortened]}
        cuts = {row[0]: tuple(row[1:]) for row in epoch.cuts}
        lost_images, as_text = {pair[0]: pair[1] for pair in epoch.lost_images}, set(epoch.as_text)
        forms: dict[int, Form] = dict.fromkeys(epoch.cleared, "cleared")
        forms |= {pair[0]: "quoted" for pair in epoch.quoted}
        forms |= dict.fromkeys(log.dropped, "dropped")
        shown = [
            (number, entry)
            for number in ids
            if isinstance(entry := entries.get(number), Content)  # A fork's ids have gaps.
            and (number in caps or not isinstance(entry, Feedback))
        ]
        # A drop or a new tool list rewrites history too, so it begins an epoch with no entry to say so.
        drops = [log.dropped[number].id for number, _ in shown if number in log.dropped]
        began = max([start, *drops, *(record.id for record in log.all(Frame)[1:])])
        items = [
            Item(
                n,
                entry,
                forms.get(n, "whole"),
                n > began,
                caps.get(n, 0),
                cuts.get(n, ()),
                lost_images=lost_images.get(n, 0),
                as_text=n in as_text,
            )
            for n, entry in shown
        ]
        return shortened(items)

    def _place(self, item: Item) -> None:
        if isinstance(item.entry, Reply) and item.entry.prompt_tokens and item.thinks:
            self._anchor, self._ratio = len(self.items), None
        if item.key:
            self.told[item.key] = item
        self.items.append(item)

    def append(self, *entries: Entry) -> list[Record[Entry]]:
        """Logs the entries, all or none, and takes them in."""
        if any(isinstance(entry, Epoch | Drop | Rewind | Frame) for entry in entries):
            records = self.log.append(*entries, Choice("ratio", self.ratio))
            self.rewrites += 1
            self._derive()
            return records[:-1]
        records = self.log.append(*entries)
        for record in records:
            if isinstance(record.entry, Content) and not isinstance(record.entry, Feedback):
                is_short = isinstance(record.entry, Result) and bool(record.entry.repeats)
                self._place(Item(record.id, record.entry, is_short=is_short))
        return records

    def rewrite(
        self, reason: Literal["summary", "clearing", "undo", "thinking", "repair"], items: Sequence[Item]
    ) -> None:
        """Begins an epoch that holds just these items. Those with id 0 are new, and are logged with it.

        A pinned item among them is kept in full, and the note that would carry it is left out.
        """
        items = without_orphans(self.pins.once(items), self.pins.targets())
        new = [item.entry for item in items if not item.id]
        fresh_ids = iter(range(self.log.last_id + 1, self.log.last_id + 1 + len(new)))
        numbered = [(item.id or next(fresh_ids), item) for item in items]
        epoch = Epoch(
            reason,
            keep=[number for number, _ in numbered],
            cleared=[number for number, item in numbered if item.form == "cleared"],
            quoted=[[number, item.cap] for number, item in numbered if item.form == "quoted"],
            lead=len(new),
            shortened=[[number, item.cap] for number, item in numbered if item.cap and item.form == "whole"],
            cuts=[[number, *item.cuts] for number, item in numbered if item.cuts],
            lost_images=[[number, item.lost_images] for number, item in numbered if item.lost_images],
            as_text=[number for number, item in numbered if item.as_text],
        )
        self.append(*new, epoch)

    def change_model(self, model: str) -> None:
        """One model cannot be relied on to accept another's thinking."""
        if self._thought_by_other(model):
            self.rewrite("thinking", self.items)

    def _thought_by_other(self, model: str) -> bool:
        last = self.last_reply()
        return bool(last and last.thinks and isinstance(last.entry, Reply) and last.entry.model != model)

    # Reading

    def items_for(self, model: str) -> list[Item]:
        """The items, for a request that is not a step and so must not begin an epoch."""
        if self._thought_by_other(model):
            return [replace(item, thinks=False) for item in self.items]
        return list(self.items)

    @property
    def frame(self) -> Frame:
        frames = self.log.all(Frame)
        return frames[-1].entry if frames else self._draft_frame()

    def freeze(self) -> None:
        if not self.log.all(Frame):
            self.log.append(self._draft_frame())

    def messages(self) -> list[Json]:
        return messages_of(self.items)

    def open_calls(self) -> list[Json]:
        """The calls of the last reply that have no result yet."""
        answered = set()
        for item in reversed(self.items):
            if isinstance(item.entry, Result):
                answered.add(item.entry.call_id)
            elif isinstance(item.entry, Reply):
                return [call for call in item.entry.calls if call["id"] not in answered]
        return []

    def last_reply(self) -> Item | None:
        return next((item for item in reversed(self.items) if isinstance(item.entry, Reply)), None)

    def unseen_instructions(self) -> list[Item]:
        """Those that came after the last reply. Compaction must not take them before they are seen."""
        last = self.last_reply()
        told = (item for item in self.told.values() if isinstance(item.entry, Instruction))
        return [item for item in told if item.form == "whole" and (not last or item.id > last.id)]

    def holdings(self) -> list[Held]:
        """What the model has of each entry, also of one that a pin's note carries."""
        carried = {key_of(pin): self.pins.item(pin) for pin in self.pins.all()}
        items = (carried.get(item.key, item) for item in self.items if item.form != "dropped")
        return [Held(Record(item.id, item.entry), item.lacking) for item in items]

    def dropped_keys(self) -> set[str]:
        return {key for record in self.log.dropped.values() for key in record.entry.keys}

    # Measuring

    def frame_counts(self) -> tuple[int, int]:
        """The system prompt and the tools, in the counter's units."""
        frame, ready = self.frame, self._counter.ready
        if not self._frame_counts or self._frame_counts[:2] != (frame, ready):
            count = self._counter.count
            self._frame_counts = (frame, ready, count(frame.system), count(json.dumps(frame.tools)))
        return self._frame_counts[2:]

    def count(self, items: Iterable[Item]) -> int:
        return sum(item.count(self._counter) for item in items)

    def _measured(self) -> tuple[int, Reply] | None:
        if self._anchor is None:
            return None
        reply = self.items[self._anchor].entry
        assert isinstance(reply, Reply)
        return self._anchor, reply

    @property
    def ratio(self) -> float:
        """The service's tokens for each of the counter's, learned from the last usage."""
        earlier = float(self.log.choice("ratio", DEFAULT_RATIO))
        if not (measured := self._measured()):
            return earlier
        ready = self._counter.ready
        if not self._ratio or self._ratio[0] != ready:
            at, reply = measured
            ratio = reply.prompt_tokens / (sum(self.frame_counts()) + self.count(self.items[:at]))
            self._ratio = (ready, ratio if _LOWEST_RATIO <= ratio <= _HIGHEST_RATIO else earlier)
        return self._ratio[1]

    def tokens(self, items: Iterable[Item]) -> int:
        """An estimate in the model's tokens."""
        count = self.count(items)
        return round(count * self.ratio) if count else 0

    def may_overshoot(self, text: str, room: int) -> bool:
        """Whether `cap` would count it. Even a table of numbers takes only about a token a byte."""
        return len(text.encode("utf-8", "replace")) > room * _OVERSHOOT

    def cap(self, text: str, room: int, size: int | None = None) -> int:
        """How many characters of the text fit in about `room` tokens and `size` bytes, or 0 if all do."""
        cap = cap_for(text, size or int(room * BYTES_PER_TOKEN))
        sent = head_and_tail(text, cap) if cap else text
        tokens = self._counter.count(sent) * self.ratio if self.may_overshoot(sent, room) else 0
        return max(1, int(len(sent) * room / tokens)) if tokens > room * _OVERSHOOT else cap

    def size_of(self, items: Iterable[Item]) -> int:
        """An estimate for a request that holds just these."""
        return round((sum(self.frame_counts()) + self.count(items)) * self.ratio)

    @property
    def used(self) -> int:
        """The size of the next request: the last usage, plus an estimate of what was added since."""
        if not (measured := self._measured()):
            return self.size_of(self.items)
        at, reply = measured
        said = reply.output_tokens or self.tokens(self.items[at : at + 1])
        return reply.prompt_tokens + said + self.tokens(self.items[at + 1 :])

    def may_reach(self, limit: int) -> bool:
        """False if `used` is so far below the limit that nothing needs counting."""
        at, reply = self._measured() or (0, None)
        known = reply.prompt_tokens + reply.output_tokens if reply else len(str(self.frame)) * _HIGHEST_RATIO
        return known + _HIGHEST_RATIO * sum(item.at_most for item in self.items[at:]) >= limit

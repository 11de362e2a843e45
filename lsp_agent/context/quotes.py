"""The user's own words, fitted into a compacted window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lsp_agent.context.items import Item
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Feedback, Prompt, Record

_NEVER_SHORTENED = 400  # Characters. Below this, the note about the cut would cost more than it saves.


@dataclass(frozen=True)
class Quotes:
    items: list[Item]
    shortened: list[int]
    left_out: list[int]


def quote(window: Window, words: Sequence[Record[Prompt | Feedback]], room: int) -> Quotes:
    """All of them, in order. Over `room`, the longest are shortened; over twice that, the longest go.

    The first sets the task and its rules, and is mostly longer than the steps that follow, so it is spared.
    """
    # The same words twice are quoted where they were last said, since a later word overrides.
    latest = {(record.entry.text, getattr(record.entry, "about", "")): record for record in words}
    whole = [Item(r.id, r.entry, "quoted") for r in sorted(latest.values(), key=lambda record: record.id)]
    first = [item for item in whole if item.entry.text == words[0].entry.text][:1]
    spared = [item.id for item in first if window.tokens([item]) <= room // 4]
    sizes = [(0 if item.id in spared else len(item.entry.text), window.tokens([item])) for item in whole]

    def size_at(cap: int) -> float:
        return sum(tokens if length <= cap else tokens * cap / length + 40 for length, tokens in sizes)

    cap = max((length for length, _ in sizes), default=0)
    while cap > _NEVER_SHORTENED and size_at(cap) > room:
        cap = max(_NEVER_SHORTENED, cap * 9 // 10)
    items = {
        item.id: replace(item, cap=cap) if length > cap else item
        for item, (length, _) in zip(whole, sizes, strict=True)
    }

    left_out = []
    excess = window.tokens(items.values()) - 2 * room
    later = (item for item in items.values() if item.id != first[0].id)
    for item in sorted(later, key=lambda item: (len(item.entry.text), item.id), reverse=True):
        if excess <= 0:
            break
        excess -= window.tokens([items.pop(item.id)])
        left_out.append(item.id)
    return Quotes(list(items.values()), [item.id for item in items.values() if item.cap], sorted(left_out))

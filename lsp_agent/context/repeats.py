"""A read of text that the window already holds is sent as one line, for as long as the window holds it."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace

from lsp_agent.context.items import Item
from lsp_agent.log.entries import Attachment, Reply, Result
from lsp_agent.log.store import as_stored

_WORTH_SAVING = 300  # Characters.
_NUMBERED_LINES = re.compile(r"(?:\d+\t.*\n)*\d+\t.*")


def as_repeat(result: Result, items: Sequence[Item]) -> Result:
    """The result, with its short form if an item shows the same. One that a hook replaced has no paths."""
    if result.is_error or result.cap or result.folded or not result.paths:
        return result
    text = as_stored(result.text)
    lines = found[0] if (found := _NUMBERED_LINES.match(text)) else ""
    for item in reversed(items):
        earlier = item.entry
        is_read = isinstance(earlier, Attachment) or (
            isinstance(earlier, Result) and earlier.tool == result.tool
        )
        if not (is_read and _is_sent_whole(item) and getattr(earlier, "paths", None) == result.paths):
            continue
        where = f'"{item.title}" above'
        if (earlier.text, getattr(earlier, "images", [])) == (text, result.images):
            short = f"[Unchanged: the same as {where}.]"
        elif lines and f"\n{lines}\n" in f"\n{earlier.text}\n":
            first, last = (line.partition("\t")[0] for line in (lines, lines.rpartition("\n")[2]))
            short = f"[Unchanged: lines {first} to {last} are as in {where}.]{text[len(lines) :]}"
        else:
            continue
        if result.images or len(text) - len(short) >= _WORTH_SAVING:
            return replace(result, repeats=item.id, short=short)
    return result


def _is_sent_whole(item: Item) -> bool:
    is_cut = item.cap or getattr(item.entry, "cap", 0) or item.lost_images
    return item.form == "whole" and not (is_cut or item.is_short)


def _source(item: Item) -> int:
    return item.entry.repeats if isinstance(item.entry, Result) and item.form == "whole" else 0


def shortened(items: list[Item]) -> list[Item]:
    """The items, each repeat in its short form if what it repeats is among them."""
    whole = {item.id for item in items if _is_sent_whole(item)}
    dropped = {item.id for item in items if item.form == "dropped"}

    def form(item: Item, source: int) -> Item:
        # A drop is meant to free that room.
        return replace(item, form="cleared") if source in dropped else replace(item, is_short=source in whole)

    return [form(item, source) if (source := _source(item)) else item for item in items]


def without_orphans(items: Sequence[Item], pinned: Container[int]) -> list[Item]:
    """Clears each short form whose source is gone, since its full text would need room that nobody counted.

    A pinned one gets its full text back, and so does the last that the model is still waiting for.
    """
    whole = {0, *(item.id for item in items if _is_sent_whole(item))}
    orphans = [at for at, item in enumerate(items) if item.is_short and _source(item) not in whole]
    if orphans and not any(isinstance(item.entry, Reply) for item in items[orphans[-1] :]):
        orphans.pop()
    return [
        replace(item, form="cleared") if at in orphans and item.id not in pinned else item
        for at, item in enumerate(items)
    ]

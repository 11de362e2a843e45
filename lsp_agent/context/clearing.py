"""The cheap way to make room: clear old tool output and bulky old arguments, with no model call."""

from collections.abc import Sequence
from dataclasses import replace

from lsp_agent.context.budget import Budget
from lsp_agent.context.items import Item
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Attachment, Reply, Result


def may_shrink(item: Item) -> bool:
    entry = item.entry
    is_bulk = isinstance(entry, Attachment | Reply) or (isinstance(entry, Result) and not entry.lasting)
    return is_bulk and item.form == "whole"


def cleared(window: Window, item: Item) -> Item:
    """The item with a placeholder for its bulk, where that is allowed and saves something."""
    if not may_shrink(item):
        return item
    smaller = replace(item, form="cleared", thinks=False)
    return smaller if window.count([smaller]) < window.count([item]) else item


def step_starts(items: Sequence[Item]) -> list[int]:
    """Where the window can be cut without parting a call from its result: at each reply."""
    return [at for at, item in enumerate(items) if isinstance(item.entry, Reply)]


def clear_old_output(window: Window, budget: Budget, spare: set[int]) -> list[Item] | None:
    """The window with all but its latest steps cleared, or None if that would free less than half."""
    after, freed = _without_old_output(window, budget, spare)
    return after if freed >= budget.share(0.5) and window.used - freed <= budget.share(0.55) else None


def clear_stale_output(window: Window, budget: Budget, spare: set[int]) -> list[Item] | None:
    """The same for a cache that is cold anyway, when a small gain is worth having."""
    after, freed = _without_old_output(window, budget, spare)
    return after if freed >= budget.share(0.02) else None


def _without_old_output(window: Window, budget: Budget, spare: set[int]) -> tuple[list[Item], int]:
    items = window.items
    starts = step_starts(items)
    if not starts:
        return items, 0
    cut = starts.pop()
    recent = window.tokens(items[cut:])
    while starts and (recent := recent + window.tokens(items[starts[-1] : cut])) <= budget.share(0.1):
        cut = starts.pop()
    after = [item if item.id in spare else cleared(window, item) for item in items[:cut]] + items[cut:]
    return after, window.tokens(items) - window.tokens(after)

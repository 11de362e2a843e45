"""Notices when compaction is getting nowhere, and names the cause."""

from lsp_agent.context.budget import Budget
from lsp_agent.context.items import Item
from lsp_agent.context.window import Window
from lsp_agent.log.entries import Instruction, Result
from lsp_agent.system.errors import UserError


class Stuck(UserError):
    """No amount of compaction would let the work go on."""


class ThrashGuard:
    """For one turn."""

    def __init__(self) -> None:
        self._outputs: set[int] = set()
        self._last_id = 0
        self._futile_rounds = 0

    def before_compacting(self, window: Window, budget: Budget) -> None:
        """Raises `Stuck` on the third round of filling the window with the same things."""
        base = [item for item in window.told.values() if getattr(item.entry, "kind", "") == "base"]
        fixed = list({item.id: item for item in [*base, *window.unseen_instructions()]}.values())
        if window.size_of(fixed) >= budget.compacts_at:
            raise crowded(window, budget, fixed)
        new = [item for item in window.items if item.id > self._last_id and isinstance(item.entry, Result)]
        repeated = [item for item in new if hash(item.entry.text) in self._outputs]
        rereading = window.tokens(repeated) > max(window.tokens(new) / 2, budget.share(0.1))
        cramped = self._last_id and window.size_of(fixed) > budget.compacts_at - budget.share(0.15)
        self._futile_rounds = self._futile_rounds + 1 if rereading or cramped else 0
        if self._futile_rounds >= 2:
            self._futile_rounds = 0
            if cramped:
                raise crowded(window, budget, fixed)
            largest = max(repeated, key=lambda item: window.count([item]))
            raise Stuck(
                "Stopped: the context fills up with the same output after each compaction, mostly from "
                f"{largest.title} (item {largest.id}, {window.tokens([largest]):,} tokens). Ask the agent "
                "to search it or read less of it, or raise the contextWindow setting."
            )
        self._outputs |= {hash(item.entry.text) for item in new}
        self._last_id = window.log.last_id


def crowded(window: Window, budget: Budget, items: list[Item]) -> Stuck:
    """The error for a window that these items leave no room in."""
    cause, remedy = "the system prompt and tools", "Raise"
    largest = max(items, key=lambda item: window.count([item]), default=None)
    if largest and window.count([largest]) > sum(window.frame_counts()) / 4:
        cause = f"{largest.title} ({window.tokens([largest]):,} tokens)"
        shorten = "Shorten that file" if isinstance(largest.entry, Instruction) else "Shorten it"
        drop = f", take it out with /drop {largest.id}" if largest.id else ""
        remedy = f"{shorten}{drop}, or raise"
    return Stuck(
        f"Stopped: the context window of {budget.window:,} tokens is too full to continue, even after "
        f"compaction. Its largest part is {cause}. {remedy} the contextWindow setting."
    )

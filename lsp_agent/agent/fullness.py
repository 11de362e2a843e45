"""Tells the user as the window fills: once past half, and once as compaction nears."""

from collections.abc import Callable

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer

_OFFERS = (Offer("Clear for a new task", "/clear"), Offer("Compact and continue", "/compact"))


class Fullness:
    def __init__(self, state: AgentState, meter: Callable[[], int]) -> None:
        self._meter = meter
        self._state = state
        self._passed: set[str] = set()

    def warn_if_near(self) -> bool:
        budget = self._state.budget
        if self._state.is_subagent or not self._just_passed("near", budget.compacts_at - budget.share(0.05)):
            return False
        text = f"{self._how_full()} It will be compacted at {budget.percent(budget.compacts_at)}%."
        self._state.session.emit(Notice(text, "warning", "context", _OFFERS))
        return True

    def offer_at_turn_end(self) -> None:
        past_half, warned = self._just_passed("half", self._state.budget.share(0.5)), self.warn_if_near()
        if past_half and not warned:
            text = f"{self._how_full()} Use /clear to start a new task, or /compact to continue this one."
            self._state.session.emit(Notice(text, topic="context", offers=_OFFERS))

    def _how_full(self) -> str:
        return f"The context is {self._state.budget.percent(self._meter())}% full."

    def _just_passed(self, mark: str, tokens: int) -> bool:
        window, was_past = self._state.window, mark in self._passed
        if window.may_reach(tokens) and window.used >= tokens:
            self._passed.add(mark)
            return not was_past
        self._passed.discard(mark)
        return False

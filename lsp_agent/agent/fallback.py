"""Moves an agent to the next model in `fallbackModel`, for the rest of its turn."""

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, StatusChanged
from lsp_agent.model import allowed, catalog, prices


class Fallbacks:
    """For one turn. Each model is tried once."""

    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._failed: set[str] = set()

    def is_at_hand(self) -> bool:
        """Whether one could take over with no compaction. If not, every retry is worth the wait."""
        model = self._next()
        return model is not None and not self._is_too_small(model)

    def _next(self) -> str | None:
        """One that would need a compaction first comes after those that hold the conversation as it is."""
        state, settings = self._state, self._state.checkout.settings.current()
        # What was meant for a model on this machine does not leave it.
        if not settings.models.fallbacks or state.checkout.client.runs_here(state.model):
            return None
        models = [
            model
            for model in allowed.fallbacks(settings)
            if model not in (state.model, *self._failed)
            if settings.max_budget_usd is None
            or model.startswith(catalog.LOCAL)
            or prices.is_known(model, settings.models)
        ]
        return min(models, key=self._is_too_small, default=None)

    def switch(self, reason: str) -> bool:
        """False if no model is left."""
        state = self._state
        if not (model := self._next()):
            return False
        self._failed.add(state.model)
        until = "this subagent's task" if state.is_subagent else "the rest of this turn"
        state.fallback = model
        # With this topic, clients discard what the failed reply had streamed.
        state.session.emit(Notice(f"{reason}. Using {model} for {until}.", "warning", "retry"))
        state.session.emit(StatusChanged())
        return True

    def end(self) -> None:
        if self._state.fallback:
            self._state.fallback = None
            self._state.session.emit(StatusChanged())

    def _is_too_small(self, model: str) -> bool:
        budget = self._state.budget_for(model)
        return budget.window < self._state.budget.window and self._state.window.used >= budget.compacts_at

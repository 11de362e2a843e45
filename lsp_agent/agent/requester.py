"""The one path for requests to the model: steps, summaries, side questions and subagents."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from time import monotonic, time
from typing import Literal, Protocol

from lsp_agent.agent.fallback import Fallbacks
from lsp_agent.agent.open_calls import close_open_calls
from lsp_agent.agent.state import AgentState
from lsp_agent.agent.tool_repairs import ToolRepairs
from lsp_agent.api.events import Notice, Requested, StreamEvent
from lsp_agent.context import repairs
from lsp_agent.context.items import Item, messages_of
from lsp_agent.context.summary import write_about
from lsp_agent.log.entries import Frame, Spend
from lsp_agent.model import catalog, prices
from lsp_agent.model.types import (
    BadTool,
    ModelError,
    ModelRequest,
    OnUpdate,
    Progress,
    Response,
    Update,
    Usage,
    Waiting,
)
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

Purpose = Literal["step", "summary", "aside", "search", "hook"]
_ONE_OFF = ("search", "hook")  # Small tasks, whose prompt no later request begins with.
_CACHE_SECONDS = {"5m": 300, "1h": 3600}


class OverBudget(UserError):
    """No more requests may be sent under the spending cap."""


class Send(Protocol):
    async def __call__(
        self,
        frame: Frame,
        messages: list[Json],
        on_update: OnUpdate | None = None,
        *,
        purpose: Purpose,
    ) -> Response: ...


class Requester:
    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._tools = ToolRepairs(state)
        self._cached_until: float | None = None
        self.fallbacks: Fallbacks | None = None  # During a turn.

    async def ready(self, *, beside_turn: bool = False) -> Send:
        """The only way to send. After it the model's limits are known, and the window can be sent as it is.

        Beside a turn, the open calls are still running, so they stay open.
        """
        state = self._state
        if not beside_turn:
            close_open_calls(state)
        await state.checkout.client.discover(state.model, self.show_wait)
        self._tools.before_request()
        return self._send

    def repaired(self, items: Sequence[Item], refusal: ModelError) -> list[Item] | None:
        """What to send after that refusal, or None if nothing is left to try."""
        if not isinstance(refusal, BadTool):
            return repairs.repaired(items, self._state.window.pins.targets(), refusal)
        return [replace(item, thinks=False) for item in items] if self._tools.after_refusal(refusal) else None

    async def write_about(self, send: Send, items: Sequence[Item], request: str) -> str:
        state = self._state
        ask, ask_about = partial(send, purpose="summary"), partial(self.ask_once, send, "summary")
        return await write_about(state.window, items, request, state.budget, ask, ask_about)

    async def ask_once(
        self, send: Send, purpose: Purpose, items: Sequence[Item], on_update: OnUpdate | None = None
    ) -> Response:
        """For a summary or a side question. What is repaired for it stays as it is in the window."""
        window = self._state.window
        items = repairs.within_limits(items, window.pins.targets()) or items
        while True:
            try:
                return await send(window.frame, messages_of(items), on_update, purpose=purpose)
            except ModelError as error:
                if not (better := self.repaired(items, error)):
                    raise
                items = better

    def show_wait(self, update: Update) -> None:
        if isinstance(update, Waiting):
            # On "retry", an editor discards the reply that the main agent is writing.
            topic = "subagent" if self._state.role.in_background else "retry"
            self._state.session.emit(Notice(update.text, "warning", topic))
            if update.retry:
                self._state.session.emit(update.retry)
        elif isinstance(update, Progress):
            self._state.session.emit(Notice(update.text, "warning" if update.stalled else "info", "progress"))

    def check_cap(self) -> None:
        """Raises `OverBudget` if the cap is reached, or would not notice what this model costs."""
        state, settings = self._state, self._state.checkout.settings.current()
        if (cap := settings.max_budget_usd) is None:
            return
        # The cap is on a conversation in an editor, and on one run elsewhere.
        if (state.choices.log.cost if state.options.editor else state.checkout.project.spent) >= cap:
            remedy = "Raise maxBudgetUsd or --max-budget-usd to continue."
            raise OverBudget(f"Stopped at the spending cap of ${cap:g}. {remedy}")
        model = state.model
        if prices.is_known(model, settings.models) or state.checkout.client.runs_here(model):
            return
        example = json.dumps({"overrides": {model: {"input": 4, "output": 20, "cacheRead": 0.2}}})
        raise OverBudget(
            f"The spending cap of ${cap:g} cannot be enforced: {model} has no known price, so nothing was "
            "sent to it. Give its price in your settings, in USD per million tokens (0 if it is free): "
            f'"modelPricing": {example}'
        )

    async def _send(
        self,
        frame: Frame,
        messages: list[Json],
        on_update: OnUpdate | None = None,
        *,
        purpose: Purpose,
    ) -> Response:
        state, settings = self._state, self._state.checkout.settings
        with settings.steady():
            self.check_cap()
            model = state.model
            request = ModelRequest(
                model=model,
                system=frame.system,
                tools=frame.tools,
                messages=messages,
                max_tokens=state.budget.reply,
                effort=state.effort,
                # A subagent never waits for a person's next prompt.
                cache_ttl=settings.current().cache_ttl
                or ("5m" if state.is_subagent else state.options.cache_ttl),
                long_context=state.choices.wants_long_context(model, state.turn.model),
                has_fallback=purpose in ("step", "summary")
                and bool(self.fallbacks and self.fallbacks.is_at_hand()),
            )
        cold = self.cache_has_lapsed()
        if purpose in _ONE_OFF:
            request = replace(request, effort=request.effort and "low", cache_ttl="5m")
        elif purpose != "step":  # Nothing that it adds is sent again. After a summary, nothing at all is.
            request = replace(request, caches="none" if cold and purpose == "summary" else "earlier")
        record = partial(self._record_cost, request, purpose, cold)
        # A try that fails or is cancelled is billed too.
        on_lost = partial(record, failed=True)
        is_step = purpose == "step" and not state.is_subagent
        if is_step and state.options.stream_events:
            request = replace(request, on_event=lambda event: state.session.emit(StreamEvent(event)))
        with self._timed(is_step):
            response = await state.checkout.client.respond(request, on_update or self.show_wait, on_lost)
        record(response.usage, response.cost_usd)
        return response

    @contextmanager
    def _timed(self, is_step: bool) -> Iterator[None]:
        began, failed, status = monotonic(), False, None
        try:
            yield
        except ModelError as error:
            failed, status = True, error.status
            raise
        finally:
            self._state.session.emit(Requested(monotonic() - began, is_step, failed, status))

    def cache_has_lapsed(self) -> bool:
        """Other servers keep their caches by rules of their own."""
        state = self._state
        if self._cached_until is None:
            spends = (record.entry for record in reversed(state.log.all(Spend)))
            # An entry of an earlier version has no time, and counts as old.
            times = (spend.cached_until for spend in spends if spend.step or spend.cached_until)
            self._cached_until = next(times, math.inf)
        return time() > self._cached_until and bool(catalog.claude_id(state.model))

    def _record_cost(
        self,
        request: ModelRequest,
        purpose: Purpose,
        cold: bool,
        usage: Usage,
        cost: float,
        failed: bool = False,
    ) -> None:
        is_main, until = not self._state.is_subagent, 0.0
        if purpose not in _ONE_OFF and request.caches != "none":
            until = self._cached_until = time() + _CACHE_SECONDS[request.cache_ttl]
        shown = "failed" if failed else purpose if is_main or purpose in _ONE_OFF else "subagent"
        spend = Spend(
            cost,
            **asdict(usage),
            step=shown == "step",
            purpose=shown,
            model=request.model,
            effort=request.effort,
            cache_ttl=request.cache_ttl,
            cached_until=until if is_main else 0,
            cold=cold,
        )
        self._state.session.record_cost(spend)

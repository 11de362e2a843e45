"""The result line of one prompt, summed up from its events."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lsp_agent.api import events
from lsp_agent.api.events import Event, Spent, TurnEnd
from lsp_agent.session.session import Session
from lsp_agent.system.json import Json

# The `subtype` and the `terminal_reason`.
_ENDINGS = {
    "done": ("success", "completed"),
    "max_turns": ("error_max_turns", "max_turns"),
    "max_budget": ("error_max_budget_usd", "budget_exhausted"),
    "cancelled": ("error_during_execution", "aborted_streaming"),
    "error": ("error_during_execution", None),
    "api": ("error_during_execution", "api_error"),
    "schema": ("error_max_structured_output_retries", "structured_output_retry_exhausted"),
}


@dataclass
class Tally:
    denials: list[Json] = field(default_factory=list)
    answer: Json | None = None
    _spends: list[Spent] = field(default_factory=list)
    _api_seconds: float = 0
    _stop_reason: str | None = None
    _failure: str = "error"  # The key in `_ENDINGS`, should the turn end in an error now.
    _status: int | None = None

    def add(self, event: Event) -> None:
        match event:
            case Spent():
                self._spends.append(event)
            case events.CallDenied():
                self.denials.append(event.call)
            case events.Requested():
                self._api_seconds += event.seconds
                if event.step:
                    self._failure, self._status = "api" if event.failed else "error", event.status
            case events.ApiMessage(message={"stop_reason": reason}, parent=None):
                self._stop_reason = reason
            case events.Structured(value=None):
                self._failure = "schema"
            case events.Structured():
                self.answer = event.value

    def text(self, end: TurnEnd) -> str:
        """A structured answer stays valid JSON."""
        broken = [check.sentence for check in end.broken if self.answer is None]
        return "\n\n".join(filter(None, [end.text, *broken]))

    def line(self, session: Session, end: TurnEnd, seconds: float) -> Json:
        spends, failed = self._spends, end.outcome != "done"
        subtype, reason = _ENDINGS[self._failure if end.outcome == "error" else end.outcome]
        text = self.text(end) or ("Cancelled." if end.outcome == "cancelled" else "")
        models = dict.fromkeys(spend.model for spend in spends)
        return {
            "type": "result",
            "subtype": subtype,
            "is_error": failed,
            "result": text,
            **({"errors": [text]} if failed else {}),
            **({} if failed or self.answer is None else {"structured_output": self.answer}),
            "stop_reason": self._stop_reason,
            **({"terminal_reason": reason} if reason else {}),
            "api_error_status": self._status if failed else None,
            "num_turns": sum(spend.step for spend in spends),
            "duration_ms": round(seconds * 1000),
            "duration_api_ms": round(self._api_seconds * 1000),
            "total_cost_usd": sum(spend.cost for spend in spends),
            "usage": _usage(spends),
            "modelUsage": {
                model: _model_usage(session, model, [each for each in spends if each.model == model])
                for model in models
            },
            "permission_denials": self.denials,
            **({"broken_checks": [vars(check) for check in end.broken]} if end.broken else {}),
        }


def _usage(spends: Sequence[Spent]) -> Json:
    return {
        "input_tokens": sum(spend.input for spend in spends),
        "output_tokens": sum(spend.output for spend in spends),
        "cache_read_input_tokens": sum(spend.cache_read for spend in spends),
        "cache_creation_input_tokens": sum(spend.cache_write for spend in spends),
        "cache_creation": {
            f"ephemeral_{ttl}_input_tokens": sum(each.cache_write for each in spends if each.cache_ttl == ttl)
            for ttl in ("5m", "1h")
        },
        "server_tool_use": {
            "web_search_requests": sum(spend.searches for spend in spends),
            "web_fetch_requests": 0,  # WebFetch runs here, not on the service.
        },
    }


def _model_usage(session: Session, model: str, spends: Sequence[Spent]) -> Json:
    usage, limits = _usage(spends), session.checkout.client.limits(model)
    return {
        "inputTokens": usage["input_tokens"],
        "outputTokens": usage["output_tokens"],
        "cacheReadInputTokens": usage["cache_read_input_tokens"],
        "cacheCreationInputTokens": usage["cache_creation_input_tokens"],
        "webSearchRequests": usage["server_tool_use"]["web_search_requests"],
        "costUSD": sum(spend.cost for spend in spends),
        "contextWindow": limits.window,
        "maxOutputTokens": limits.max_output,
    }

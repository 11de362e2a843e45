"""Where a conversation's money went, derived from its log."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from lsp_agent.context.items import Item, first_line
from lsp_agent.log.entries import (
    Content,
    Drop,
    Entry,
    Epoch,
    Feedback,
    Frame,
    Prompt,
    Record,
    Reply,
    Rewind,
    Spend,
)
from lsp_agent.log.log import Log
from lsp_agent.model import prices
from lsp_agent.model.tokens import BYTES_A_TOKEN
from lsp_agent.model.types import CacheTtl, Usage
from lsp_agent.settings.values import ModelRules

TOKEN_KINDS = ("input", "cache_write", "cache_read", "output", "searches")
_IMAGE_TOKENS = 1600
_NOISE = 500  # Tokens. A cache hit is short of the last request by a few.
_PAGE = 500  # Entries. The whole log may not fit in memory.


@dataclass
class Sum:
    label: str = ""
    cost: float = 0
    count: int = 0
    tokens: int = 0


@dataclass
class Costs:
    total: float = 0
    by_token: dict[str, Sum] = field(default_factory=lambda: {kind: Sum() for kind in TOKEN_KINDS})
    by_purpose: dict[str, Sum] = field(default_factory=dict)
    by_turn: list[Sum] = field(default_factory=lambda: [Sum("Before the first prompt")])
    by_item: dict[int, Sum] = field(default_factory=dict)  # An estimate. `count` is the steps that sent it.
    cold: dict[str, Sum] = field(default_factory=dict)  # By cause: what was paid above the price of a read.


class _Rates(NamedTuple):
    """Of one request, for each token."""

    fresh: float
    read: float
    output: float


class Tally:
    """Feed it the log in order, with `read_page`, and then call `finish`."""

    def __init__(self, log: Log, root: Path, model: str, rules: ModelRules) -> None:
        self._log, self._root, self._model, self._rules = log, root, model, rules
        self._costs = Costs()
        self._next = 1
        self._last_step: Spend | None = None
        self._last_rates = _Rates(0, 0, 0)
        self._rewritten = False
        self._steps, self._carried = 0, 0.0  # What one token has cost that was in every step.
        self._held: dict[int, tuple[int, float]] = {}  # Those two, as each item entered the window.
        self._unsent: set[int] = set()

    def read_page(self) -> bool:
        """False once all is read."""
        ids = range(self._next, min(self._next + _PAGE, self._log.last_id + 1))
        for record in self._log.get(ids):
            self._add(record)
        self._next = ids.stop
        return self._next <= self._log.last_id

    def finish(self) -> Costs:
        self._hold_only(set())
        return self._costs

    def _add(self, record: Record[Entry]) -> None:
        entry = record.entry
        self._rewritten |= isinstance(entry, Epoch | Drop | Rewind | Frame)
        match entry:
            case Spend():
                self._add_spend(entry)
            case Epoch():
                self._hold_only(set(entry.keep) - set(entry.cleared))
            case Drop():
                self._hold_only(self._held.keys() - {entry.target})
            case Rewind(chat=True):
                self._hold_only({number for number in self._held if number < entry.first})
            case Prompt():
                self._costs.by_turn.append(Sum(first_line(entry.text or entry.task, 48)))
        if isinstance(entry, Content) and not isinstance(entry, Feedback):
            self._add_item(Item(record.id, entry, is_short=bool(getattr(entry, "repeats", 0))))

    def _add_item(self, item: Item) -> None:
        entry = item.entry
        if isinstance(entry, Reply):
            tokens, cost = entry.output_tokens, entry.output_tokens * self._last_rates.output
        else:
            size = len(getattr(entry, "short", "") or item.sent_text)
            tokens, cost = round(size / BYTES_A_TOKEN) + _IMAGE_TOKENS * len(item.images), 0
        self._costs.by_item[item.id] = Sum(item.label(self._root), cost, tokens=tokens)
        self._held[item.id] = (self._steps, self._carried)
        self._unsent.add(item.id)

    def _hold_only(self, ids: set[int]) -> None:
        for number in self._held.keys() - ids:
            (steps, carried), item = self._held.pop(number), self._costs.by_item[number]
            item.count += self._steps - steps
            item.cost += item.tokens * (self._carried - carried)
        for number in ids & self._costs.by_item.keys():
            self._held.setdefault(number, (self._steps, self._carried))
        self._unsent &= ids

    def _add_spend(self, spend: Spend) -> None:
        costs = self._costs
        usage = Usage(spend.input, spend.output, spend.cache_read, spend.cache_write, spend.searches)
        rates = self._rates(spend, usage)
        for kind, count in asdict(usage).items():
            costs.by_token[kind].tokens += count
            costs.by_token[kind].cost += count * rates[kind]
        purpose = spend.purpose or ("step" if spend.step else "other")
        for each in (costs.by_purpose.setdefault(purpose, Sum()), costs.by_turn[-1]):
            each.cost, each.count = each.cost + spend.cost, each.count + 1
        costs.total += spend.cost
        if purpose in ("step", "summary", "aside"):
            fresh = "cache_write" if usage.cache_write > usage.input else "input"
            self._follow_cache(spend, _Rates(rates[fresh], rates["cache_read"], rates["output"]))

    def _rates(self, spend: Spend, usage: Usage) -> dict[str, float]:
        """Today's prices, scaled so that they add up to what was recorded. Old entries name no model."""
        model, rules = spend.model or self._model, self._rules
        tokens = replace(usage, searches=0)
        search = prices.cost(model, Usage(searches=1), "5m", rules)
        search = min(search, spend.cost / usage.searches) if usage.searches else 0
        paid = spend.cost - search * usage.searches
        ttls: tuple[CacheTtl, ...] = ("5m", "1h")
        ttl = min(ttls, key=lambda ttl: abs(prices.cost(model, tokens, ttl, rules) - paid))
        weights = prices.per_token(model, spend.cache_ttl or ttl, rules)
        listed = sum(getattr(usage, kind) * weight for kind, weight in weights.items())
        scale = paid / listed if listed else 0
        return {kind: weight * scale for kind, weight in weights.items()} | {"searches": search}

    def _follow_cache(self, spend: Spend, rates: _Rates) -> None:
        last, size = self._last_step, _prompt(spend)
        old = min(size, _prompt(last)) if last else 0
        extra = max(0, rates.fresh - rates.read)
        if (missed := old - spend.cache_read) > _NOISE and last:
            changed = (spend.model, spend.effort) != (last.model, last.effort) and last.model
            cause = (
                "lapse" if spend.cold else "model" if changed else "rewrite" if self._rewritten else "other"
            )
            cold = self._costs.cold.setdefault(cause, Sum())
            cold.cost, cold.count, cold.tokens = (
                cold.cost + missed * extra,
                cold.count + 1,
                cold.tokens + missed,
            )
        if not spend.step:
            return
        lost = missed / old if missed > _NOISE else 0
        self._steps, self._carried = self._steps + 1, self._carried + rates.read + lost * extra
        for number in self._unsent:
            self._costs.by_item[number].cost += self._costs.by_item[number].tokens * extra * (1 - lost)
        self._last_step, self._last_rates, self._rewritten, self._unsent = spend, rates, False, set()


def _prompt(spend: Spend) -> int:
    return spend.input + spend.cache_read + spend.cache_write

"""What a reply cost, at the user's own prices or at list prices."""

import functools

from lsp_agent.model import catalog
from lsp_agent.model.types import CacheTtl, Usage
from lsp_agent.settings.values import ModelRules, Price

WRITE_FACTOR = {"5m": 1.25, "1h": 2.0}
LONG_PROMPT = 100_000
SEARCH_USD = 0.01
_LIST_PRICES = ModelRules()


def cost(model: str, usage: Usage, ttl: CacheTtl, rules: ModelRules = _LIST_PRICES) -> float:
    """In USD. Tokens count as 0 if their price is not known."""
    return _token_cost(model, usage, ttl, rules) + usage.searches * SEARCH_USD * rules.price_factor


def _token_cost(model: str, usage: Usage, ttl: CacheTtl, rules: ModelRules) -> float:
    if price := _price(model, rules):
        if price.long and usage.prompt > price.long_above:
            price = price.long
        write = price.cache_write_1h if ttl == "1h" else price.cache_write_5m
        write = price.input * WRITE_FACTOR[ttl] if write is None else write
        total = usage.input * price.input + usage.cache_write * write
        total += usage.cache_read * price.cache_read + usage.output * price.output
        return total / 1e6 * rules.price_factor
    plain = round(usage.input + usage.cache_write * WRITE_FACTOR[ttl])
    return (_looked_up(catalog.claude_id(model), plain, usage) or 0.0) * rules.price_factor


def per_token(model: str, ttl: CacheTtl, rules: ModelRules) -> dict[str, float]:
    """By the fields of `Usage`, in a short prompt. Without a price of our own, only the usual proportions."""
    model, rules = (model, rules) if _price(model, rules) else (catalog.DEFAULT, _LIST_PRICES)
    kinds = ("input", "output", "cache_read", "cache_write")
    return {kind: _token_cost(model, Usage(**{kind: 1}), ttl, rules) for kind in kinds}


def is_known(model: str, rules: ModelRules) -> bool:
    return bool(_price(model, rules)) or _is_in_library(catalog.claude_id(model))


def _price(model: str, rules: ModelRules) -> Price | None:
    names = (rules.overrides.get(model), model, catalog.claude_id(model))
    if own := next(
        (rules.prices[name.lower()] for name in names if name and name.lower() in rules.prices), None
    ):
        return own
    if not (known := catalog.find(model)):
        return None
    rates = (known.input, known.output, known.cache_read)
    long = Price(*(rate * known.long_prompt_factor for rate in rates))  # type: ignore[arg-type]
    return Price(*rates, long=long, long_above=LONG_PROMPT)


@functools.cache
def _is_in_library(model: str | None) -> bool:
    return bool(_looked_up(model, 1000, Usage()))


def _looked_up(model: str | None, plain: int, usage: Usage) -> float | None:
    """The library's table is slow to load, so the models in everyday use do not go through it."""
    if not model:
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=plain + usage.cache_read, cache_read_tokens=usage.cache_read, output_tokens=usage.output
    )
    try:
        return float(genai_prices.calc_price(counts, model, provider_id="anthropic").total_price)
    except LookupError:
        return None

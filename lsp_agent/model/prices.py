"""What a reply cost, at list prices."""

from lsp_agent.model import catalog
from lsp_agent.model.types import CacheTtl, Usage

WRITE_FACTOR = {"5m": 1.25, "1h": 2.0}
LONG_PROMPT = 100_000


def cost(model: str, usage: Usage, ttl: CacheTtl) -> float:
    """In USD. A model whose price is not known, as on the user's own server, costs nothing."""
    # A cache write is priced as a multiple of plain input, on every model.
    plain = usage.input + usage.cache_write * WRITE_FACTOR[ttl]
    if known := catalog.find(model):
        factor = known.long_prompt_factor if usage.prompt > LONG_PROMPT else 1
        total = plain * known.input + usage.cache_read * known.cache_read + usage.output * known.output
        return total * factor / 1e6
    if claude := catalog.claude_id(model):
        return _looked_up(claude, round(plain), usage)
    return 0.0


def _looked_up(model: str, plain: int, usage: Usage) -> float:
    """The library's table is slow to load, so the models in everyday use do not go through it."""
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=plain + usage.cache_read, cache_read_tokens=usage.cache_read, output_tokens=usage.output
    )
    try:
        return float(genai_prices.calc_price(counts, model, provider_id="anthropic").total_price)
    except LookupError:
        return 0.0

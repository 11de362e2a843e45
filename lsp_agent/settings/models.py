"""Reads the keys that limit, route and price models, and sign in to them."""

from collections.abc import Iterator
from typing import Any

from lsp_agent.settings.guards import malformed
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_positive, is_text, items, section
from lsp_agent.settings.values import EFFORTS, Price

SIGN_IN_KEYS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
MODEL_KEYS = (
    "availableModels",
    "deniedModels",
    "allowedProviders",
    "modelOverrides",
    "modelPricing",
    "modelSettings",
    "fallbackModel",
    *SIGN_IN_KEYS,
)
_RATES = ("input", "output", "cacheRead", "cacheWrite", "cacheWrite5m", "cacheWrite1h")


def model_entries(layer: Layer) -> Iterator[Entry]:
    for key in ("availableModels", "deniedModels", "allowedProviders"):
        if (value := layer.data.get(key)) is None:
            continue
        names = [name for _, name in items(value, [key])]
        if all(map(is_text, names)):
            yield Entry(key, tuple(name.strip() for name in names), f"Add {dump(names)} to {key}")
        else:
            yield from malformed(layer, key, "a list of names")
    yield from _overrides(layer)
    yield from _effort_limits(layer)
    yield from _prices(layer)
    yield from _fallbacks(layer)
    yield from _sign_in_commands(layer)


def _fallbacks(layer: Layer) -> Iterator[Entry]:
    if (value := layer.data.get(key := "fallbackModel")) is None:
        return
    names = value.split(",") if isinstance(value, str) else value
    if isinstance(names, list) and all(name == "" or is_text(name) for name in names):
        chain = tuple(name.strip() for name in names if name)
        yield Entry(key, chain, f"Fall back on the models {dump(chain)}")
    else:
        yield from malformed(layer, key, "a list of names")


def _sign_in_commands(layer: Layer) -> Iterator[Entry]:
    for key in SIGN_IN_KEYS:
        if (command := layer.data.get(key)) in (None, ""):
            continue
        if not layer.is_own:
            layer.report(
                [key], f'"{key}" is not run from here. Put it in ~/.claude/settings.json.', valid=True
            )
        elif is_text(command):
            yield Entry("signIn", (key, command), "")
        else:  # Other credentials would be used in its place.
            layer.block("remote", [key], f'"{key}" must be a command.')


def _overrides(layer: Layer) -> Iterator[Entry]:
    overrides = layer.data.get("modelOverrides") or {}
    if isinstance(overrides, dict) and all(map(is_text, overrides.values())):
        for model, name in overrides.items():
            yield Entry("modelOverrides", (model, name), f"Send requests for {dump(model)} to {dump(name)}")
    else:
        yield from malformed(
            layer, "modelOverrides", "an object that maps each model id to the id to send instead"
        )


def _effort_limits(layer: Layer) -> Iterator[Entry]:
    for model, chosen in section(layer, "modelSettings").items():
        if (limit := chosen.get("maxEffortLevel") if isinstance(chosen, dict) else None) in EFFORTS:
            yield Entry("modelSettings", (model, limit), "")
        elif limit is not None:
            place = ["modelSettings", model, "maxEffortLevel"]
            yield from malformed(layer, "maxEffortLevel", f"one of {', '.join(EFFORTS)}", place)


def _prices(layer: Layer) -> Iterator[Entry]:
    pricing = section(layer, "modelPricing")
    if is_positive(multiplier := pricing.get("multiplier")):
        yield Entry("modelPricing.multiplier", multiplier, f"Multiply every price by {multiplier}")
    elif multiplier is not None:
        layer.report(["modelPricing", "multiplier"], '"multiplier" must be a number above 0. It is ignored.')
    rows = pricing.get("overrides") or {}
    if not isinstance(rows, dict) or pricing.keys() - {"multiplier", "overrides"}:
        layer.report(["modelPricing"], 'Prices belong in "modelPricing": {"overrides": {"MODEL": {…}}}.')
    for model, row in rows.items() if isinstance(rows, dict) else ():
        if price := _price(row):
            yield Entry("modelPricing", (model.lower(), price), f"Price {dump(model)} at {dump(row)}")
        else:
            message = 'A price needs "input" and "output", in USD per million tokens. This one is ignored.'
            layer.report(["modelPricing", "overrides", model], message)


def _price(row: Any) -> Price | None:
    rates = {key: row[key] for key in _RATES if key in row} if isinstance(row, dict) else {}
    are_numbers = all(is_positive(rate) or (rate == 0 and rate is not False) for rate in rates.values())
    if not (are_numbers and {"input", "output"} <= rates.keys()):
        return None
    long = row.get("longPrompt")
    if long is not None and not (_price(long) and is_positive(long.get("abovePromptTokens"))):
        return None
    return Price(
        rates["input"],
        rates["output"],
        rates.get("cacheRead", rates["input"]),
        rates.get("cacheWrite5m", rates.get("cacheWrite")),
        rates.get("cacheWrite1h", rates.get("cacheWrite")),
        _price(long),
        long["abovePromptTokens"] if long else 0,
    )

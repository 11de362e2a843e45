"""Names and prices."""

import pytest

from lsp_agent.model import catalog, prices
from lsp_agent.model.types import Usage


@pytest.mark.parametrize(
    ("name", "model"),
    [
        (None, "claude-opus-5-6"),
        ("default", "claude-opus-5-6"),
        ("opusplan", "claude-sonnet-5-6"),
        ("best", "claude-opus-5-6"),
        ("fable", "claude-fable-5-2"),
        ("claude-opus-4-6[1M]", "claude-opus-4-6"),
        (" Sonnet[1m]", "claude-sonnet-5-6"),
        ("haiku", "claude-haiku-5-5"),
        ("local:~/Models/A.gguf", "local:~/Models/A.gguf"),
    ],
)
def test_an_alias_becomes_an_id(name, model):
    assert catalog.resolve(name) == model


def test_an_alias_can_be_pointed_at_another_model(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_DEFAULT_SONNET_MODEL", "eu.anthropic.claude-sonnet-5-6")
    assert catalog.resolve("sonnet") == "eu.anthropic.claude-sonnet-5-6"


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", "claude-opus-4-5"),
        ("claude-sonnet-4@20250514", "claude-sonnet-4"),
        ("claude-3-7-sonnet-latest", "claude-3-7-sonnet"),
        ("local:claude-opus-5-6-distilled.gguf", None),
        ("anthropic/claude-sonnet-4.6", "claude-sonnet-4-6"),
        ("Claude-4.5-Opus", "claude-opus-4-5"),
        ("anthropic/claude-3.5-haiku", "claude-3-5-haiku"),
        ("claude-sonnet-4-1m", "claude-sonnet-4"),
        ("qwen3-coder", None),
    ],
)
def test_the_plain_id_is_found_in_any_name(model, plain):
    assert catalog.claude_id(model) == plain


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("claude-sonnet-5-6", Usage(input=10**6, output=10**6, cache_read=10**6, cache_write=10**6), 14.6),
        ("claude-haiku-5-5", Usage(input=100_000), 0.01),
        ("claude-haiku-5-5", Usage(input=200_000), 0.10),
        ("claude-haiku-4-5-20251001", Usage(input=10**5, output=10**5, cache_read=10**5), 0.61),
        ("anthropic/claude-sonnet-4.6", Usage(input=10**5, output=10**5), 1.8),
        ("claude-fable-5-2", Usage(input=10**6, output=10**6, cache_read=10**6), 48.2),
        ("claude-unheard-9-9", Usage(input=10**6), 0),
    ],
)
def test_a_reply_is_priced(model, usage, dollars):
    assert prices.cost(model, usage, "5m") == pytest.approx(dollars)

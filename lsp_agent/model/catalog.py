"""The models that we know by name: aliases, limits, prices, and what each can do."""

import os
import re
from dataclasses import dataclass

from lsp_agent.model.types import Limits
from lsp_agent.system.json import Json

LOCAL = "local:"
_LONGEST_REMARK = 1500  # Characters.


@dataclass(frozen=True)
class Model:
    id: str
    alias: str
    name: str
    input: float
    """USD a million tokens, like the two below."""
    output: float
    cache_read: float
    long_prompt_factor: float = 1
    """Multiplies the prices of a request of over 100,000 tokens."""


MODELS = (
    Model("claude-opus-5-6", "opus", "Opus 5.6", 4, 20, 0.20),
    Model("claude-sonnet-5-6", "sonnet", "Sonnet 5.6", 2, 10, 0.10),
    Model("claude-haiku-5-5", "haiku", "Haiku 5.5", 0.10, 0.50, 0.01, long_prompt_factor=5),
)
DEFAULT = MODELS[0].id


def alias(name: str | None) -> str:
    """A name in the form of an alias. Claude Code's `opus[1m]`, `opusplan` and `default` are understood."""
    name = (name or "").strip().removesuffix("[1m]").lower()
    return "opus" if name in ("", "default", "best", "opusplan") else name


def alias_variable(name: str | None) -> str:
    """The variable that points this alias at another id."""
    return f"ANTHROPIC_DEFAULT_{alias(name).upper()}_MODEL"


def resolve(name: str | None) -> str:
    """The id for an alias or an id."""
    for model in MODELS:
        if model.alias == alias(name):
            return os.environ.get(alias_variable(name)) or model.id
    return (name or "").strip().removesuffix("[1m]")


def claude_id(model: str) -> str | None:
    """The plain id inside any service's name for a Claude model, such as `eu.anthropic.claude-opus-5-6`."""
    found = re.search(r"claude(-[a-z]+)?(-\d{1,2}(?!\d))+(-(opus|sonnet|haiku))?", model)
    return found[0] if found and not model.startswith(LOCAL) else None


def find(model: str) -> Model | None:
    plain = claude_id(model)
    return next((known for known in MODELS if known.id == plain), None)


def thinks_adaptively(model: str) -> bool:
    """Whether the model takes adaptive thinking and an effort. Claude 4.5 and older refuse both."""
    return _version(model) >= (4, 6)


def default_effort(model: str) -> str:
    """As Claude Code 2.1.358 sends it. The service's own default may be higher, and so cost more."""
    if claude_id(model) == "claude-opus-4-7":
        return "xhigh"
    return "medium" if _version(model) in ((5, 5), (5, 6)) else "high"


def remark_in(block: Json, following: Json, model: str) -> str:
    """Some models put what they tell the user before a call into a thinking block of its own.

    Nothing marks such a block, so it is told from reasoning by its place and its length.
    """
    if (block.get("type"), following.get("type")) != ("thinking", "tool_use"):
        return ""
    text = str(block.get("thinking", "")).strip()
    writes_remarks = re.match(r"claude-((opus|sonnet)-5-5|fable|mythos-5-\d)", claude_id(model) or "")
    return f"{text}\n\n" if writes_remarks and 0 < len(text) <= _LONGEST_REMARK else ""


def _version(model: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", claude_id(model) or "")))


def assumed_limits(model: str) -> Limits:
    """The limits to work with until the server tells its own."""
    if find(model):
        return Limits(1_000_000, 64_000)
    return Limits(200_000, 32_000 if claude_id(model) else 16_000)

"""The models that we know by name: aliases, limits, prices, and what each can do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lsp_agent.model import tuning
from lsp_agent.model.types import Limits
from lsp_agent.settings.values import EFFORTS
from lsp_agent.system.json import Json

LOCAL = "local:"
LONG_WINDOW = 1_000_000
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
# Not offered unasked: it costs most, and an account may not have it.
_KNOWN = (*MODELS, Model("claude-fable-5-2", "fable", "Fable 5.2", 8, 40, 0.20))
_LONG_SUFFIX = re.compile(r"\[1m\]$", re.IGNORECASE)
_SYNONYMS = {"best": "opus", "opusplan": "sonnet"}


def without_suffix(name: str) -> str:
    return _LONG_SUFFIX.sub("", name.strip())


def _or_default(name: str | None) -> str:
    if without_suffix(name or "").lower() not in ("", "default"):
        return (name or "").strip()
    chosen = tuning.text("ANTHROPIC_DEFAULT_MODEL")
    return (
        "opus"
        if without_suffix(chosen).lower() in ("", "default", "inherit", "opusplan", "haiku")
        else chosen
    )


def alias(name: str | None) -> str:
    """A name in the form of an alias. `opusplan` is what it is outside plan mode."""
    name = without_suffix(_or_default(name)).lower()
    return _SYNONYMS.get(name, name)


def when_planning(name: str) -> list[str]:
    """What the name stands for in plan mode, best first."""
    if without_suffix(name).lower() != "opusplan":
        return [name]
    return ["opus" + name.strip()[len("opusplan") :], name]


def alias_variable(name: str | None) -> str:
    """The variable that points this alias at another id."""
    return f"ANTHROPIC_DEFAULT_{alias(name).upper()}_MODEL"


def _target(name: str | None) -> str:
    for model in _KNOWN:
        if model.alias == alias(name):
            return tuning.text(alias_variable(name)) or model.id
    return _or_default(name)


def resolve(name: str | None) -> str:
    """The id for an alias or an id."""
    return without_suffix(_target(name))


def asks_for_long_context(model: str, names: Iterable[str]) -> bool:
    """Whether the model is named with `[1m]`: in one of the names, or in a variable for an alias."""
    every = [*names, "default", *(known.alias for known in _KNOWN)]
    marked = (name for name in every if any(map(_LONG_SUFFIX.search, (name.strip(), _target(name)))))
    return model in map(resolve, marked)


def undated(model: str) -> str:
    return re.sub(r"-\d{8}$", "", model)


def claude_id(model: str) -> str | None:
    """The plain id in any service's name for a Claude model, such as `anthropic/claude-sonnet-4.6`."""
    dashed = re.sub(r"(?<=\d)\.(?=\d)", "-", model.lower())
    found = re.search(r"claude(-[a-z]+)?((?:-\d{1,2}(?![\dm]))+)(-(?:opus|sonnet|haiku))?", dashed)
    if not found or model.startswith(LOCAL):
        return None
    # Only Claude 3's ids have the family last.
    return f"claude{found[3]}{found[2]}" if found[3] and not found[2].startswith("-3") else found[0]


def find(model: str) -> Model | None:
    plain = claude_id(model)
    return next((known for known in _KNOWN if known.id == plain), None)


def thinks_adaptively(model: str) -> bool:
    """Claude 4.5 and older refuse adaptive thinking."""
    declared = _declared(model)
    return _version(model) >= (4, 6) if declared is None else "adaptive_thinking" in declared


def is_recent(model: str) -> bool:
    """From 4.7 on, a model takes every effort, and hides its thinking unless asked."""
    return _version(model) >= (4, 7)


def efforts(model: str) -> tuple[str, ...]:
    """Those that the model takes, lowest first."""
    if (declared := _declared(model)) is not None:
        return tuple(
            e for e in EFFORTS if f"{e}_effort" in declared or ("effort" in declared and e in EFFORTS[:3])
        )
    if _version(model) == (4, 6):
        return tuple(effort for effort in EFFORTS if effort != "xhigh")
    return EFFORTS if is_recent(model) else ()


def _declared(model: str) -> list[str] | None:
    """What the user says that a model can do, for a name that does not tell."""
    for name in (*(alias_variable(known.alias) for known in _KNOWN), "ANTHROPIC_CUSTOM_MODEL_OPTION"):
        declared = tuning.listed(f"{name}_SUPPORTED_CAPABILITIES")
        if declared and without_suffix(tuning.text(name)) == model:
            return declared
    return None


def default_effort(model: str) -> str:
    """As Claude Code 2.1.358 sends it. The service's own default may be higher, and so cost more."""
    if claude_id(model) == "claude-opus-4-7":
        return "xhigh"
    return "medium" if find(model) or _version(model) in ((5, 5), (5, 6)) else "high"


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
        return Limits(LONG_WINDOW, 64_000)
    if claude_id(model):
        return Limits(200_000, 32_000)
    return Limits(tuning.number("CLAUDE_CODE_MAX_CONTEXT_TOKENS") or 200_000, 16_000)

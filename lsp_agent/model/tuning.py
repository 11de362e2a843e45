"""Claude Code's variables that change how a request is sent. A project's settings cannot set them."""

import json
import os
import re

from lsp_agent.model.types import Extra, ModelError
from lsp_agent.system.json import Json
from lsp_agent.system.switches import is_on

NUMBERS = (
    "API_TIMEOUT_MS",
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS",
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_MAX_CONTEXT_TOKENS",
)
_LONG_CONTEXT_BETA = "context-1m-2025-08-07"


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def listed(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def number(name: str) -> int | None:
    """None unless it is a whole number, such as `600000`, `600_000` or `6e5`."""
    value = text(name).replace("_", "")
    return int(float(value)) if re.fullmatch(r"[0-9]{1,12}(e[0-9])?", value) else None


def silence_seconds() -> float | None:
    """How long a server may send nothing. None leaves it to the SDK."""
    limits = (number("API_TIMEOUT_MS") or 0, number("CLAUDE_STREAM_IDLE_TIMEOUT_MS") or 0)
    return max(limits) / 1000 or None


def switched_off(model: str) -> frozenset[Extra]:
    family = re.search(r"opus|sonnet|haiku|fable|$", model.lower())
    switches: dict[str, Extra] = {
        "DISABLE_PROMPT_CACHING": "cache marks",
        f"DISABLE_PROMPT_CACHING_{family[0].upper() if family else ''}": "cache marks",
        "CLAUDE_CODE_DISABLE_THINKING": "adaptive thinking",
        "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS": "eager tool arguments",
    }
    return frozenset(extra for name, extra in switches.items() if is_on(text(name)))


def betas(long_context: bool) -> list[str]:
    return [*([_LONG_CONTEXT_BETA] if long_context else []), *listed("ANTHROPIC_BETAS")]


def custom_headers() -> dict[str, str]:
    lines = (line.partition(":") for line in text("ANTHROPIC_CUSTOM_HEADERS").splitlines())
    return {name.strip().lower(): value.strip() for name, colon, value in lines if colon}


def extra_body() -> Json:
    try:
        body = json.loads(text("CLAUDE_CODE_EXTRA_BODY") or "{}")
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise ModelError("CLAUDE_CODE_EXTRA_BODY must be a JSON object. Correct it, or unset it.")
    return body

"""Each cloud's name for a Claude model. Any name but Anthropic's own id is sent as it is written."""

import os
import re

from lsp_agent.model import catalog, tuning

_BEDROCK_PROFILES = {"us-": "us", "eu-": "eu", "ap-": "apac"}
# Bedrock knows these only with their dates.
_DATES = {
    "claude-opus-4-5": "20251101",
    "claude-sonnet-4-5": "20250929",
    "claude-haiku-4-5": "20251001",
    "claude-opus-4-1": "20250805",
    "claude-opus-4": "20250514",
    "claude-sonnet-4": "20250514",
    "claude-3-7-sonnet": "20250219",
    "claude-3-5-haiku": "20241022",
}


def bedrock(model: str, region: str) -> str:
    """With the inference profile of the region's geography. With none, the model runs in that region."""
    if not model.startswith("claude-"):
        return model
    if model in _DATES:
        model = f"{model}-{_DATES[model]}"
    model += "-v1:0" if re.search(r"-\d{8}$", model) else "-v1" if model == "claude-opus-4-6" else ""
    own = next((prefix for start, prefix in _BEDROCK_PROFILES.items() if region.startswith(start)), "")
    chosen = tuning.text("ANTHROPIC_BEDROCK_REGION_PREFIX").strip(".")
    prefix = "us-gov" if region.startswith("us-gov-") else chosen or own
    return f"{prefix}.anthropic.{model}".removeprefix(".")


def mantle(model: str) -> str:
    return f"anthropic.{catalog.undated(model)}" if model.startswith("claude-") else model


def vertex(model: str) -> str:
    return re.sub(r"^(claude-.*)-(\d{8})$", r"\1@\2", model)


def vertex_region(model: str) -> str | None:
    """From a variable such as VERTEX_REGION_CLAUDE_4_6_OPUS."""
    wanted = _name_parts(catalog.claude_id(model) or model)
    for name, region in os.environ.items():
        if region and name.startswith("VERTEX_REGION_") and _name_parts(name[14:]) == wanted:
            return region
    return None


def _name_parts(name: str) -> tuple[set[str], str]:
    """The family comes before the version in some names, and after it in others."""
    return set(re.findall(r"[a-z]+", name.lower())), ".".join(re.findall(r"\d+", name)).removesuffix(".0")

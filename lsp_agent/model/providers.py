"""Which service the environment selects, and whether a request may go there."""

import os
import re
from collections.abc import Mapping
from typing import Literal

from lsp_agent.model import catalog
from lsp_agent.model.allowed import is_allowed, refusal
from lsp_agent.model.types import ModelError
from lsp_agent.settings.values import Settings
from lsp_agent.system.switches import is_on

Provider = Literal["anthropic", "bedrock", "vertex"]

_SWITCH = re.compile(r"CLAUDE_CODE_USE_(?!(NATIVE_FILE_SEARCH|POWERSHELL_TOOL|COWORK_PLUGINS|CCR_V2)$)")
_SUPPORTED: dict[str, Provider] = {"CLAUDE_CODE_USE_BEDROCK": "bedrock", "CLAUDE_CODE_USE_VERTEX": "vertex"}
_ADDRESSES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
_DEFAULT_PLACES = {
    "anthropic": {"ANTHROPIC_BASE_URL": "https://api.anthropic.com"},
    "vertex": {"CLOUD_ML_REGION": "global"},
}
_OWN_PLACES = "in your environment or in ~/.claude/settings.json"


def selected() -> Provider:
    """Raises `ModelError` for one that we do not support, whose requests must not go to Anthropic instead."""
    switches = _switched_on(os.environ)
    for name in switches:
        if name not in _SUPPORTED:
            raise ModelError(
                f"{name} selects a provider that lsp-agent does not support, so nothing was sent. Unset it, "
                "and use Anthropic, Bedrock, Vertex, or a gateway in ANTHROPIC_BASE_URL."
            )
    return _SUPPORTED[switches[0]] if switches else "anthropic"


def check_request(model: str, settings: Settings) -> None:
    """Raises `ModelError` if nothing may be sent to this model."""
    provider = "local" if model.startswith(catalog.LOCAL) else selected()
    for block in settings.blocks:
        if block.what in ("model", provider) or (block.what == "remote" and provider != "local"):
            raise ModelError(block.reason)
    if not is_allowed(model, settings):
        raise ModelError(f"{refusal(model, settings)} Choose another with /model or --model.")
    if settings.models.providers is not None:
        _check_provider(provider, settings.models.providers, settings.managed_model_env)
    if provider != "local":
        _check_project(provider, settings.ignored_model_env)


def _switched_on(variables: Mapping[str, str]) -> list[str]:
    return sorted(name for name in variables if _SWITCH.match(name) and is_on(variables[name]))


def _check_provider(provider: str, allowed: tuple[str, ...], managed: Mapping[str, str]) -> None:
    variable = _ADDRESSES.get(provider, "")
    address = os.environ.get(variable, "").strip()
    if address.rstrip("/") in ("", "https://api.anthropic.com"):
        if provider not in allowed:
            raise ModelError(
                f"Your organisation's allowedProviders does not list {provider}. Nothing was sent."
            )
    elif "customEndpoint" not in allowed or managed.get(variable, "").strip() != address:
        raise ModelError(f"Your organisation's allowedProviders does not allow this {variable}. Unset it.")


def _check_project(provider: str, ignored: Mapping[str, str]) -> None:
    """A project may not choose where requests go. But if it tries, its code must not just go elsewhere."""
    defaults = dict.fromkeys(_switched_on(ignored), "0") | _DEFAULT_PLACES.get(provider, {})
    for name, default in defaults.items():
        if ignored.get(name, "").rstrip("/") not in ("", default) and name not in os.environ:
            raise ModelError(
                f"This project's settings send requests elsewhere with {name}, which only you may set. "
                f"Nothing was sent. Set it {_OWN_PLACES}: as the project does, or to {default} to "
                "overrule it."
            )

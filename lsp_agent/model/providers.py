"""Which service the environment selects, and whether a request may go there."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Literal

from lsp_agent.model import catalog
from lsp_agent.model.allowed import is_allowed, refusal
from lsp_agent.model.types import ModelError
from lsp_agent.settings.values import Settings
from lsp_agent.settings.variables import PROXY
from lsp_agent.system.switches import is_on

Provider = Literal["anthropic", "bedrock", "vertex"]

_SWITCH = re.compile(r"CLAUDE_CODE_USE_(?!(NATIVE_FILE_SEARCH|POWERSHELL_TOOL|COWORK_PLUGINS|CCR_V2)$)")
_SUPPORTED: dict[str, Provider] = {"CLAUDE_CODE_USE_BEDROCK": "bedrock", "CLAUDE_CODE_USE_VERTEX": "vertex"}
_ADDRESSES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
}
_DEFAULT_HOSTS = {
    "anthropic": "api.anthropic.com",
    "bedrock": "bedrock-runtime.amazonaws.com",
    "vertex": "aiplatform.googleapis.com",
}
_REGIONS = {"bedrock": ("AWS_REGION", "AWS_DEFAULT_REGION"), "vertex": ("CLOUD_ML_REGION", "VERTEX_REGION_")}
_DEFAULT_PLACES = {"ANTHROPIC_BASE_URL": "https://api.anthropic.com", "CLOUD_ML_REGION": "global"}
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


def has_web_search(model: str) -> bool:
    """A gateway to a Claude model is taken to have it, and says so itself if it does not."""
    return bool(catalog.claude_id(model)) and _switched_on(os.environ) in ([], ["CLAUDE_CODE_USE_VERTEX"])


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
        _check_project(provider, settings)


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


def _check_project(provider: str, settings: Settings) -> None:
    """A project may not choose where requests go. But if it tries, its code must not just go elsewhere."""
    for name, overruling in _unmet_routes(provider, settings):
        raise ModelError(
            f"This project's settings send requests elsewhere with {name}, which only you may set. "
            f"Nothing was sent. Set it {_OWN_PLACES}: as the project does, or to {overruling} to overrule it."
        )


def _unmet_routes(provider: str, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each variable that the project sets and the user does not, with a value that overrules it."""
    ignored, regions = settings.ignored_model_env, _REGIONS.get(provider, ())
    yield from ((name, "0") for name in _switched_on(ignored) if name not in os.environ)
    for name, value in ignored.items():
        default = _DEFAULT_PLACES.get(name)
        if value.strip().rstrip("/") in ("", default) or name in os.environ:
            continue
        if name == _ADDRESSES[provider] or (
            name.startswith(regions) and os.environ.keys().isdisjoint(regions)
        ):
            yield name, default or "another value"
        elif PROXY.fullmatch(name) and _goes_around_proxy(provider, settings):
            yield name, '""'


def _goes_around_proxy(provider: str, settings: Settings) -> bool:
    """Not if the user has chosen a proxy or none, nor for an address that is to be reached directly."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if any(map(PROXY.fullmatch, [*os.environ, *settings.model_env])):
        return False
    variables = [*os.environ.items(), *settings.ignored_model_env.items()]
    direct = [value.strip() for name, value in variables if name.upper() == "NO_PROXY"]
    address = os.environ.get(_ADDRESSES[provider], "").strip().partition("://")[2]
    host = address.partition("/")[0] or _DEFAULT_HOSTS[provider]
    lists = ["localhost,127.0.0.1,[::1]", *direct]
    return not any(proxy_bypass_environment(host, {"no": hosts}) for hosts in lists)

"""Which service the environment selects, and whether a request may go there."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lsp_agent.model import allowed, catalog
from lsp_agent.model.types import ModelError
from lsp_agent.settings.values import Settings
from lsp_agent.settings.variables import PROXY
from lsp_agent.system.switches import is_on


@dataclass(frozen=True)
class Provider:
    name: str
    """As in `allowedProviders`."""
    title: str
    word: str
    """In the names of its variables."""
    address: str
    """The variable for a gateway's address."""
    host: str
    regions: tuple[str, ...] = ()
    """How the variables begin that say where it runs."""

    @property
    def skip_auth(self) -> str:
        return f"CLAUDE_CODE_SKIP_{self.word}_AUTH"


_AWS = ("AWS_REGION", "AWS_DEFAULT_REGION")
ANTHROPIC = Provider("anthropic", "Anthropic", "ANTHROPIC", "ANTHROPIC_BASE_URL", "api.anthropic.com")
_BEDROCK = Provider(
    "bedrock", "Bedrock", "BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL", "bedrock-runtime.amazonaws.com", _AWS
)
_MANTLE = Provider("mantle", "Mantle", "MANTLE", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "api.aws", _AWS)
# If several are switched on, the first is used.
_CLOUDS = (
    _BEDROCK,
    Provider(
        "foundry",
        "Foundry",
        "FOUNDRY",
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "services.ai.azure.com",
        ("ANTHROPIC_FOUNDRY_RESOURCE",),
    ),
    Provider(
        "anthropicAws", "Claude Platform on AWS", "ANTHROPIC_AWS", "ANTHROPIC_AWS_BASE_URL", "api.aws", _AWS
    ),
    Provider(
        "anthropicGoogleCloud",
        "Claude Platform on Google Cloud",
        "ANTHROPIC_GOOGLE_CLOUD",
        "ANTHROPIC_GOOGLE_CLOUD_BASE_URL",
        "googleapis.com",
        ("ANTHROPIC_GOOGLE_CLOUD_LOCATION",),
    ),
    _MANTLE,
    Provider(
        "vertex",
        "Vertex",
        "VERTEX",
        "ANTHROPIC_VERTEX_BASE_URL",
        "aiplatform.googleapis.com",
        ("CLOUD_ML_REGION", "VERTEX_REGION_"),
    ),
)
_SUPPORTED = {f"CLAUDE_CODE_USE_{cloud.word}": cloud for cloud in _CLOUDS}
_SWITCH = re.compile(r"CLAUDE_CODE_USE_(?!(NATIVE_FILE_SEARCH|POWERSHELL_TOOL|COWORK_PLUGINS|CCR_V2)$)")
_MANTLE_ID = re.compile(r"anthropic\.claude-[a-z]+(-\d{1,2})*")
_DEFAULT_PLACES = {"ANTHROPIC_BASE_URL": "https://api.anthropic.com", "CLOUD_ML_REGION": "global"}
_OWN_PLACES = "in your environment or in ~/.claude/settings.json"


def selected(model: str) -> Provider:
    """Raises `ModelError` for one that we do not support, whose requests must not go to Anthropic instead."""
    switches = _switched_on(os.environ)
    for name in switches:
        if name not in _SUPPORTED:
            raise ModelError(
                f"{name} selects a provider that lsp-agent does not support, so nothing was sent. Unset it, "
                "and use Anthropic, Bedrock, Vertex, Foundry, or a gateway in ANTHROPIC_BASE_URL."
            )
    chosen = [cloud for name, cloud in _SUPPORTED.items() if name in switches] or [ANTHROPIC]
    return _MANTLE if chosen == [_BEDROCK, _MANTLE] and _MANTLE_ID.fullmatch(model) else chosen[0]


def has_web_search(model: str) -> bool:
    """A gateway to a Claude model is taken to have it, and says so itself if it does not."""
    without = {"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE"}
    return bool(catalog.claude_id(model)) and set(_switched_on(os.environ)) <= _SUPPORTED.keys() - without


def check_request(model: str, settings: Settings) -> None:
    """Raises `ModelError` if nothing may be sent to this model."""
    provider = None if model.startswith(catalog.LOCAL) else selected(allowed.sent_as(model, settings))
    for block in settings.blocks:
        if block.what == "model" or (provider and block.what in ("remote", provider.name)):
            raise ModelError(block.reason)
    if not allowed.is_allowed(model, settings):
        raise ModelError(f"{allowed.refusal(model, settings)} Choose another with /model or --model.")
    if settings.models.providers is not None:
        _check_provider(provider, settings.models.providers, settings.managed_model_env)
    if provider:
        _check_project(provider, settings)


def _switched_on(variables: Mapping[str, str]) -> list[str]:
    return sorted(name for name in variables if _SWITCH.match(name) and is_on(variables[name]))


def _check_provider(provider: Provider | None, listed: tuple[str, ...], managed: Mapping[str, str]) -> None:
    name, variable = (provider.name, provider.address) if provider else ("local", "")
    address = os.environ.get(variable, "").strip()
    if address.rstrip("/") in ("", "https://api.anthropic.com"):
        if name not in listed:
            raise ModelError(f"Your organisation's allowedProviders does not list {name}. Nothing was sent.")
    elif "customEndpoint" not in listed or managed.get(variable, "").strip() != address:
        raise ModelError(f"Your organisation's allowedProviders does not allow this {variable}. Unset it.")


def _check_project(provider: Provider, settings: Settings) -> None:
    """A project may not choose where requests go. But if it tries, its code must not just go elsewhere."""
    for name, overruling in _unmet_routes(provider, settings):
        raise ModelError(
            f"This project's settings send requests elsewhere with {name}, which only you may set. Nothing "
            f"was sent. Set it {_OWN_PLACES}, either to the project's value to accept that, or to "
            f"{overruling} to override it."
        )


def _unmet_routes(provider: Provider, settings: Settings) -> Iterator[tuple[str, str]]:
    """Each variable that the project sets and the user does not, with a value that overrules it."""
    ignored, regions = settings.ignored_model_env, provider.regions
    yield from ((name, "0") for name in _switched_on(ignored) if name not in os.environ)
    for name, value in ignored.items():
        default = _DEFAULT_PLACES.get(name)
        if value.strip().rstrip("/") in ("", default) or name in os.environ:
            continue
        if name == provider.address or (name.startswith(regions) and os.environ.keys().isdisjoint(regions)):
            yield name, default or "another value"
        elif PROXY.fullmatch(name) and _goes_around_proxy(provider, settings):
            yield name, '""'


def _goes_around_proxy(provider: Provider, settings: Settings) -> bool:
    """Not if the user has chosen a proxy or none, nor for an address that is to be reached directly."""
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    if any(map(PROXY.fullmatch, [*os.environ, *settings.model_env])):
        return False
    variables = [*os.environ.items(), *settings.ignored_model_env.items()]
    direct = [value.strip() for name, value in variables if name.upper() == "NO_PROXY"]
    address = os.environ.get(provider.address, "").strip().partition("://")[2]
    host = address.partition("/")[0] or provider.host
    lists = ["localhost,127.0.0.1,[::1]", *direct]
    return not any(proxy_bypass_environment(host, {"no": hosts}) for hosts in lists)

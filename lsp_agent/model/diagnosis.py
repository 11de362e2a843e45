"""For `lsp-agent doctor`: what works in the user's provider set-up, and what does not. It sends nothing."""

from collections.abc import Iterator

from lsp_agent.model import allowed, providers, tuning
from lsp_agent.model.types import ModelError
from lsp_agent.settings.values import Settings
from lsp_agent.system import tls

_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "CLAUDE_CODE_CLIENT_CERT")


def findings(settings: Settings) -> Iterator[tuple[bool, str]]:
    """Whether each thing works, and a sentence on it. `settings` must be `SettingsSource.exported()`."""
    model = allowed.choose([settings.model] if settings.model else [], settings)
    try:
        providers.check_request(model, settings)
        tuning.extra_body()
    except ModelError as error:
        yield False, str(error)
    faults = tls.faults()
    yield from ((False, fault) for fault in faults)
    for name in filter(tuning.text, _CERTIFICATES):
        if not any(fault.startswith(name) for fault in faults):
            yield True, f"{name}: {tuning.text(name)} is loaded."
    for name in filter(tuning.text, tuning.NUMBERS):
        if tuning.number(name) is None:
            yield False, f"{name} must be a whole number. It is ignored."
    if chain := allowed.fallbacks(settings):
        yield True, f"fallbackModel: {', then '.join(chain)}."
    for name in settings.models.fallbacks:
        if not allowed.allowed_version(name, settings):
            yield False, f"The fallback model {name} is skipped. {allowed.refusal(name, settings)}"

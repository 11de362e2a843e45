"""Which models and efforts the settings allow."""

import re
from collections.abc import Sequence

from lsp_agent.model import catalog
from lsp_agent.settings.harmless import names_a_place
from lsp_agent.settings.values import EFFORTS, Settings

_FAMILIES = ("opus", "sonnet", "haiku", "fable", "mythos")
_MOST_FALLBACKS = 3

Version = tuple[int, ...]


def is_allowed(model: str, settings: Settings) -> bool:
    """`model` is an id, not an alias."""
    rules = settings.models
    if _is_denied(model, settings):
        return False
    if rules.available is None:
        return True
    if not rules.available:
        return model == catalog.resolve("opus")
    # An entry for one version of a family takes the place of the entry for all of it.
    pinned = {family for family, version in map(_identity, rules.available) if version}
    entries = [each for entry in rules.available for each in catalog.when_planning(entry)]
    entries = [entry for entry in entries if catalog.alias(entry) not in pinned]
    return any(
        _covers(entry, model, rules.exact, anywhere=False)
        or settings.managed_model_env.get(catalog.alias_variable(entry)) == model
        for entry in entries
    )


def resolve(name: str | None, settings: Settings) -> str:
    """The id for a name. A provider's name that `modelOverrides` gives to a model stands for that model."""
    model, overrides = catalog.resolve(name), settings.models.overrides
    if model in overrides or catalog.claude_id(model):
        return model
    return next(
        (known for known, sent in overrides.items() if sent == model and catalog.claude_id(known)), model
    )


def sent_as(model: str, settings: Settings) -> str:
    """An id with a date and one without are the same model."""
    overrides = settings.models.overrides
    same = (sent for known, sent in overrides.items() if catalog.undated(known) == catalog.undated(model))
    return overrides.get(model) or next(same, model)


def fallbacks(settings: Settings) -> list[str]:
    models = (allowed_version(name, settings) for name in settings.models.fallbacks)
    return list(dict.fromkeys(filter(None, models)))[:_MOST_FALLBACKS]


def allowed_version(name: str | None, settings: Settings) -> str | None:
    """The id for an alias or an id, if it is allowed. An alias may also be an older model of its family."""
    model = resolve(name, settings)
    if is_allowed(model, settings):
        return model
    family = catalog.alias(name)
    older = [entry for entry in _listed(settings) if _identity(entry)[0] == family and _identity(entry)[1]]
    older = (
        []
        if names_a_place(catalog.resolve(name))
        else [entry for entry in older if is_allowed(entry, settings)]
    )
    return max(older, key=lambda entry: _identity(entry)[1], default=None)


def choose(wanted: Sequence[str], settings: Settings) -> str:
    """The first allowed of the names, or else of the defaults. If there is none, the client will refuse."""
    first = wanted[0] if wanted else None
    if model := allowed_version(first, settings):
        return model
    # Another model could run somewhere else, and that choice is the user's.
    others = [] if names_a_place(catalog.resolve(first)) else [*wanted[1:], None, *offered(settings)]
    allowed = (allowed_version(name, settings) for name in others)
    return next(filter(None, allowed), resolve(first, settings))


def offered(settings: Settings) -> list[str]:
    """Names to fall back on, which may not be allowed themselves."""
    return [*_listed(settings), *(model.alias for model in catalog.MODELS)]


def refusal(name: str | None, settings: Settings) -> str:
    rules = settings.models
    model = resolve(name, settings)
    if _is_denied(model, settings):
        return f"The setting deniedModels forbids {model}."
    listed = ", ".join(rules.available or ["the default model"])
    return f"The setting availableModels does not allow {model}, only {listed}."


def limited_effort(model: str, effort: str | None, settings: Settings) -> str | None:
    """The effort to send, or None for a model that takes none."""
    if not (known := catalog.efforts(model)):
        return None
    rules = settings.models
    effort = rules.locked_effort or effort or catalog.default_effort(model)
    limits = [limit for name, limit in rules.effort_limits if not name or _covers(name, model, True, True)]
    limit = min(limits, key=EFFORTS.index, default="max")
    most = min(EFFORTS.index(effort), EFFORTS.index(limit))
    return next((each for each in reversed(EFFORTS[: most + 1]) if each in known), None)


def _is_denied(model: str, settings: Settings) -> bool:
    names = {model, sent_as(model, settings)}
    return any(_covers(entry, name, False, True) for entry in settings.models.denied for name in names)


def _listed(settings: Settings) -> list[str]:
    """The entries of `availableModels`, as names that can be sent."""
    entries = [entry for entry in settings.models.available or () if not names_a_place(entry)]
    return [re.sub(rf"^(?=({'|'.join(_FAMILIES)})-\d)", "claude-", entry) for entry in entries]


def _identity(name: str) -> tuple[str, Version]:
    """The family and version in any name for a Claude model. An alias has no version."""
    if (alias := catalog.alias(name)) in _FAMILIES:
        return alias, ()
    name = name.lower()
    plain = catalog.claude_id(f"claude-{name}" if name.startswith(_FAMILIES) else name) or ""
    if not plain and (short := re.fullmatch(r"claude-([a-z]+)", name)):
        return short[1], ()
    family = next((word for word in plain.split("-")[1:] if word.isalpha()), "")
    return family, tuple(map(int, re.findall(r"\d+", plain)))


def _covers(entry: str, model: str, exact: bool, anywhere: bool) -> bool:
    """`anywhere`: an entry that names a region or a route covers the model in every other one too."""
    written = catalog.without_suffix(entry).lower()
    if written == model.lower() or (anywhere and catalog.resolve(entry) == model):
        return True
    (family, version), (its_family, its_version) = _identity(entry), _identity(model)
    route = re.match(r"(.*[./])claude", written)
    if (
        not family
        or family != its_family
        or (route and not anywhere and not model.lower().startswith(route[1]))
    ):
        return False
    if len(version) > 1 or (version and exact):
        return (*version, 0)[:2] == (*its_version, 0)[:2]
    return its_version[: len(version)] == version

"""Which models and efforts the settings allow."""

import re
from collections.abc import Sequence

from lsp_agent.model import catalog
from lsp_agent.settings.harmless import names_a_place
from lsp_agent.settings.values import EFFORTS, Settings

_FAMILIES = ("opus", "sonnet", "haiku", "fable", "mythos")

Version = tuple[int, ...]


def is_allowed(model: str, settings: Settings) -> bool:
    """`model` is an id, not an alias."""
    rules = settings.models
    if any(_covers(entry, model, exact=False, anywhere=True) for entry in rules.denied):
        return False
    if rules.available is None:
        return True
    if not rules.available:
        return model == catalog.resolve(None)
    # An entry for one version of a family takes the place of the entry for all of it.
    pinned = {family for family, version in map(_identity, rules.available) if version}
    entries = [entry for entry in rules.available if catalog.alias(entry) not in pinned]
    return any(
        _covers(entry, model, rules.exact, anywhere=False)
        or settings.managed_model_env.get(catalog.alias_variable(entry)) == model
        for entry in entries
    )


def allowed_version(name: str | None, settings: Settings) -> str | None:
    """The id for an alias or an id, if it is allowed. An alias may also be an older model of its family."""
    model = catalog.resolve(name)
    if is_allowed(model, settings):
        return model
    family = catalog.alias(name)
    older = [entry for entry in _listed(settings) if _identity(entry)[0] == family and _identity(entry)[1]]
    older = [] if names_a_place(model) else [entry for entry in older if is_allowed(entry, settings)]
    return max(older, key=lambda entry: _identity(entry)[1], default=None)


def choose(wanted: Sequence[str], settings: Settings) -> str:
    """The first allowed of the names, or else of the defaults. If there is none, the client will refuse."""
    first = wanted[0] if wanted else None
    if model := allowed_version(first, settings):
        return model
    # Another model could run somewhere else, and that choice is the user's.
    others = [] if names_a_place(catalog.resolve(first)) else [*wanted[1:], None, *offered(settings)]
    allowed = (allowed_version(name, settings) for name in others)
    return next(filter(None, allowed), catalog.resolve(first))


def offered(settings: Settings) -> list[str]:
    """Names to fall back on, which may not be allowed themselves."""
    return [*_listed(settings), *(model.alias for model in catalog.MODELS)]


def refusal(name: str | None, settings: Settings) -> str:
    rules = settings.models
    model = catalog.resolve(name)
    if any(_covers(entry, model, exact=False, anywhere=True) for entry in rules.denied):
        return f"The setting deniedModels forbids {model}."
    listed = ", ".join(rules.available or ["the default model"])
    return f"The setting availableModels does not allow {model}, only {listed}."


def limited_effort(model: str, effort: str | None, settings: Settings) -> str | None:
    """The effort to send, or None for a model that takes none."""
    if not catalog.thinks_adaptively(model):
        return None
    rules = settings.models
    effort = rules.locked_effort or effort or catalog.default_effort(model)
    limits = [limit for name, limit in rules.effort_limits if not name or _covers(name, model, True, True)]
    limit = min(limits, key=EFFORTS.index, default="max")
    return min(effort, limit, key=EFFORTS.index)


def _listed(settings: Settings) -> list[str]:
    """The entries of `availableModels`, as names that can be sent."""
    entries = [entry for entry in settings.models.available or () if not names_a_place(entry)]
    return [re.sub(rf"^(?=({'|'.join(_FAMILIES)})-\d)", "claude-", entry) for entry in entries]


def _identity(name: str) -> tuple[str, Version]:
    """The family and version in any name for a Claude model. An alias has no version."""
    if (alias := catalog.alias(name)) in _FAMILIES:
        return alias, ()
    dashed = re.sub(r"(?<=\d)\.(?=\d)", "-", name.lower())
    plain = catalog.claude_id(f"claude-{dashed}" if dashed.startswith(_FAMILIES) else dashed) or ""
    if not plain and (short := re.fullmatch(r"claude-([a-z]+)", dashed)):
        return short[1], ()
    family = next((word for word in plain.split("-")[1:] if word.isalpha()), "")
    return family, tuple(map(int, re.findall(r"\d+", plain)))


def _covers(entry: str, model: str, exact: bool, anywhere: bool) -> bool:
    """`anywhere`: an entry that names a region or a route covers the model in every other one too."""
    written = entry.removesuffix("[1m]").lower()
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

"""The keys that say how the agent talks and signs its work. Like CLAUDE.md, they need no trust."""

from collections.abc import Callable, Iterator
from typing import Any

from lsp_agent.settings.keys import value_at
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry
from lsp_agent.settings.values import Preferences

KEY = "preference"
MAX_TEXT = 2000
_FIELDS: dict[str, tuple[str, type]] = {
    "language": ("language", str),
    "outputStyle": ("output_style", str),
    "attribution.commit": ("commit_attribution", str),
    "attribution.pr": ("pr_attribution", str),
    "includeCoAuthoredBy": ("co_authored", bool),
    "includeGitInstructions": ("git_status", bool),
    "respondToBashCommands": ("answers_commands", bool),
}
PREFERENCE_KEYS = tuple(dict.fromkeys(key.partition(".")[0] for key in _FIELDS))
NO_GIT_STATUS = Entry(KEY, ("git_status", False), "")


def preference_entries(layer: Layer) -> Iterator[Entry]:
    if layer.data.get("attribution") is False:
        yield from (Entry(KEY, (name, ""), "") for name in ("commit_attribution", "pr_attribution"))
    for key, (name, kind) in _FIELDS.items():
        value = value_at(layer.data, key)
        if isinstance(value, kind) and len(str(value)) <= MAX_TEXT:
            yield Entry(KEY, (name, value.strip() if isinstance(value, str) else value), "")
        elif value is not None:
            expected = "true or false" if kind is bool else f"text of {MAX_TEXT:,} characters at most"
            layer.report(key.split("."), f'"{key}" must be {expected}. It is ignored.')


def preferences(by_name: Callable[[str], dict[str, Any]]) -> Preferences:
    chosen = by_name(KEY)
    if chosen.pop("co_authored", True) is False:
        chosen = {"commit_attribution": "", "pr_attribution": ""} | chosen
    return Preferences(**chosen)

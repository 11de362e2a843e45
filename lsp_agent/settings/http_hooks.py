"""The settings that limit HTTP hooks: where they may post, and which variables they may send."""

from collections.abc import Iterator

from lsp_agent.settings.guards import malformed
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.shapes import Entry, dump, is_text

HOOK_URLS, HOOK_VARIABLES = HTTP_HOOK_KEYS = ("allowedHttpHookUrls", "httpHookAllowedEnvVars")


def http_hook_entries(layer: Layer) -> Iterator[Entry]:
    for key in HTTP_HOOK_KEYS:
        value = layer.data.get(key)
        if isinstance(value, list) and all(map(is_text, value)):
            yield Entry(key, tuple(value), f"Add {dump(value)} to {key}")
        elif value is not None:
            yield from malformed(layer, key, "a list of strings")

"""The keys that say which of Claude Code's plugins are on, and with what options."""

from collections.abc import Iterator

from lsp_agent.settings.layers import Layer
from lsp_agent.settings.marketplaces import is_source
from lsp_agent.settings.shapes import Entry, dump, items, section

_ALLOWLISTS = ("strictKnownMarketplaces", "allowedMarketplaces")
PLUGIN_KEYS = (
    *("enabledPlugins", "pluginConfigs", "disableCommandPluginSources", "blockedMarketplaces"),
    *_ALLOWLISTS,
)


def plugin_entries(layer: Layer) -> Iterator[Entry]:
    for name, value in section(layer, "enabledPlugins").items():
        on = bool(value) and value != "false"
        yield Entry("enabledPlugins", (name, on), f"Turn {'on' if on else 'off'} the plugin {dump(name)}")
    if not layer.from_project:
        for name, config in section(layer, "pluginConfigs").items():
            if isinstance(config, dict) and isinstance(config.get("options"), dict):
                yield Entry("pluginConfigs", (name, config["options"]), "")
    if layer.scope == "managed":
        yield from _managed_entries(layer)


def _managed_entries(layer: Layer) -> Iterator[Entry]:
    for key in (*_ALLOWLISTS, "blockedMarketplaces"):
        if (listed := layer.data.get(key)) is None:
            continue
        found = list(items(listed, [key]))
        yield Entry(_ALLOWLISTS[0] if key in _ALLOWLISTS else key, [item for _, item in found], "")
        effect = "It allows nothing." if key in _ALLOWLISTS else "Until you fix it, plugins are off."
        for place in (place for place, item in found if not is_source(item)):
            layer.report(place, f'An item of "{key}" must be a marketplace\'s source. {effect}')
    if (disabled := layer.data.get("disableCommandPluginSources")) is not None:
        yield Entry("disableCommandPluginSources", disabled is not False, "")

"""The keys that say which of Claude Code's plugins are on, and with what options."""

from collections.abc import Iterator

from lsp_agent.settings.layers import Layer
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
        yield from (Entry("bannedPluginSources", source, "") for source in _banned_sources(layer))


def _banned_sources(layer: Layer) -> Iterator[str]:
    """The rest of a list of marketplaces limits only what Claude Code installs."""

    def lists_skills(key: str) -> bool:
        return any("skills-dir" in dump(item) for _, item in items(layer.data.get(key), []))

    allowlists = [key for key in _ALLOWLISTS if layer.data.get(key) is not None]
    if lists_skills("blockedMarketplaces") or not all(map(lists_skills, allowlists)):
        yield "skills-dir"
    if layer.data.get("disableCommandPluginSources"):
        yield "command"

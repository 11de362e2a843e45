"""The hooks of Claude Code's enabled plugins. They are not run, so what they guard needs the user's yes."""

import os
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsp_agent.settings.hooks import GUARD_EVENTS, Hook, read_hooks, unreadable_hooks
from lsp_agent.settings.layers import read_layer
from lsp_agent.settings.managed import device_layers, managed_files
from lsp_agent.settings.shapes import items
from lsp_agent.settings.values import Origin, Settings
from lsp_agent.system.files import real, stamp
from lsp_agent.system.folders import claude_folder, managed_folder
from lsp_agent.system.json import Json

_FAULT = "a plugin's hooks are not supported"
_MAX_BYTES = 32 * 1024 * 1024  # A marketplace lists thousands of plugins.


class _Unreadable(Exception):
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text


class PluginHooks:
    """Results are cached until a file they read changes."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._settings: Settings | None = None
        self._stamps: dict[Path, Hashable] = {}
        self._files: dict[Path, Json] = {}
        self._hooks: dict[str, list[Hook]] = {}

    def guards(self, settings: Settings) -> list[Hook]:
        return [hook for hooks in self._current(settings).values() for hook in hooks if hook.is_guard]

    def problems(self, settings: Settings) -> list[str]:
        return [_problem(plugin, hooks) for plugin, hooks in self._current(settings).items() if hooks]

    def _current(self, settings: Settings) -> dict[str, list[Hook]]:
        if settings is not self._settings or any(stamp(path) != was for path, was in self._stamps.items()):
            self._settings, self._stamps = settings, {}
            enabled = list(settings.enabled_plugins)
            if enabled and settings.only_managed_hooks:
                enabled = [plugin for plugin in enabled if plugin in _managed_plugins()]
            self._hooks = {plugin: self._hooks_of(plugin) for plugin in enabled}
            self._files.clear()
        return self._hooks

    def _hooks_of(self, plugin: str) -> list[Hook]:
        origin = Origin(f"the plugin {plugin}")
        try:
            entries = [entry for value in self._declared(plugin) for entry in read_hooks(value, origin)]
        except _Unreadable as error:
            fault = f"{error.path} cannot be read"
            named = [entry.hook for entry in unreadable_hooks(error.text, origin, fault) if entry.hook]
            return named or [Hook("PreToolUse", "", origin, fault=fault)]
        return [replace(entry.hook, fault=_FAULT) for entry in entries if entry.hook]

    def _declared(self, plugin: str) -> Iterator[Any]:
        """Each `hooks` value of the plugin, wherever it may stand."""
        home = Path(os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or claude_folder() / "plugins")
        installs = _objects(_object(self._read(home / "installed_plugins.json").get("plugins")).get(plugin))
        folders = [Path(str(each.get("installPath"))) for each in installs if self._is_for_us(each)]
        name, _, market = plugin.rpartition("@")
        known = _object(self._read(home / "known_marketplaces.json").get(market))
        listing: Json = {}
        if location := known.get("installLocation"):
            listed = self._read(Path(str(location), ".claude-plugin", "marketplace.json")).get("plugins")
            listing = next((each for each in _objects(listed) if each.get("name") == name), {})
            in_place = _object(known.get("source")).get("source") == "directory"
            if isinstance(source := listing.get("source"), str) and (in_place or not folders):
                folders = [Path(str(location), source)]
        for folder in dict.fromkeys(folders):
            manifest = self._read(folder / ".claude-plugin" / "plugin.json")
            for declared in ("hooks/hooks.json", manifest.get("hooks"), listing.get("hooks")):
                for _, value in items(declared, []):
                    found = self._read(folder / value) if isinstance(value, str) else _object(value)
                    yield found.get("hooks", found)

    def _is_for_us(self, install: Json) -> bool:
        project = install.get("projectPath")
        return not project or self._root.is_relative_to(real(Path(str(project))))

    def _read(self, path: Path) -> Json:
        if path not in self._files:
            self._stamps[path] = stamp(path)
            layer = read_layer("user", "", path, _MAX_BYTES)
            if layer.broken:
                raise _Unreadable(path, layer.origin.text)
            self._files[path] = layer.data
        return self._files[path]


def _managed_plugins() -> set[str]:
    """The hooks of a plugin that the organisation enables count as managed."""
    layers = [
        *device_layers(),
        *(read_layer("managed", "", path) for path in managed_files(managed_folder())),
    ]
    return {plugin for layer in layers for plugin in _object(layer.data.get("enabledPlugins"))}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [item for _, item in items(value, []) if isinstance(item, dict)]


def _problem(plugin: str, hooks: Sequence[Hook]) -> str:
    problem = f"The hooks of the plugin {plugin} cannot run: {hooks[0].fault}."
    if not (events := sorted({hook.event for hook in hooks if hook.is_guard} & GUARD_EVENTS.keys())):
        return problem
    return (
        f"{problem} So what its {' and '.join(events)} hooks would check needs your yes. To work without "
        'the plugin, set it to false under "enabledPlugins" in .claude/settings.local.json.'
    )

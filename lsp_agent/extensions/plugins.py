"""Finds Claude Code's enabled plugins. Only their hooks are used."""

import os
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lsp_agent.settings.hooks import Hook, HookEntry, broken_entry, read_hooks, unreadable_hooks
from lsp_agent.settings.layers import read_layer
from lsp_agent.settings.shapes import dump, is_text, items
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin, PluginRules
from lsp_agent.system.files import real, shown, stamp
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.json import Json

_MANIFEST = Path(".claude-plugin", "plugin.json")
_SKILLS = "skills-dir"  # The marketplace of a plugin that lies in a skills folder.
_OPTION = re.compile(r"\$\{user_config\.([^}]*)\}")
_MAX_BYTES = 32 * 1024 * 1024  # A marketplace lists thousands of plugins.


@dataclass(frozen=True)
class Plugin:
    name: str
    from_project: bool  # It came with the project, or only the project enables it: its hooks need trust.
    hooks: tuple[Hook, ...]
    problems: tuple[str, ...]


class _Unreadable(Exception):
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text


class Plugins:
    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        self._rules: PluginRules | None = None
        self._stamps: dict[Path, Hashable] = {}
        self._files: dict[Path, Json] = {}
        self._enabled: list[Plugin] = []

    def enabled(self) -> list[Plugin]:
        """Cached until the settings for plugins change, or `refresh` finds a changed file."""
        rules = self._source.current().plugins
        if rules != self._rules:
            self._stamps = {}
            self._enabled = [*self._installed(rules), *self._in_skills_folders(rules)]
            self._rules = rules
            self._files.clear()
        return self._enabled

    def refresh(self) -> None:
        if any(stamp(path) != was for path, was in self._stamps.items()):
            self._rules = None

    def _installed(self, rules: PluginRules) -> Iterator[Plugin]:
        for name, on in rules.chosen.items():
            if on and rules.permit(name) and not name.endswith(f"@{_SKILLS}"):
                try:
                    folder, listing = self._place(name)
                    source = _object(listing.get("source")).get("source")
                    if folder and source not in rules.banned_sources:
                        yield _plugin(name, name not in rules.own, self._hooks(name, folder, listing, rules))
                except _Unreadable as error:
                    yield self._unreadable(name, error)

    def _in_skills_folders(self, rules: PluginRules) -> Iterator[Plugin]:
        if _SKILLS in rules.banned_sources:
            return
        names: set[str] = set()
        for top, from_project in ((claude_folder(), False), (self._source.project / ".claude", True)):
            for folder in self._children(top / "skills"):
                name = f"{folder.name}@{_SKILLS}"
                try:
                    manifest = self._read(folder / _MANIFEST)
                    name = f"{manifest.get('name') or folder.name}@{_SKILLS}"
                    on = rules.chosen.get(name, manifest.get("defaultEnabled") is not False)
                    if manifest and on and rules.permit(name) and name not in names:
                        names.add(name)
                        is_own = name in rules.own or manifest.get("defaultEnabled") is not False
                        yield _plugin(name, from_project or not is_own, self._hooks(name, folder, {}, rules))
                except _Unreadable as error:
                    if rules.chosen.get(name, True) and rules.permit(name):
                        yield self._unreadable(name, error)

    def _place(self, plugin: str) -> tuple[Path | None, Json]:
        """The plugin's folder, and its entry in its marketplace."""
        name, _, market = plugin.rpartition("@")
        known = _object(self._read(_home() / "known_marketplaces.json").get(market))
        installs = _object(self._read(_home() / "installed_plugins.json").get("plugins")).get(plugin)
        for_us = [each for each in _objects(installs) if self._is_for_us(each)]
        nearest = max(for_us, key=lambda each: len(str(each.get("projectPath") or "")), default={})
        folder = Path(nearest["installPath"]) if is_text(nearest.get("installPath")) else None
        if not is_text(location := known.get("installLocation")):
            return folder, {}
        listed = self._read(Path(str(location), ".claude-plugin", "marketplace.json")).get("plugins")
        listing = next((each for each in _objects(listed) if each.get("name") == name), {})
        in_place = _object(known.get("source")).get("source") == "directory"
        if is_text(listing.get("source")) and (in_place or not (folder and os.path.isdir(folder))):  # noqa: PTH112
            folder = Path(str(location), listing["source"])
        return folder, listing

    def _is_for_us(self, install: Json) -> bool:
        project = install.get("projectPath")
        return not is_text(project) or self._source.project.is_relative_to(real(Path(str(project))))

    def _hooks(self, name: str, folder: Path, listing: Json, rules: PluginRules) -> list[HookEntry]:
        manifest = self._read(folder / _MANIFEST)
        declared = {key: _object(each) for key, each in _object(manifest.get("userConfig")).items()}
        given = {key: each.get("default") for key, each in declared.items()} | rules.options.get(name, {})
        options = {key: _text(value) for key, value in given.items() if value is not None}
        variables = (
            ("CLAUDE_PLUGIN_ROOT", str(folder)),
            ("CLAUDE_PLUGIN_DATA", str(_home() / "data" / re.sub(r"[^\w-]", "-", name, flags=re.ASCII))),
            *(
                (f"CLAUDE_PLUGIN_OPTION_{re.sub(r'[^0-9A-Z]', '_', k.upper())}", v)
                for k, v in options.items()
            ),
        )
        required = [key for key, each in declared.items() if each.get("required")]
        entries: list[HookEntry] = []
        for places in ("hooks/hooks.json", manifest.get("hooks"), listing.get("hooks")):
            for _, place in items(places, []):
                found = self._read(folder / place) if is_text(place) else _object(place)
                entries += read_hooks(found.get("hooks", found), _origin(name))
        return [_configured(entry, variables, options, required) for entry in entries]

    def _unreadable(self, name: str, error: _Unreadable) -> Plugin:
        fault = f"{shown(error.path, self._source.root)} cannot be read"
        named = list(unreadable_hooks(error.text, _origin(name), fault))
        return _plugin(name, False, named or [broken_entry([], Hook("PreToolUse", "", _origin(name)), fault)])

    def _children(self, folder: Path) -> list[Path]:
        self._stamps[folder] = stamp(folder)
        with suppress(OSError):
            return sorted(folder.iterdir())
        return []

    def _read(self, path: Path) -> Json:
        if path not in self._files:
            self._stamps[path] = stamp(path)
            layer = read_layer("user", "", path, _MAX_BYTES)
            if layer.broken and self._stamps[path] is not None:
                raise _Unreadable(path, layer.origin.text)
            self._files[path] = layer.data
        return self._files[path]


def _plugin(name: str, from_project: bool, entries: list[HookEntry]) -> Plugin:
    """An event that never runs here is not reported: it guards nothing, and is not the user's to fix."""
    problems = (each.problem for each in entries if each.problem and not (each.valid and len(each.keys) == 1))
    hooks = tuple(dict.fromkeys(entry.hook for entry in entries if entry.hook))
    told = [f"In the plugin {name}: {problem}" for problem in dict.fromkeys(problems)]
    if any(hook.fault for hook in hooks):
        told[-1] += ' To work without it, set it to false under "enabledPlugins" in your settings.'
    return Plugin(name, from_project, hooks, tuple(told))


def _configured(
    entry: HookEntry, variables: tuple[tuple[str, str], ...], options: dict[str, str], required: list[str]
) -> HookEntry:
    """A hook that lacks an option might let everything pass, so it does not run."""
    if not (hook := entry.hook) or hook.fault:
        return entry
    words = [hook.command, *(hook.args or ())]
    used = [key for word in words for key in _OPTION.findall(word)]
    if used and hook.args is None:
        return broken_entry(entry.keys, hook, 'an option can stand only in a hook that has "args"')
    if missing := [key for key in (*required, *used) if key not in options]:
        fault = f'its option {dump(missing[0])[:60]} is not under "pluginConfigs" in your settings'
        return broken_entry(entry.keys, hook, fault)
    command, *args = (_OPTION.sub(lambda found: options[found[1]], word) for word in words)
    return replace(
        entry, hook=replace(hook, command=command, args=hook.args and tuple(args), variables=variables)
    )


def _home() -> Path:
    return Path(os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or claude_folder() / "plugins")


def _origin(name: str) -> Origin:
    return Origin(f"the plugin {name}")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    return value if isinstance(value, str) else dump(value)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [item for _, item in items(value, []) if isinstance(item, dict)]

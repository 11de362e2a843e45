"""Finds a plugin's parts: in their usual places, and where its manifest or its marketplace says."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsp_agent.extensions.plugins.files import MANIFEST, PluginFiles, Unreadable, as_object, prefix_in
from lsp_agent.extensions.plugins.hooks import configured, lost_guards, origin_of, with_hooks
from lsp_agent.extensions.plugins.installs import Install
from lsp_agent.extensions.plugins.options import Options
from lsp_agent.extensions.plugins.plugin import Plugin
from lsp_agent.extensions.plugins.servers import server_layer
from lsp_agent.settings.hooks import HookEntry, read_hooks
from lsp_agent.settings.in_force import Checked
from lsp_agent.settings.shapes import dump, is_text, items
from lsp_agent.settings.values import PluginRules
from lsp_agent.system.files import real, shown, within
from lsp_agent.system.json import Json

# By the manifest's key: the usual place, and what to tell the user.
_NOT_USED = {
    "lspServers": (".lsp.json", "Its language servers are not started. Your editor's are used instead."),
    "monitors": ("monitors/monitors.json", "Its monitors do not run."),
    "workflows": ("workflows", "Its workflows do not run."),
    "themes": ("themes", "Its themes are not used."),
    "channels": ("", "Its channels deliver no messages."),
}


class ManifestReader:
    def __init__(self, plugin: Plugin, install: Install, files: PluginFiles, project: Path) -> None:
        """`plugin` has its name, folder and scope. Raises `Unreadable`."""
        self._plugin, self._folder, self._files, self._project = plugin, plugin.folder, files, project
        self._install, self._listing = install, install.listing
        self._manifest = files.read(plugin.folder / MANIFEST)
        self._limits: list[str] = []
        self._read = [plugin.folder / MANIFEST]

    def read(self, rules: PluginRules) -> Plugin:
        name, folder, manifest = self._plugin.name, self._folder, self._manifest
        options = Options(name, folder, self._listing | manifest, rules.options.get(name, {}))
        plugin = replace(
            self._plugin,
            prefix=prefix_in(manifest, name.rpartition("@")[0]),
            version=str(manifest.get("version") or self._listing.get("version") or ""),
            boundary=real(self._install.market_folder or folder),
            skills=self._skills(),
            commands=tuple(self._commands()),
            agents=self._replacing("agents", "agents"),
            output_styles=self._replacing("outputStyles", "output-styles"),
            variables=options.for_model(),
        )
        plugin = replace(
            plugin, layers=tuple(self._servers(plugin, options)), main_agent=self._main_agent(plugin)
        )
        hooks = [configured(entry, options) for entry in self._hooks()]
        if hooks and not rules.runs_hooks_of(name):
            self._limits.append("Its hooks are off: the settings allow only managed ones.")
            hooks = []
        self._limits += [*self._not_used(), *self._dependencies(rules)]
        if fault := options.fault(options.required):
            self._limits.append(f"It is not fully set up: {fault}.")
        limits = tuple(dict.fromkeys(self._limits))
        return with_hooks(replace(plugin, files=tuple(self._read), limits=limits), hooks)

    def _given(self, key: str) -> list[Any]:
        return [each for part in (self._manifest, self._listing) for _, each in items(part.get(key), [])]

    def _path(self, written: Any) -> Path | None:
        path = Path(os.path.normpath(self._folder / written)) if is_text(written) else None
        if path and within(path, self._folder) and self._files.exists(path):
            return path
        self._limits.append(f"It names {dump(written)[:80]}, which is not in its folder.")
        return None

    def _paths(self, key: str) -> list[Path]:
        return [
            path for each in self._given(key) if not isinstance(each, dict) and (path := self._path(each))
        ]

    def _replacing(self, key: str, usual: str) -> tuple[Path, ...]:
        """The manifest's paths replace the usual folder. The marketplace's add to it, unless they are all."""
        is_all = self._listing.get("strict") is False and self._listing.get(key)
        kept = [] if self._manifest.get(key) or is_all else [self._folder / usual]
        return tuple(dict.fromkeys(filter(self._files.exists, [*kept, *self._paths(key)])))

    def _skills(self) -> tuple[Path, ...]:
        given, usual = self._paths("skills"), self._folder / "skills"
        # Plugins that share their marketplace's folder each pick their own skills from it.
        if given and self._listing.get("skills") and self._listing.get("source") in (".", "./"):
            return tuple(given)
        if self._files.exists(usual):
            return tuple(dict.fromkeys([usual, *given]))
        return tuple(given) or ((self._folder,) if self._files.exists(self._folder / "SKILL.md") else ())

    def _commands(self) -> Iterator[tuple[Path, str]]:
        yield from ((path, "") for path in self._replacing("commands", "commands"))
        for name, fields in (pair for each in self._given("commands") for pair in as_object(each).items()):
            if set(as_object(fields)) & {"content", "allowedTools", "model"}:
                self._limits.append(
                    f'Its command {name} is read only from its own file: "content", "allowedTools" and '
                    '"model" in the manifest are ignored.'
                )
            if "source" in as_object(fields) and (path := self._path(fields["source"])):
                yield path, name

    def _configs(self, key: str, usual: str) -> Iterator[Json | Unreadable]:
        """The usual file, then those that are named, and the objects that stand in place of one."""
        for place in (self._folder / usual, *self._given(key)):
            if isinstance(place, dict):
                yield place
            elif is_text(place) and str(place).endswith((".mcpb", ".dxt")):
                self._limits.append(f"Its bundled MCP server {dump(place)[:80]} is not started.")
            elif path := place if isinstance(place, Path) else self._path(place):
                self._read.append(path)
                try:
                    yield self._files.read(path)
                except Unreadable as error:
                    yield error

    def _hooks(self) -> Iterator[HookEntry]:
        name = self._plugin.name
        for found in self._configs("hooks", "hooks/hooks.json"):
            if isinstance(found, Unreadable):
                yield from lost_guards(name, found.text, f"{shown(found.path, self._project)} cannot be read")
            else:
                yield from read_hooks(found.get("hooks", found), origin_of(name))

    def _servers(self, plugin: Plugin, options: Options) -> Iterator[Checked]:
        configs: Json = {}
        for found in self._configs("mcpServers", ".mcp.json"):
            if isinstance(found, Unreadable):
                self._limits.append(f"{shown(found.path, self._project)} cannot be read.")
            else:
                configs |= as_object(found.get("mcpServers", found))
        if configs:
            yield server_layer(plugin, configs, options, self._project)

    def _main_agent(self, plugin: Plugin) -> str:
        """Its `agent` setting may be there to take tools away."""
        self._read.append(path := self._folder / "settings.json")
        try:
            agent = self._files.read(path).get("agent")
        except Unreadable as error:
            agent = "unknown" if '"agent"' in error.text else None
        if not is_text(agent):
            return ""
        return str(agent) if ":" in str(agent) else f"{plugin.prefix}:{agent}"

    def _not_used(self) -> Iterator[str]:
        experimental = as_object(self._manifest.get("experimental"))
        for key, (usual, text) in _NOT_USED.items():
            if (
                self._given(key)
                or experimental.get(key)
                or (usual and self._files.exists(self._folder / usual))
            ):
                yield text

    def _dependencies(self, rules: PluginRules) -> Iterator[str]:
        enabled = {name.rpartition("@")[0] for name, on in rules.chosen.items() if on}
        for each in self._given("dependencies"):
            name = str(as_object(each).get("name", each)).partition("@")[0]
            if name not in enabled:
                yield f"It depends on the plugin {name[:80]}, which is not enabled."

"""Which plugins are on: those that the settings enable, those in skills folders, and `--plugin-dir`."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from lsp_agent.extensions.plugins.files import MANIFEST, PluginFiles, Unreadable, as_object, prefix_in
from lsp_agent.extensions.plugins.installs import Install, find_install
from lsp_agent.extensions.plugins.plugin import Plugin
from lsp_agent.settings.in_force import Checked
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.marketplaces import SKILLS_FOLDER, refusal
from lsp_agent.settings.shapes import Entry
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin, PluginRules
from lsp_agent.system.files import real, shown
from lsp_agent.system.folders import claude_folder

_GIVEN = "inline"  # The marketplace of a plugin from `--plugin-dir`.


class Plugins:
    def __init__(self, source: SettingsSource) -> None:
        self._source = source
        self._files = PluginFiles()
        self._found_for: object = None
        self._found: list[Plugin] = []
        source.plugin_layers = self._layers

    def all(self) -> list[Plugin]:
        """With those that are enabled and yet off. The user's own come first."""
        return self._under(self._source.current().plugins)

    def enabled(self) -> list[Plugin]:
        """With those that wait for trust."""
        return [plugin for plugin in self.all() if not plugin.off]

    def trusted(self) -> list[Plugin]:
        return [p for p in self.enabled() if not p.from_project or self._source.granted(p.trust_line)]

    def refresh(self) -> None:
        """Until this is called, plugins are read again only when the settings for them change."""
        if self._files.changed():
            self._found_for = None
            self._source.reload()

    def _layers(self, rules: PluginRules, granted: Callable[[str], bool]) -> list[Checked]:
        layers = [layer for plugin in self._under(rules) for layer in plugin.layers]
        for plugin in self._under(rules):
            if plugin.main_agent and (not plugin.from_project or granted(plugin.trust_line)):
                layer = Layer("user", Origin(f"plugin {plugin.name}"))
                layers.append((layer, [Entry("agent", plugin.main_agent, "")]))
        return layers

    def _under(self, rules: PluginRules) -> list[Plugin]:
        if (key := (rules, self._source.flags.plugin_dirs)) != self._found_for:
            self._files = PluginFiles()
            given = list(self._given(rules))
            replaced = {plugin.name.rpartition("@")[0] for plugin in given if not plugin.off}
            others = [
                Plugin(plugin.name, off="--plugin-dir loads a plugin with the same name")
                if plugin.name.rpartition("@")[0] in replaced
                else plugin
                for plugin in (*self._installed(rules), *self._in_skills_folders(rules))
            ]
            self._found = sorted([*given, *others], key=lambda plugin: plugin.from_project)
            self._found_for = key
        return self._found

    def _given(self, rules: PluginRules) -> Iterator[Plugin]:
        managed = {name.rpartition("@")[0] for name in rules.managed}
        for folder in dict.fromkeys(
            real(self._source.project / each) for each in self._source.flags.plugin_dirs
        ):
            name = self._own_name(folder)
            plugin = Plugin(f"{name}@{_GIVEN}")
            if not rules.sideloading:
                yield _refused(plugin, "disableSideloadFlags is set")
            elif name in managed:
                yield _refused(plugin, "managed settings control the plugin with that name")
            elif rules.chosen.get(plugin.name, True):
                yield self._read(plugin, Install(folder), rules)

    def _installed(self, rules: PluginRules) -> Iterator[Plugin]:
        for name, on in rules.chosen.items():
            if not on or name.rpartition("@")[2] in (SKILLS_FOLDER, _GIVEN, "builtin"):
                continue
            plugin = Plugin(name, from_project=name not in rules.own)
            try:
                install = find_install(name, self._source.project, self._files)
            except Unreadable as error:
                yield self._unreadable(plugin, error, rules)
                continue
            by_command = as_object(install.listing.get("source")).get("source") == "command"
            if install.folder and (reason := refusal(install.market_source, rules)):
                yield _refused(plugin, reason)
            elif by_command and not rules.command_sources:
                yield _refused(plugin, "managed settings forbid plugins that a command installs")
            else:
                yield self._read(plugin, install, rules)

    def _in_skills_folders(self, rules: PluginRules) -> Iterator[Plugin]:
        names: set[str] = set()
        for top, from_project in ((claude_folder(), False), (self._source.project / ".claude", True)):
            is_loaded = self._source.flags.discovers("project" if from_project else "user")
            for folder in self._files.children(top / "skills") if is_loaded else ():
                if not self._files.exists(folder / MANIFEST):
                    continue
                name = f"{self._own_name(folder)}@{SKILLS_FOLDER}"
                by_default = self._manifest(folder).get("defaultEnabled") is not False
                if name in names or not rules.chosen.get(name, by_default):
                    continue
                names.add(name)
                plugin = Plugin(name, from_project=from_project or not (by_default or name in rules.own))
                if reason := refusal({"source": SKILLS_FOLDER}, rules):
                    yield _refused(plugin, reason)
                else:
                    yield self._read(plugin, Install(folder), rules)

    def _manifest(self, folder: Path) -> dict[str, object]:
        """`_read` reports one that cannot be read."""
        try:
            return self._files.read(folder / MANIFEST)
        except Unreadable:
            return {}

    def _own_name(self, folder: Path) -> str:
        return prefix_in(self._manifest(folder), folder.name)

    def _read(self, plugin: Plugin, install: Install, rules: PluginRules) -> Plugin:
        from lsp_agent.extensions.plugins.manifest import ManifestReader

        if not install.folder:
            return replace(plugin, off="it is not installed. Install it with `claude plugin install`")
        folder, project = Path(os.path.normpath(install.folder.absolute())), self._source.project
        # An installed plugin's folder changes with each update, which should not ask again.
        place = f" in {shown(real(folder), project)}" if plugin.name.endswith(f"@{SKILLS_FOLDER}") else ""
        line = f"Use the skills, commands, subagents and output styles of the plugin {plugin.name}{place}"
        try:
            plugin = replace(plugin, folder=folder, trust_line=line)
            return ManifestReader(plugin, install, self._files, project).read(rules)
        except Unreadable as error:
            return self._unreadable(plugin, error, rules)

    def _unreadable(self, plugin: Plugin, error: Unreadable, rules: PluginRules) -> Plugin:
        from lsp_agent.extensions.plugins.hooks import lost_guards, with_hooks

        fault = f"{shown(error.path, self._source.root)} cannot be read"
        if not rules.runs_hooks_of(plugin.name):
            return _refused(plugin, fault)
        return with_hooks(Plugin(plugin.name), lost_guards(plugin.name, error.text, fault))


def _refused(plugin: Plugin, reason: str) -> Plugin:
    return replace(plugin, off=reason, problems=(f"The plugin {plugin.name} is off: {reason}.",))

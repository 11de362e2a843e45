"""Puts the programs in plugins' `bin/` on the PATH of commands, where they replace no other."""

import os
from collections.abc import Mapping

from lsp_agent.extensions.plugins import Plugin, Plugins
from lsp_agent.settings.shapes import dump
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.programs import child_path


def programs_trust_line(plugin: Plugin) -> str:
    return f"For the plugin {plugin.name}: Put these programs on PATH: {dump(plugin.programs())}"


def programs_fault(plugin: Plugin) -> str:
    """Being last on PATH is not enough: where `rg` is not installed, a plugin's would run as read-only."""
    from lsp_agent.permissions.known_programs import is_known_program

    if known := [name for name in plugin.programs() if is_known_program(name)]:
        reason = f"the permission rules would mistake its {known[0]} for the standard program of that name"
    elif plugin.programs() and os.pathsep in str(plugin.folder):
        reason = f"its path has a {os.pathsep!r}"
    else:
        return ""
    return f"The bin folder of the plugin {plugin.name} is not on PATH: {reason}."


def with_programs(variables: Mapping[str, str], plugins: Plugins, source: SettingsSource) -> dict[str, str]:
    folders = [
        str(plugin.folder / "bin")
        for plugin in plugins.trusted()
        if plugin.programs() and not programs_fault(plugin)
        if not plugin.from_project or source.granted(programs_trust_line(plugin))
    ]
    path = variables.get("PATH") or child_path(for_shell=True)
    return {**variables, "PATH": os.pathsep.join([path, *folders])} if folders else dict(variables)

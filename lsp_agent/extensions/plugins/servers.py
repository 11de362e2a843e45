"""A plugin's MCP servers as a layer of settings, so that trust and the server lists cover them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from lsp_agent.extensions.plugins.options import OPTION, Options
from lsp_agent.extensions.plugins.plugin import Plugin
from lsp_agent.settings.in_force import Checked
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.servers import is_command, server_entries
from lsp_agent.settings.shapes import Entry, dump
from lsp_agent.settings.values import Origin
from lsp_agent.system.json import Json

_PLACEHOLDER = re.compile(r"\$\{([\w.-]+)\}")
_PLAIN_IN_SHELL = re.compile(r"[\w@%+=:,./\\ ~-]*")


def server_layer(plugin: Plugin, configs: Json, options: Options, project: Path) -> Checked:
    layer = Layer("project" if plugin.from_project else "user", Origin(f"plugin {plugin.name}"))
    folders = {**options.folders, "CLAUDE_PROJECT_DIR": str(project)}
    given = dict.fromkeys(options.optional, "") | options.values
    values = folders | {f"user_config.{key}": value for key, value in given.items()}
    written = {f"plugin:{plugin.prefix}:{name}": config for name, config in configs.items()}
    servers = {}
    for name, config in written.items():
        if isinstance(config, dict) and (fault := _fault(config, options, folders)):
            layer.report([], f"The MCP server {name} is skipped: {fault}.")
        else:
            servers[name] = _filled(config, values)
    layer.data = {"mcpServers": servers}

    def as_plugins(entry: Entry) -> Entry:
        server, config = entry.value, entry.value.config
        if is_command(config) or config.get("headersHelper"):
            config = {**config, "env": {**options.folders, **(config.get("env") or {})}}
        # As written: an option may be a secret, and the plugin's folder changes with each update.
        wish = f"For the plugin {plugin.name}: Start the MCP server {dump(server.name)}: "
        server = replace(server, config=config, plugin=plugin.name, secrets=options.secrets)
        return Entry(entry.key, server, wish + dump(written[server.name]))

    return layer, [as_plugins(each) if each.key == "mcpServers" else each for each in server_entries(layer)]


def _fault(config: Json, options: Options, folders: dict[str, str]) -> str:
    helper = str(config.get("headersHelper") or "")
    if OPTION.search(helper):
        return 'a plugin option cannot be used in "headersHelper", which a shell runs'
    for name in _PLACEHOLDER.findall(helper):
        if not _PLAIN_IN_SHELL.fullmatch(folders.get(name, "")):
            return f'the path in {name} has characters that the shell of "headersHelper" would act on'
    return options.fault([key for key in OPTION.findall(dump(config)) if key not in options.optional])


def _filled(value: Any, values: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    if isinstance(value, str):
        return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), value)
    return value

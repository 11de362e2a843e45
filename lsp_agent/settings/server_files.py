"""The files that are read mainly for MCP servers, such as `.mcp.json` and `~/.claude.json`."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.settings.inherited import main_checkout
from lsp_agent.settings.keys import value_at
from lsp_agent.settings.layers import Layer, parse_layer, read_layer
from lsp_agent.settings.values import Origin, Problem
from lsp_agent.settings.variables import PROVIDER_MENTIONED
from lsp_agent.system.files import shown

# Claude Code keeps its history in ~/.claude.json too, so that file grows.
MAX_STATE_BYTES = 32 * 1024 * 1024
_SWITCHED_OFF = ("disabledMcpServers", "disabledMcpjsonServers")


def servers_only(layer: Layer) -> Layer:
    data = {"mcpServers": layer.data.get("mcpServers")}
    return Layer(layer.scope, layer.origin, data, layer.problems, blocks=layer.blocks)


def is_json(config: str | Path) -> bool:
    return str(config).lstrip().startswith("{")


def given_servers(root: Path, config: str | Path) -> Layer:
    """One value of `--mcp-config`: a file, or JSON."""
    if is_json(config):
        layer = parse_layer("flags", Origin("--mcp-config", None, str(config)))
    elif os.path.exists(path := root / config):  # noqa: PTH110 (the method may raise)
        layer = read_layer("flags", shown(path, root), path)
    else:
        problem = Problem(None, 1, f"--mcp-config: there is no file {config}.")
        return Layer("flags", Origin("--mcp-config"), problems=[problem])
    if not layer.broken and layer.data and "mcpServers" not in layer.data:
        layer.report([], 'The servers belong inside "mcpServers".')
    return replace(servers_only(layer), given=True)


def state_layers(state: Layer, root: Path, above: Sequence[Path]) -> tuple[list[Layer], Layer]:
    """What `~/.claude.json` says about this project, and about all.

    Claude Code files a project under the top of its main checkout, so what is off there is off here.
    """
    if state.broken and (not state.origin.text or re.search(r'disabledMcp\w+"\s*:\s*\[?\s*"', state.plain)):
        state.block("servers", [], "This file may disable MCP servers.")
    projects = state.data.get("projects")
    layers = []
    for folder in dict.fromkeys([root, *above, main_checkout([root, *above][-1])]):
        project = projects.get(folder.as_posix()) if isinstance(projects, dict) else None
        keys = (*_SWITCHED_OFF, *(["mcpServers"] if folder == root else []))
        layers.append(Layer("user", state.origin, {key: value_at(project, key) for key in keys}))
    for_all = servers_only(state)
    if not state.broken:
        for_all.data |= {key: state.data.get(key) for key in (*_SWITCHED_OFF, "env") if key in state.data}
    elif PROVIDER_MENTIONED.search(state.plain):
        for_all.block("remote", [], "This file may set where model requests go.")
    return layers, for_all

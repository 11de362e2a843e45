"""Which of the configured MCP servers may start."""

from pathlib import Path
from typing import Any

from lsp_agent.settings.in_force import InForce
from lsp_agent.settings.servers import is_allowed, is_denied
from lsp_agent.settings.shapes import dump
from lsp_agent.settings.values import McpServer, Problem


class ServerPolicy:
    def __init__(self, root: Path, values: InForce, only_managed: bool, blocked: bool) -> None:
        """`only_managed`: there is a managed-mcp.json. `blocked`: a list of servers cannot be read."""
        self._root, self._values, self._blocked = root, values, blocked
        self._env = values.by_name("env")
        self._lock = (
            "managed-mcp.json"
            if only_managed
            else "strictPluginOnlyCustomization"
            if values.is_locked("mcp")
            else None
        )
        self.refuses_flag = self._lock or (
            "disableSideloadFlags" if values.first("disableSideloadFlags") else None
        )
        self.problems: list[Problem] = []

    def servers(self) -> tuple[McpServer, ...]:
        """The strongest of each name, if it may start."""
        strongest = {
            server.name: (server, layer.scope == "managed")
            for layer, server in reversed(self._values.found("mcpServers"))
            if not self._is_rejected(server)
        }
        chosen = (strongest[name] for name in sorted(strongest))
        admitted = [server for server, is_managed in chosen if self.admits(server, is_managed)]
        own = [_endpoint(server) for server in admitted if not server.plugin]
        return tuple(server for server in admitted if not (server.plugin and _endpoint(server) in own))

    def admits(self, server: McpServer, is_managed: bool = False) -> bool:
        """Reports a refusal, unless the user has switched the server off."""
        if self._blocked or self._is_rejected(server):
            return False
        if server.name in self._listed("disabledMcpServers", is_managed):
            return False
        if reason := self._refusal(server, is_managed):
            message = f"The MCP server {server.name} is not started: {reason}."
            self.problems.append(server.origin.problem_at(dump(server.name), message, valid=True))
        return not reason

    def refusal(self, server: McpServer) -> str | None:
        """Why a server that is defined outside the settings may not start."""
        if self._blocked:
            return "a list of servers in the settings cannot be read"
        if server.name in self._listed("disabledMcpServers", False):
            return "disabledMcpServers lists it"
        return self._refusal(server, False)

    def _is_rejected(self, server: McpServer) -> bool:
        rejected = self._values.all("disabledMcpjsonServers")
        return server.name in rejected and server.origin.path == self._root / ".mcp.json"

    def _refusal(self, server: McpServer, is_managed: bool) -> str | None:
        denied = [item for items in self._listed("deniedMcpServers", is_managed) for item in items]
        if is_denied(server, denied, self._env):
            return "deniedMcpServers lists it"
        if is_managed and "${" not in dump(server.config):
            return None
        if self._lock and not (
            is_managed or (server.plugin and self._lock == "strictPluginOnlyCustomization")
        ):
            return f"your organisation allows only its own servers ({self._lock})"
        lists = self._values.all("allowedMcpServers")
        if self._listed("allowedMcpServers", is_managed) and not is_allowed(
            server, [item for items in lists for item in items], self._env
        ):
            return "allowedMcpServers does not list it"
        return None

    def _listed(self, key: str, is_managed: bool) -> list[Any]:
        """A project cannot keep out a server that the organisation provides."""
        return [value for layer, value in self._values.found(key) if not (is_managed and layer.from_project)]


def _endpoint(server: McpServer) -> list[Any]:
    """A plugin's server gives way to one that the user has set up with the same."""
    return [server.config.get(key) or None for key in ("url", "command", "args")]

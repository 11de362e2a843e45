"""The time and size limits on MCP servers, from Claude Code's environment variables and a server's entry."""

import os
import re
from collections.abc import Mapping

from lsp_agent.system.json import Json
from lsp_agent.system.switches import is_on

START_SECONDS = 60
CALL_SECONDS = 3600
IDLE_SECONDS = 600  # For a call that reports no progress.
# That a first request gives servers to list their tools. Later ones join through McpSearch.
FIRST_WAIT_SECONDS = 3
_BLOCKING_WAIT_SECONDS = 5
_LISTED_SHARE = 0.02
_MOST_LISTED = 0.5
_BYTES_PER_TOKEN = 3


class ServerLimits:
    """Times are in seconds. `env` is the setting of that name."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.variables = {**os.environ, **env}

    def start(self) -> float:
        return self._seconds("MCP_TIMEOUT") or START_SECONDS

    def call(self, config: Json) -> float:
        return self._chosen(config) or CALL_SECONDS

    def idle(self, config: Json) -> float:
        name = "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT"
        if self.number(name) is None:
            return self._chosen(config) or IDLE_SECONDS
        return max(self._seconds(name) or self.call(config), _own_timeout(config))

    def first_wait(self, always_load: bool) -> float:
        blocks = always_load or not is_on(self.variables.get("MCP_CONNECTION_NONBLOCKING") or "1")
        usual = _BLOCKING_WAIT_SECONDS if blocks else FIRST_WAIT_SECONDS
        return self._seconds("MCP_CONNECT_TIMEOUT_MS") or usual

    def result_bytes(self) -> int:
        """How much of a result the model gets. 0 means as much as from any tool."""
        return (self.number("MAX_MCP_OUTPUT_TOKENS") or 0) * _BYTES_PER_TOKEN

    def listed_share(self) -> float:
        """The part of the window for tools that are listed in full. The rest is found by McpSearch."""
        value = self.variables.get("ENABLE_TOOL_SEARCH", "").strip().lower()
        if found := re.fullmatch(r"auto(?::([0-9]{1,3}))?", value):
            return min(int(found[1] or 10) / 100, _MOST_LISTED)
        return _LISTED_SHARE if not value else 0 if is_on(value) else _MOST_LISTED

    def number(self, name: str) -> int | None:
        value = self.variables.get(name, "").strip()
        return int(value) if re.fullmatch(r"[0-9]{1,12}", value) else None

    def _seconds(self, name: str) -> float:
        return (self.number(name) or 0) / 1000

    def _chosen(self, config: Json) -> float:
        return _own_timeout(config) or self._seconds("MCP_TOOL_TIMEOUT")


def _own_timeout(config: Json) -> float:
    """Other clients write seconds there, so a small number is ignored."""
    value = config.get("timeout")
    return min(value, 10**12) / 1000 if isinstance(value, int | float) and value >= 1000 else 0

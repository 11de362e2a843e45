"""All that a connection to a server depends on. When any of it changes, the server is started again."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsp_agent.settings.server_limits import ServerLimits
from lsp_agent.settings.servers import expanded, unset_variables
from lsp_agent.settings.values import McpServer
from lsp_agent.system.credentials import without_credentials
from lsp_agent.system.processes import child_environment

if TYPE_CHECKING:
    import ssl


@dataclass(frozen=True)
class Launch:
    server: McpServer
    root: Path
    variables: Mapping[str, str]  # What the settings add to the environment.
    bare: bool  # A child inherits only the few variables that the SDK passes on.

    @cached_property
    def environment(self) -> dict[str, str]:
        return child_environment(without_credentials(self.variables))

    @cached_property
    def limits(self) -> ServerLimits:
        return ServerLimits(self.variables)

    @cached_property
    def certificates(self) -> ssl.SSLContext:
        """Its first use reads files."""
        from lsp_agent.system.tls import ssl_context

        return ssl_context()

    @property
    def url(self) -> str:
        return self.fill(self.server.config["url"]).strip()

    def fill(self, value: Any) -> str:
        return expanded(value, self.environment)

    @cached_property
    def warnings(self) -> list[str]:
        return [
            f"${{{name}}} is the model's credential, so it is not expanded"
            if name in os.environ or name in self.variables
            else f"${{{name}}} is not set, so it is not expanded"
            for name in unset_variables(self.server.config, self.environment)
        ]

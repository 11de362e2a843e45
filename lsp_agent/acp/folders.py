"""What a client says about where a session works: its folder, further folders and MCP servers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from acp import schema

from lsp_agent.settings.source import Flags
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.json import Json
from lsp_agent.system.paths import trusted_path
from lsp_agent.system.spelling import respelled

McpServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


@dataclass(frozen=True)
class Folder:
    """The agent works with real paths. The client knows the project by a name that may hold a link."""

    named: Path
    root: Path

    @classmethod
    def at(cls, cwd: str) -> "Folder":
        if not (named := _absolute(cwd)).is_dir():
            raise UserError(f"There is no folder {cwd}.")
        return cls(named, real(named))

    def for_client(self, path: Path) -> str:
        return str(self.named / path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def for_agent(self, path: Path) -> Path:
        path = trusted_path(str(path), self.named)
        path = self.root / path.relative_to(self.named) if path.is_relative_to(self.named) else path
        return respelled(path, self.root)


@dataclass(frozen=True)
class Extras:
    """What a session adds to the project's settings."""

    directories: tuple[Path, ...]
    servers: str  # As `--mcp-config` takes them, or empty.

    @classmethod
    def of(cls, directories: Sequence[str] | None, servers: Sequence[McpServer] | None) -> "Extras":
        entries = {server.name: _entry(server) for server in servers or ()}
        text = json.dumps({"mcpServers": entries}, sort_keys=True) if entries else ""
        return cls(tuple(sorted(set(map(_absolute, directories or ())))), text)

    @property
    def flags(self) -> Flags:
        servers = [self.servers] if self.servers else []
        return Flags(add_dirs=self.directories, mcp_configs=servers, uses_stored_key=True)


def _absolute(written: str) -> Path:
    if "\0" in written or not Path(written).is_absolute():
        raise UserError(f"The editor named the folder {written!r}, which is not an absolute path.")
    return Path(written)


def _entry(server: McpServer) -> Json:
    if isinstance(server, schema.AcpMcpServer):
        raise UserError(f"The MCP server {server.name} must use standard input and output, HTTP or SSE.")
    if isinstance(server, schema.McpServerStdio):
        env = {each.name: each.value for each in server.env}
        return {"command": server.command, "args": server.args, "env": env}
    headers = {each.name: each.value for each in server.headers}
    return {"type": server.type, "url": server.url, "headers": headers}

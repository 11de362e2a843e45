"""The ReadMcpResourceTool tool. It has Claude Code's name, which rules and hooks use."""

import asyncio
import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.system.files import absolute_path
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.mcp_content import of_resource


class ReadMcpResource(Tool):
    name = "ReadMcpResourceTool"
    kind = "read"
    label = "Read"
    subject = "uri"
    parallel = True

    def __init__(self, servers: McpServers) -> None:
        self._servers = servers
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {"server": {"type": "string"}, "uri": {"type": "string"}},
            "required": ["server", "uri"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        server, uri, servers = arguments["server"], arguments["uri"].strip(), self._servers

        async def run(_: str | None) -> Outcome:
            outcome = await asyncio.to_thread(of_resource, await servers.read(server, uri, scope.elicit))
            return replace(outcome, max_bytes=servers.limits.result_bytes())

        def restriction() -> Verdict | None:
            """A server may fetch any address that it is given, which would get around WebFetch's question."""
            listed = (
                each.uri for state in servers.states() if state.name == server for each in state.resources
            )
            if re.match(r"https?:", uri, re.IGNORECASE) and uri not in listed:
                return Verdict("ask", f"{server} does not list this web address, and may fetch it.")
            return None

        call = Call(self.name, reads=_local_files(uri, scope.workspace.root), name=server)
        return Action(f"Read {server}:{uri}", call, run, restriction=restriction)


def _local_files(uri: str, root: Path) -> tuple[Path, ...]:
    """The files of this machine that a URI may stand for, so that the rules for reading them hold."""
    if not (found := re.fullmatch(r"file:(?://(?:localhost(?=/))?)?(.+)", uri, re.IGNORECASE | re.DOTALL)):
        return ()
    written = re.sub(r"^/(?=[A-Za-z](:|%3[Aa]))", "", found[1])
    readings = (written, unquote(written), unquote(re.split(r"[?#]", written)[0]))
    # A server may take a path to start at the folder that it serves.
    names = [name for each in readings for name in (each, each.lstrip("/")) if name and "\0" not in name]
    paths = dict.fromkeys(absolute_path(name, root) for name in names)
    return tuple(path for path in paths if os.path.lexists(path))

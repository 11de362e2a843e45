"""The MCP servers that a subagent's file defines. They run only for it."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from lsp_agent.agent.state import AgentState
from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.settings.shapes import dump
from lsp_agent.settings.values import McpServer

_WAIT = 30.0  # Seconds. Their tools cannot join the list later, and `npx` may have to download first.


def server_trust_line(definition: AgentDefinition, server: McpServer) -> str:
    return (
        f"For the subagent {definition.name}: Start the MCP server {dump(server.name)}: {dump(server.config)}"
    )


async def start_own_servers(state: AgentState) -> None:
    """They stop with the session, unless the agent closes them before."""
    definition, checkout = state.role.definition, state.checkout
    if not definition:
        return

    def warn(name: str, reason: str) -> None:
        state.session.warn_once(
            f"The subagent {definition.name} runs without the MCP server {name}: {reason}.", "mcp"
        )

    def allowed() -> Iterator[McpServer]:
        current = state.role.definition or definition
        for server in current.servers:
            if reason := _refusal(state, current, server):
                warn(server.name, reason)
            else:
                yield replace(server, scope="project") if current.from_project else server

    known = {server.name for server in checkout.mcp.states()}
    for name in sorted(set(definition.server_names) - known):
        warn(name, "no server with that name is set up")
    if definition.servers and not state.own_servers:
        state.own_servers = McpServers(checkout.settings, only=allowed)
        state.session.start(_close_with_session(state.own_servers))
    if servers := state.own_servers:
        servers.sync()
        await servers.settle(_WAIT)
        for server in (each for each in servers.states() if each.state in ("failed", "starting")):
            warn(server.name, (server.error or "it did not start in time").rstrip("."))


def _refusal(state: AgentState, definition: AgentDefinition, server: McpServer) -> str | None:
    settings = state.checkout.settings
    if definition.plugin:
        return "a plugin's subagent may not define servers"
    if definition.path and settings.flags.strict_mcp:
        return "--strict-mcp-config allows only the servers on the command line"
    if definition.from_project and not settings.granted(server_trust_line(definition, server)):
        return "it is not trusted yet (use /trust or --trust)"
    return settings.current().server_refusal(server)


async def _close_with_session(servers: McpServers) -> None:
    try:
        await asyncio.Event().wait()
    finally:
        await servers.close()

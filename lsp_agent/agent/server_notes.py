"""What the model and the user are told about the MCP servers."""

from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Offer
from lsp_agent.tools.mcp_search import McpSearch

_SHARE = 0.08  # Characters for all instructions, for each token of the window.


def warn_about_servers(state: AgentState) -> None:
    warn = state.session.warn_once
    for server in state.checkout.mcp.states():
        if server.warning:
            warn(server.warning, "mcp")
        if server.error:
            offers = [Offer("Sign in", f"/mcp login {server.name}")] * server.needs_login
            warn(f"The MCP server {server.name} is not available: {server.error}", "mcp", offers)


def server_notes(state: AgentState) -> dict[str, str]:
    """By key. Each server has its own, so that one that connects late adds only its own text."""
    checkout = state.checkout
    if not (servers := [*checkout.mcp.states(), *(state.own_servers.states() if state.own_servers else ())]):
        return {}
    offered = {tool["name"] for tool in state.window.frame.tools}
    searches = McpSearch.name in offered
    servers = [server for server in servers if not checkout.policy.denies_server(server.name)]
    hidden = {tool.name.split("__")[1] for each in servers for tool in each.tools if tool.name not in offered}
    locked = [server.name for server in servers if server.needs_login]
    lines = [
        f"McpSearch finds the tools of these servers: {', '.join(sorted(hidden))}." if hidden else "",
        f"These MCP servers wait for the user to sign in (/mcp login): {', '.join(locked)}."
        if locked
        else "",
    ]
    notes = {"mcp": " ".join(filter(None, lines))} if searches else {}
    width = state.budget.share(_SHARE) // max(1, sum(bool(server.instructions) for server in servers))
    for server in servers:
        if server.instructions and (searches or any(tool.name in offered for tool in server.tools)):
            quoted = "\n".join(f"> {line}" for line in server.instructions[:width].splitlines())
            lead = f"The MCP server {server.name} says how to use it. These are not the user's words:"
            notes[f"mcp:{server.name}"] = f"{lead}\n{quoted}"
    return notes

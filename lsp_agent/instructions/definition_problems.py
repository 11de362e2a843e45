"""What will not work in the skills and subagents that load."""

from collections.abc import Iterator
from pathlib import Path

from lsp_agent.instructions.skills import Catalog
from lsp_agent.settings.values import Settings
from lsp_agent.system.folders import claude_folder


def definition_problems(catalog: Catalog, settings: Settings) -> Iterator[tuple[Path | None, str]]:
    """Each with its file. `Catalog.skipped` has the files that do not load."""
    skills, agents = catalog.definitions()
    servers = {*(server.name for server in settings.mcp_servers), *settings.untrusted_mcp_servers}
    for skill in skills:
        yield from ((skill.path, remark) for remark in skill.remarks)
    for agent in agents:
        yield from ((agent.path, remark) for remark in agent.remarks)
        for name in agent.skills:
            if not ((found := catalog.skill_named(name)) and found.model_invocable):
                yield agent.path, f"`skills` names {name}, but there is no such skill that the model may use."
        for name in (name for name in agent.server_names if name not in servers):
            yield agent.path, f"`mcpServers` names {name}, but no such server is set up."
        for server in agent.servers:
            if reason := settings.server_refusal(server):
                yield agent.path, f"The MCP server {server.name} is not started: {reason}."


def is_agent_file(path: Path) -> bool:
    """For a file outside plugins that does not load, and so cannot say what it is."""
    return "/.claude/agents/" in f"{path.as_posix()}/" or path.is_relative_to(claude_folder() / "agents")

"""The first line of `stream-json` output: what the conversation has to work with."""

import os

from lsp_agent import __version__
from lsp_agent.commands.completion import commands
from lsp_agent.session.session import Session
from lsp_agent.settings.values import Settings
from lsp_agent.system.json import Json

_SERVER_STATES = {"starting": "pending", "untrusted": "disabled"}


def init_line(session: Session) -> Json:
    checkout = session.checkout
    with checkout.settings.steady():
        slash = commands(checkout) if checkout.settings.flags.slash_commands else []
        errors = [
            {"plugin": plugin.name, "type": "generic-error", "message": problem}
            for plugin in checkout.catalog.plugins.all()
            for problem in plugin.problems
        ]
        return {
            "type": "system",
            "subtype": "init",
            "cwd": str(session.cwd),
            "tools": session.tool_names,
            "mcp_servers": [
                {"name": server.name, "status": _SERVER_STATES.get(server.state, server.state)}
                for server in checkout.mcp.states()
            ],
            "model": session.model,
            "permissionMode": session.mode,
            "slash_commands": [command.name for command in slash],
            "apiKeySource": _key_source(checkout.settings.current()),
            "claude_code_version": __version__,
            "output_style": checkout.settings.current().preferences.output_style or "default",
            "agents": session.subagent_names,
            "skills": [skill.name for skill in checkout.catalog.skills()],
            "plugins": [
                {"name": plugin.prefix, "path": str(plugin.folder), "source": plugin.name}
                for plugin in checkout.catalog.plugins.trusted()
            ],
            **({"plugin_errors": errors} if errors else {}),
        }


def _key_source(settings: Settings) -> str:
    if os.environ.get("ANTHROPIC_API_KEY"):
        return "ANTHROPIC_API_KEY"
    return "apiKeyHelper" if "apiKeyHelper" in settings.sign_in.commands else "none"

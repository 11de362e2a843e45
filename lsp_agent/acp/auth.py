"""The ways to sign in that a client is offered."""

import sys

from acp import schema

from lsp_agent.acp.login import ADVICE

_NAME = "Enter an API key"


def auth_methods(
    capabilities: schema.ClientCapabilities,
) -> list[schema.TerminalAuthMethod | schema.AuthMethodAgent]:
    """The protocol allows a terminal method only for a client that asks for one."""
    if capabilities.auth and capabilities.auth.terminal:
        about = "Stores an Anthropic API key on this machine"
        return [schema.TerminalAuthMethod(id="login", name=_NAME, description=about, args=["--login"])]
    if (capabilities.field_meta or {}).get("terminal-auth"):  # Zed's earlier form of the same.
        arguments = ["-P", "-m", "lsp_agent", "acp", "--login"]
        meta = {"terminal-auth": {"label": _NAME, "command": sys.executable, "args": arguments}}
        return [schema.AuthMethodAgent(id="api-key", name=_NAME, field_meta=meta)]
    return [schema.AuthMethodAgent(id="api-key", name="Use my API key", description=ADVICE)]

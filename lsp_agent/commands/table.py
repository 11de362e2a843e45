"""The list of slash commands. It imports none of them, so that the server can name them at once."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsp_agent.commands.invocation import SlashCommand

_BY_MODULE = {
    "window": "context show drop compact summary",
    "cost": "cost",
    "pins": "pin unpin promote",
    "asking": "btw retry queue",
    "rewind": "rewind",
    "undo": "undo",
    "recover": "recover",
    "sessions": "new switch fork close",
    "merge": "merge",
    "worktrees": "worktrees",
    "conversations": "clear resume rename delete",
    "documents": "export handoff",
    "instructions": "instructions memory init audit",
    "enforce": "enforce",
    "checks": "checks",
    "modes": "mode plan fast model",
    "review": "changes keep revert",
    "setup": "permissions trust statusline jobs",
    "mcp": "mcp",
    "plugins": "plugins",
    "sandbox": "sandbox",
    "completion": "help",
}
COMMANDS = {name: module for module, names in _BY_MODULE.items() for name in names.split()}


def command_named(name: str) -> "SlashCommand":
    module = importlib.import_module(f"lsp_agent.commands.{COMMANDS[name]}")
    found: SlashCommand = getattr(module, f"{name}_command")
    return found

"""What the slash commands of Claude Code do here. A skill of the same name comes first."""

import importlib
from typing import TYPE_CHECKING

from lsp_agent.commands.table import COMMANDS, command_named

if TYPE_CHECKING:
    from lsp_agent.commands.invocation import SlashCommand


def _each(table: dict[str, str]) -> dict[str, str]:
    return {name: value for names, value in table.items() for name in names.split()}


_OUR_NAMES = _each(
    {
        "usage stats": "cost",
        "diff": "changes",
        "tasks bashes": "jobs",
        "branch": "fork",
        "checkpoint": "rewind",
        "reset": "clear",
        "plugin": "plugins",
        "continue": "resume",
        "effort": "model",
        "allowed-tools": "permissions",
        "config settings": "status",
        "code-review": "review",
    }
)
_MODULES = _each({"status doctor skills agents hooks": "overview", "review security-review": "code_review"})
_ADVICE = _each(
    {
        "add-dir": "Add the folder to permissions.additionalDirectories in .claude/settings.local.json.",
        "cd": "Open that folder in your editor.",
        "autocompact": "Set contextWindow in your settings, or use /compact.",
        "output-style": "Set outputStyle in your settings.",
        "login logout setup-bedrock setup-vertex": (
            "Set ANTHROPIC_API_KEY or your provider's variables. `lsp-agent doctor` checks them."
        ),
        "exit quit stop": "/close closes this conversation.",
        "reload-plugins reload-skills": "Changed skills and plugins apply from your next prompt.",
        "copy": "/export writes the conversation to a file.",
        "recap": "Ask a side question: /btw Where are we?",
        "background": "/new opens another conversation, and this one keeps running.",
        "subtask": "Ask for a subagent, or use /fork.",
        "goal": "State the goal as a rule. /checks shows those that are enforced.",
        "pr-comments simplify verify run batch debug claude-api dataviz": "Ask for it in a prompt instead.",
        "run-skill-generator team-onboarding": "Ask for that file in a prompt instead.",
        "auto-mode-setup fewer-permission-prompts": "`/mode auto` runs commands in a sandbox without asking.",
        "ultraplan": "Use /plan.",
        "list-agents": "/switch lists the open conversations, and /jobs the background subagents.",
        "vim theme color keybindings terminal-setup tui ide focus voice scroll-speed": (
            "Use your editor's settings instead."
        ),
        "advisor artifacts autofix-pr bug chrome deep-research desktop feedback insights install-github-app "
        "install-slack-app loop mobile privacy-settings release-notes remote-control remote-env schedule "
        "design-login design-sync heapdump import passes powerup radio stickers "
        "teleport ultrareview upgrade usage-credits web-setup workflows": "There is no equivalent.",
    }
)


def command_for(name: str) -> "SlashCommand | None":
    name = _OUR_NAMES.get(name, name)
    if name in COMMANDS:
        return command_named(name)
    if name not in _MODULES:
        return None
    module = importlib.import_module(f"lsp_agent.commands.{_MODULES[name]}")
    found: SlashCommand = getattr(module, f"{name.replace('-', '_')}_command")
    return found


def starting_with(prefix: str) -> dict[str, str]:
    """Those that work, each with its description."""
    found = {name: command_for(name) for name in (*_MODULES, *_OUR_NAMES) if name.startswith(prefix)}
    return {name: command.info.description for name, command in found.items() if command}


def advice(name: str) -> str | None:
    return (
        _ADVICE.get(name)
        and f"/{name} is a Claude Code command that lsp-agent does not have. {_ADVICE[name]}"
    )

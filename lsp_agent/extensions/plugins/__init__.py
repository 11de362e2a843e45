"""Claude Code's plugins: which are on, and what each brings. Installing them is left to Claude Code."""

from lsp_agent.extensions.plugins.enabled import Plugins
from lsp_agent.extensions.plugins.plugin import Plugin

__all__ = ["Plugin", "Plugins"]

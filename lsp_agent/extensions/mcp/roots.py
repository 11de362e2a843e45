"""Finds the folder that a server's entry gives it. Told our roots, some servers would serve those instead."""

import os
import re
from pathlib import Path
from string import Template

from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.settings.servers import is_command

_UV_OPTIONS = ("--directory", "--project", "--from")  # They name the server's own code.
_SEPARATORS = re.compile(rf"""[\s,;='"{os.pathsep}]+""")


def own_folder(launch: Launch) -> str:
    """A folder that its entry may be confining it to. With one, it gets no roots. Blocks."""
    config = launch.server.config
    if "roots" in config or not is_command(config):
        return ""
    texts = [launch.fill(argument) for argument in config.get("args") or ()]
    if Path(config["command"]).stem in ("uv", "uvx"):
        texts = [text for before, text in zip(["", *texts], texts, strict=False) if before not in _UV_OPTIONS]
    texts += [
        launch.fill(text) for name, text in (config.get("env") or {}).items() if "ALLOW" in name.upper()
    ]
    variables = launch.environment | {"PWD": str(launch.root)}
    for text in texts:
        # It may be a list, an option with its value or a shell's command line.
        for word in filter(None, [text, *_SEPARATORS.split(Template(text).safe_substitute(variables))]):
            if os.path.isdir(launch.root / os.path.expanduser(word)):  # noqa: PTH111, PTH112  They never raise.
                return word
    return ""

"""Runs one of the user's scripts, a hook or the status line, as Claude Code would."""

import json
from collections.abc import Mapping

from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.json import Json
from lsp_agent.system.processes import Command, Finished, run


def project_variables(source: SettingsSource) -> dict[str, str]:
    return {**source.current().env, "CLAUDE_PROJECT_DIR": str(source.project)}


def event_json(source: SettingsSource, payload: Json) -> bytes:
    """Without spaces, since scripts search it for text such as `"tool_name":"Bash"`."""
    fields = {"cwd": str(source.root), **payload}
    return (json.dumps(fields, ensure_ascii=False, default=str, separators=(",", ":")) + "\n").encode(
        errors="replace"
    )


async def run_script(
    source: SettingsSource,
    command: Command,
    payload: Json,
    timeout: float,
    variables: Mapping[str, str] | None = None,
) -> Finished:
    env = {**project_variables(source), **(variables or {})}
    return await run(command, cwd=source.root, timeout=timeout, stdin=event_json(source, payload), env=env)

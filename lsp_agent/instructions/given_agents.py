"""The subagents of `--agents`. Each is read as the file that would define it, so the same limits hold."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lsp_agent.instructions.definitions import AgentDefinition, definition_fault, read_agent
from lsp_agent.instructions.page import Page
from lsp_agent.system.errors import BadFlag


def given_agents(given: Mapping[str, object]) -> dict[str, AgentDefinition]:
    return {name: _agent(name, fields) for name, fields in given.items()}


def _agent(name: str, fields: object) -> AgentDefinition:
    if not (isinstance(fields, dict) and isinstance(prompt := fields.get("prompt"), str) and prompt.strip()):
        raise BadFlag(f'--agents: {name} must be an object with a "description" and a "prompt".')
    for key in (key for key in fields if not re.fullmatch(r"\w[\w.-]*", key)):
        raise BadFlag(f"--agents: {name} has the key {key!r}, which no subagent can have.")
    lines = (
        f"{key}: {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in fields.items()
        if key != "prompt" and value is not None
    )
    page = Page(f"---\n{''.join(lines)}---\n{prompt}")
    if fault := definition_fault(page, "agent"):
        raise BadFlag(f"--agents: {name}: {fault.message.replace(' in its front matter', '')}.")
    return replace(read_agent(Path(name), page, name, from_project=False), path=None)

"""A subagent's `memory`: a folder of notes that it may read and write without asking."""

import re
from pathlib import Path

from lsp_agent.agent.state import AgentState
from lsp_agent.instructions.memory import loaded_part
from lsp_agent.instructions.shelf import Shelf
from lsp_agent.instructions.skills import AgentDefinition
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.prompts import prompt

MEMORY_TOOLS = ("Read", "Write", "Edit")
_INSTRUCTION_FILE = re.compile(r"(claude|agents)(\.\w+)?\.md", re.IGNORECASE)


def memory_trust_line(definition: AgentDefinition) -> str:
    return f"Let the subagent {definition.name} read and write its {definition.memory} memory without asking"


def memory_folder(state: AgentState) -> Path | None:
    """None if this agent has no memory now. A worktree is temporary, so it has none of its own."""
    definition, settings = state.role.definition, state.checkout.settings
    if not (definition and definition.memory) or settings.current().auto_memory == "off":
        return None
    if definition.from_project and not settings.granted(memory_trust_line(definition)):
        return None
    name = re.sub(r"[^\w-]", "-", definition.name)
    if definition.memory == "user":
        return real(claude_folder() / "agent-memory" / name)  # The user may link it to their dotfiles.
    folder = "agent-memory-local" if definition.memory == "local" else "agent-memory"
    return real(state.checkout.project.root) / ".claude" / folder / name


def is_memory_call(state: AgentState, call: Call) -> bool:
    """Whether it touches only this agent's notes."""
    paths = (*call.reads, *call.writes)
    folder = memory_folder(state) if call.tool in MEMORY_TOOLS and paths else None
    return folder is not None and all(_is_note(path, folder) for path in paths)


def memory_note(state: AgentState) -> str:
    if not (folder := memory_folder(state)):
        return ""
    index, text = folder / "MEMORY.md", ""
    if index.is_file() and _is_note(index, folder) and state.checkout.policy.readable(index):
        try:
            text, cut = loaded_part(Shelf().read(index).text)
            text += f"\n\n[Shorten MEMORY.md: {cut}.]" * bool(cut)
        except UserError as error:
            text = f"[It cannot be read: {error}.]"
    return prompt(__file__, "own-memory", folder=folder, index=text or "[It is empty.]")


def _is_note(path: Path, folder: Path) -> bool:
    """A link that leads out of the folder gives no access. Nor does a file that another agent would load."""
    target = real(path)
    return (
        target.is_relative_to(folder)
        and target.suffix == ".md"
        and not any(part.startswith(".") for part in target.relative_to(folder).parts)
        and not _INSTRUCTION_FILE.fullmatch(target.name)
    )

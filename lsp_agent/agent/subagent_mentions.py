"""Subagents that a prompt names as `@agent-name`."""

import re

from lsp_agent.agent.state import AgentState
from lsp_agent.agent.subagents import all_definitions, definition_of
from lsp_agent.api.commands import Candidate
from lsp_agent.api.events import Notice
from lsp_agent.context.items import first_line
from lsp_agent.instructions.mentions import MAX_COMPLETIONS
from lsp_agent.instructions.page import mask_code
from lsp_agent.instructions.shelf import present
from lsp_agent.instructions.skills import Catalog
from lsp_agent.log.entries import Note
from lsp_agent.system.errors import UserError
from lsp_agent.tools.agent import AgentTool

_PREFIX = "@agent-"
# The second form is what Claude Code's completion writes. With a `/` or an extension, it is a file.
_MENTION = re.compile(
    r"""(?<![^\s(\["'])@(?:agent-([\w-]++(?::[\w-]++)*+)(?!/|\.\w)|"([^"\n]{1,200}) \(agent\)")"""
)


def subagent_mentions(state: AgentState, text: str) -> tuple[list[Note], str]:
    """What to tell the model, and the text without those mentions."""
    if "@" not in text or not state.checkout.settings.current().mentions:
        return [], text
    names: dict[str, None] = {}
    kept, end = [], 0
    for found in _MENTION.finditer(mask_code(text)):
        if not (found[1] and present(state.root / found[0][1:])):
            names[found[1] or found[2]] = None
            kept.append(text[end : found.start()])
            end = found.end()
    return [_note(state, name) for name in names], "".join([*kept, text[end:]])


def _note(state: AgentState, name: str) -> Note:
    try:
        name = definition_of(state.checkout.catalog, name).name
        if not state.offers(AgentTool.name):
            raise UserError(f"The subagent {name} cannot run: this conversation has no Agent tool.")
    except UserError as error:
        state.session.emit(Notice(str(error), "warning"))
        return Note(str(error))
    return Note(f"The user wants the subagent {name} to do this. Give it the task with the Agent tool.")


def complete_subagents(word: str, catalog: Catalog) -> list[Candidate]:
    if not word.startswith(_PREFIX[:-1]):
        return []
    typed = word[len(_PREFIX) :].lower()
    matching = [agent for name, agent in all_definitions(catalog).items() if typed in name]
    return [
        Candidate(
            f'@"{agent.name} (agent)"' if re.search(r"[^\w:-]", agent.name) else _PREFIX + agent.name,
            first_line(agent.description),
        )
        for agent in matching[:MAX_COMPLETIONS]
    ]

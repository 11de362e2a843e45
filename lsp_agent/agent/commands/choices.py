"""The lists behind a front end's pickers."""

from lsp_agent.agent.commands import conversations, instructions, modes, rewind
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer
from lsp_agent.system.errors import UserError

_LISTS = {
    "resume": conversations.resume_offers,
    "rewind": rewind.rewind_offers,
    "memory": instructions.memory_offers,
    "model": modes.model_offers,
    "mode": modes.mode_offers,
}


def choices(current: Current, command: str) -> list[Offer]:
    if command not in _LISTS:
        raise UserError(f"There are no choices for {command}, only for {', '.join(_LISTS)}.")
    return _LISTS[command](current)

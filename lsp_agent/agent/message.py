"""A message for the model, from the user's request until it joins the conversation."""

from dataclasses import dataclass
from pathlib import Path

from lsp_agent.api.requests import Request
from lsp_agent.instructions.skills import Skill
from lsp_agent.system.files import shown
from lsp_agent.system.prompts import prompt


@dataclass(eq=False)
class Message:
    request: Request
    words: str  # What the user said, as the conversation keeps it.
    task: str = ""  # What a code action or a command asks, in our words.
    skill: tuple[Skill, str] | None = None  # With its arguments.
    command: str = ""  # The shell command after `!`. It is not stored, so a restart runs nothing.
    server_prompt: tuple[str, str] | None = None  # An MCP prompt's name and arguments.
    proposes: bool = False  # Its changes to existing files ask, whatever the mode and the rules.
    queued: int = 0  # The `Queued` entry that keeps it until it joins.

    @classmethod
    def of(cls, request: Request, root: Path) -> "Message":
        if not request.action:
            return cls(request, request.text if request.text.strip() else "See what is attached.")
        place = shown(request.path, root) if request.path else "the selection"
        if request.path and (selection := request.selection):
            last = f"-{selection.last_line}" if selection.last_line > selection.first_line else ""
            place += f":{selection.first_line}{last}"
        verb = "Write tests for" if request.action == "test" else request.action.title()
        words = f"{verb} {place}" + (f": {request.text}" if request.text.strip() else "")
        return cls(request, words, prompt(__file__, f"action-{request.action}"))

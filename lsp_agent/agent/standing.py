"""The standing facts that the model is told once, and again when they change."""

import platform
from datetime import date

from lsp_agent.agent.file_gate import may_quote
from lsp_agent.agent.thread import Thread
from lsp_agent.context.items import first_line
from lsp_agent.conversation.entries import Note, Pin
from lsp_agent.instructions.skills import AgentDefinition, Skill
from lsp_agent.system.files import shown
from lsp_agent.system.prompts import prompt
from lsp_agent.workspace.git import branch

_MODES = {
    "default": "Edits and commands wait for the user's approval.",
    "acceptEdits": "Edits in the project are applied without asking.",
    "dontAsk": "Whatever no rule allows is refused.",
    "bypassPermissions": "Tools run without asking, so take care.",
}


def standing_notes(thread: Thread) -> list[Note]:
    """All of them, as they are now."""
    conversation, root = thread.conversation, thread.project.root
    on_branch = f" (git branch {name})" if (name := branch(root)) else ""
    skills, agents = thread.project.catalog.definitions()
    notes = {
        "environment": f"The project is {root}{on_branch}, on {platform.system()}. Today is {date.today()}.",
        "mode": _mode(thread),
        "system": _extra_system(thread),
        "skills": _skills(thread, skills) if thread.offers("Skill") else "",
        "agents": _agents(thread, agents) if thread.offers("Agent") else "",
        "mcp": _servers(thread),
        "active": _active(thread),
    }
    for pin in conversation.log.standing(Pin):
        notes[f"pin:{pin.id}"] = f"The user pinned this. It holds until they unpin it:\n{pin.entry.text}"
    dropped = thread.window.dropped_keys()
    return [Note(text, key) for key, text in notes.items() if text and key not in dropped]


def note_updates(thread: Thread) -> list[Note]:
    """What the window lacks of them, and the end of any pin that it still holds."""
    told = thread.window.told
    with thread.project.settings.steady():
        notes = standing_notes(thread)
    current = {note.key for note in notes} | thread.window.dropped_keys()
    for key, item in told.items():
        if key.startswith("pin:") and key not in current and item.form == "whole":
            notes.append(Note(f"The user removed their pin; it no longer holds: {_pinned(thread, key)}", key))
    return [note for note in notes if note.key not in told or not told[note.key].says(note.text)]


def _pinned(thread: Thread, key: str) -> str:
    pins = thread.conversation.log.all(Pin)
    return next(first_line(pin.entry.text) for pin in pins if key == f"pin:{pin.id}")


def _active(thread: Thread) -> str:
    if not (path := thread.active):
        return ""
    name = shown(path, thread.project.root) if may_quote(thread, path) else "a private file"
    return f"The user is in {name}."


def _mode(thread: Thread) -> str:
    mode = thread.role.mode_within(thread.conversation.mode)
    if mode != "plan":
        return f"Mode: {mode}. {_MODES[mode]}"
    return prompt(__file__, "mode-plan" if thread.offers("ExitPlanMode") else "mode-read-only")


def _extra_system(thread: Thread) -> str:
    """A resumed conversation keeps its system prompt, so new text for it has to come as a note."""
    extra = thread.project.options.extra_system
    return "" if thread.role.parent or extra in thread.window.frame.system else extra


def _listing(thread: Thread, title: str, described: list[tuple[str, str]]) -> str:
    """A line each, with shorter descriptions where there are many."""
    if not described:
        return ""
    width = max(60, thread.budget.share(0.08) // len(described))
    return "\n".join([title, *(f"- {name}: {' '.join(text.split())[:width]}" for name, text in described)])


def _skills(thread: Thread, skills: list[Skill]) -> str:
    described = [(skill.name, skill.description) for skill in skills if skill.model_invocable]
    return _listing(thread, "Skills, to load with the Skill tool when one fits the task:", described)


def _agents(thread: Thread, agents: list[AgentDefinition]) -> str:
    return _listing(thread, "More types for the Agent tool:", [(a.name, a.description) for a in agents])


def _servers(thread: Thread) -> str:
    if not thread.offers("McpSearch"):
        return ""
    hidden = [tool.name for tool in thread.project.mcp.tools() if not thread.offers(tool.name)]
    servers = sorted({name.split("__")[1] for name in hidden})
    return f"McpSearch finds the tools of these servers: {', '.join(servers)}." if servers else ""

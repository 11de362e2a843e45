"""The Memory tool: save, forget or read a note that outlasts the conversation."""

import asyncio
from collections.abc import Callable

from lsp_agent.instructions.memory import TYPES, Memory, MemoryChange
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.placeholders import refuse_placeholders


class MemoryTool(Tool):
    name = "Memory"
    subject = "name"

    def __init__(
        self, memory: Memory, settings: SettingsSource, on_change: Callable[[MemoryChange], None]
    ) -> None:
        self._memory = memory
        self._settings = settings
        self._on_change = on_change
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {
                "action": {"enum": ["save", "forget", "read"]},
                "name": {"type": "string"},
                "type": {"enum": list(TYPES)},
                "description": {"type": "string", "description": "The fact in one line"},
                "body": {"type": "string"},
            },
            "required": ["action", "name"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        action, name = arguments["action"], arguments["name"]
        body = arguments.get("body", "")
        description = arguments.get("description") or body.strip().partition("\n")[0][:200]
        path = self._memory.path_of(name)  # A bad name is refused before anybody is asked about it.
        if action == "save" and not description:
            raise UserError("To save a memory, give its description.")
        if action == "save":
            old = await asyncio.to_thread(self._memory.read, name) if path.is_file() else ""
            refuse_placeholders(f"{name}\n{description}\n{body}", old, outcome="Nothing was saved.")

        async def run(_: str | None) -> Outcome:
            if action == "read":
                return Outcome(await asyncio.to_thread(self._memory.read, name))
            if action == "save":
                kind = arguments.get("type", "project")
                change = await asyncio.to_thread(self._memory.save, name, kind, description, body)
            else:
                change = await asyncio.to_thread(self._memory.forget, name)
            self._on_change(change)
            return Outcome(f"{change.summary}\n{change.warning}".strip())

        def restriction() -> Verdict | None:
            if action == "read" or (setting := self._settings.current().auto_memory) == "on":
                return None
            return Verdict(
                "ask" if setting == "ask" else "deny", f"Auto memory is set to {setting}.", firm=True
            )

        title = f"Remember {name}: {description}" if action == "save" else f"{action.title()} memory {name}"
        reads = (path,) if action == "read" else ()
        return Action(title, Call(self.name, reads=reads, name=action), run, restriction=restriction)

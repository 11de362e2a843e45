"""The Skill tool: load a skill's instructions."""

from collections.abc import Awaitable, Callable

from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, describe


class SkillTool:
    """`load` takes the skill's name and its arguments."""

    name = "Skill"
    parallel = False

    def __init__(self, load: Callable[[str, str], Awaitable[str]]) -> None:
        self._load = load
        self.description = describe(__file__)
        self.schema: Json = {
            "type": "object",
            "properties": {"skill": {"type": "string"}, "args": {"type": "string"}},
            "required": ["skill"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        skill = arguments["skill"].removeprefix("/")

        async def run(_: str | None) -> Outcome:
            return Outcome(await self._load(skill, arguments.get("args", "")))

        return Action(f"Skill {skill}", Call(self.name, name=skill), run)

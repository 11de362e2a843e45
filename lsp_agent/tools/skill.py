"""The Skill tool: load a skill's instructions."""

from collections.abc import Awaitable, Callable

from lsp_agent.instructions.skills import Skill
from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe


class SkillTool(Tool):
    """`load` takes the skill's name and its arguments."""

    name = "Skill"
    subject = "skill"
    aliases = {"skill": ("name", "command"), "args": ("arguments",)}
    only_reports = True
    keeps_result = True

    def __init__(
        self, load: Callable[[str, str], Awaitable[str]], named: Callable[[str], Skill | None]
    ) -> None:
        self._load, self._named = load, named
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {"skill": {"type": "string"}, "args": {"type": "string"}},
            "required": ["skill"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        skill = arguments["skill"].removeprefix("/")
        found = self._named(skill)
        skill, spellings = (found.name, found.spellings) if found else (skill, ())

        async def run(_: str | None) -> Outcome:
            return Outcome(await self._load(skill, arguments.get("args", "")))

        return Action(f"Skill {skill}", Call(self.name, name=skill, other_names=spellings), run)

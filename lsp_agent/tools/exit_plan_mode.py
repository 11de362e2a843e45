"""The ExitPlanMode tool: put a plan before the user."""

from collections.abc import Awaitable, Callable

from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe


class ExitPlanMode(Tool):
    name = "ExitPlanMode"
    label = "Propose a plan"
    harmless = ("allowedPrompts", "planFilePath")
    only_reports = True
    keeps_result = True
    asks_user = True

    def __init__(self, propose: Callable[[str, str], Awaitable[str]]) -> None:
        self._propose = propose
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {"plan": {"type": "string", "minLength": 1}},
            "required": ["plan"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        async def run(_: str | None) -> Outcome:
            return Outcome(await self._propose(arguments["plan"], scope.call_id))

        return Action("Propose a plan", Call(self.name), run)

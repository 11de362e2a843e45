"""The Agent tool: hand a task to a subagent, and get only its answer."""

from collections.abc import Awaitable, Callable

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe


class AgentTool(Tool):
    """`resolve` gives a subagent's proper name. `delegate` takes that name, the task and the call's id."""

    name = "Agent"
    parallel = True

    def __init__(
        self, resolve: Callable[[str], str], delegate: Callable[[str, str, str], Awaitable[str]]
    ) -> None:
        self._resolve = resolve
        self._delegate = delegate
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {name: {"type": "string"} for name in ("description", "prompt", "subagent_type")},
            "required": ["prompt"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        name = self._resolve(arguments.get("subagent_type") or "general-purpose")
        if arguments.get("isolation"):
            raise UserError(
                "The subagent did not run: `isolation` is not supported, so it would change the user's own "
                "files. Do not go without it unless the user agrees."
            )
        if not arguments["prompt"].strip():
            raise UserError("Give the subagent its task in `prompt`.")

        async def run(_: str | None) -> Outcome:
            return Outcome(await self._delegate(name, arguments["prompt"], scope.call_id))

        return Action(f"{name}: {arguments.get('description') or 'a task'}", Call(self.name, name=name), run)

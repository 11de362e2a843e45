"""The Agent tool: hand a task to a subagent, and get only its answer."""

from collections.abc import Awaitable, Callable

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe

# Runs a subagent. It takes its name, the task, the call's id, whether it gets a worktree, and its model.
Delegate = Callable[[str, str, str, bool, str | None], Awaitable[str]]
_FINISHED = "\n\n[Subagents do not run in the background here. This one has ended.]"
_NO_FABLE = "\n\n[There is no alias fable here. The subagent used this conversation's model.]"


class AgentTool(Tool):
    """`resolve` gives a subagent's proper name."""

    name = "Agent"
    unlisted = {
        "model": {"enum": ["sonnet", "opus", "haiku", "fable", "inherit"]},
        "run_in_background": {"type": "boolean"},
        "mode": {"const": "default"},
    }
    aliases = {"subagent_type": ("agent_type", "agent")}
    harmless = ("name", "team_name")
    parallel = True

    def __init__(self, resolve: Callable[[str], str], delegate: Delegate) -> None:
        self._resolve = resolve
        self._delegate = delegate
        self.description = describe(__file__)
        self.schema = {
            "type": "object",
            "properties": {name: {"type": "string"} for name in ("description", "prompt", "subagent_type")}
            | {"isolation": {"enum": ["worktree"]}},
            "required": ["prompt"],
        }

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        name = self._resolve(arguments.get("subagent_type") or "general-purpose")
        if not arguments["prompt"].strip():
            raise UserError("Give the subagent its task in `prompt`.")

        async def run(_: str | None) -> Outcome:
            isolated = bool(arguments.get("isolation"))
            model, note = arguments.get("model"), _FINISHED * bool(arguments.get("run_in_background"))
            if model == "fable":
                model, note = "inherit", note + _NO_FABLE
            return Outcome(
                await self._delegate(name, arguments["prompt"], scope.call_id, isolated, model) + note
            )

        return Action(f"{name}: {arguments.get('description') or 'a task'}", Call(self.name, name=name), run)

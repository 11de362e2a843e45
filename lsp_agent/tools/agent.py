"""The Agent tool: hand a task to a subagent, and get only its answer."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import Facts, first_sentence
from lsp_agent.tools.hook_responses import text_blocks

UNFINISHED = "The subagent did not finish."
IN_BACKGROUND = "The subagent is running in the background"  # As `background-started.md` begins.


@dataclass(frozen=True)
class Delegation:
    agent: str
    prompt: str
    title: str
    call_id: str
    isolated: bool  # It gets a worktree.
    in_background: bool
    model: str | None


Delegate = Callable[[Delegation], Awaitable[str]]


class AgentTool(Tool):
    """`resolve` gives a subagent's proper name."""

    name = "Agent"
    kind = "agent"
    label = "Subagent:"
    subject = "description"
    unlisted = {
        "model": {"enum": ["sonnet", "opus", "haiku", "fable", "inherit"]},
        "run_in_background": {"type": "boolean"},
        "mode": {"const": "default"},
    }
    aliases = {"subagent_type": ("agent_type", "agent")}
    harmless = ("name", "team_name")
    parallel = True
    is_timed = True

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

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        own = {
            "status": "completed",
            "prompt": arguments["prompt"],
            "agentType": arguments.get("subagent_type"),
        }
        return {"success": not outcome.is_error, "content": text_blocks(outcome), **own}

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        if text.startswith(UNFINISHED):
            return Facts("failed", "did not finish", first_sentence(text.removeprefix(UNFINISHED)))
        return (
            Facts(summary="started in the background", goes_on=True)
            if text.startswith(IN_BACKGROUND)
            else Facts()
        )

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        name = self._resolve(arguments.get("subagent_type") or "general-purpose")
        if not arguments["prompt"].strip():
            raise UserError("Give the subagent its task in `prompt`.")
        title = f"{name}: {arguments.get('description') or 'a task'}"

        async def run(_: str | None) -> Outcome:
            isolated, in_background = (
                bool(arguments.get("isolation")),
                bool(arguments.get("run_in_background")),
            )
            model = arguments.get("model")
            task = Delegation(name, arguments["prompt"], title, scope.call_id, isolated, in_background, model)
            return Outcome(await self._delegate(task))

        return Action(title, Call(self.name, name=name), run)

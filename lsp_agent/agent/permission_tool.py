"""`--permission-prompt-tool`: an MCP tool approves calls in the user's place."""

import json

from lsp_agent.agent.approval import Denied
from lsp_agent.agent.state import AgentState
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json

_BY = "the permission tool"


async def approved_input(tool: str, state: AgentState, call: Json, may_change: bool) -> Json | None:
    """The tool's own version of the input, if it made one. `call` is as hooks see it. Raises `Denied`."""
    name, arguments = call["tool_name"], call["tool_input"]
    if state.checkout.mcp.needs_user(name):
        raise Denied(f"Only a person can approve {name}.", by="", why="Only a person can approve it.")
    question = {"tool_name": name, "input": arguments, "tool_use_id": call["tool_use_id"]}
    match await _answer(tool, state, question):
        case {"behavior": "deny", **rest}:
            why = str(rest.get("message") or "")
            raise Denied(f"The permission tool denied this call. {why}".strip(), by=_BY, why=why)
        case {"behavior": "allow", **rest} if rest.get("updatedInput") in (None, {}, arguments):
            return None
        case {"behavior": "allow", "updatedInput": dict(updated)}:
            if not may_change:
                raise _unusable(tool, state, "it changed the input of a call that must be approved unchanged")
            return updated
    raise _unusable(tool, state, 'its answer is not of the form {"behavior": "allow" or "deny"}')


async def _answer(tool: str, state: AgentState, question: Json) -> object:
    try:
        result = await state.checkout.mcp.call(tool, question)
        text = "".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            raise UserError(text[:300])
        return json.loads(text)
    except UserError as error:
        raise _unusable(tool, state, str(error).rstrip(".")) from error
    except (ValueError, RecursionError) as error:
        raise _unusable(tool, state, "its answer is not JSON") from error


def _unusable(tool: str, state: AgentState, fault: str) -> Denied:
    state.session.warn_once(f"--permission-prompt-tool: a call is refused, because {tool} failed: {fault}.")
    message = "The permission tool gave no usable answer, so this call did not run."
    return Denied(message, by=_BY, why="It gave no usable answer.")

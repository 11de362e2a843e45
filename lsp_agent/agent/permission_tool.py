"""`--permission-prompt-tool`: an MCP tool approves calls in the user's place."""

import json

from lsp_agent.agent.state import AgentState
from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json


async def refusal_by(tool: str, state: AgentState, call: Json) -> str | None:
    """Why the call, given as hooks see it, may not run. None if the tool allows it."""
    mcp, name, arguments = state.checkout.mcp, call["tool_name"], call["tool_input"]
    if mcp.needs_user(name):
        return f"Only a person can approve {name}."
    try:
        result = await mcp.call(
            tool, {"tool_name": name, "input": arguments, "tool_use_id": call["tool_use_id"]}
        )
        text = "".join(block.text for block in result.content if block.type == "text")
        if result.is_error:
            raise UserError(text[:300])
        match json.loads(text):
            case {"behavior": "deny", **rest}:
                return f"The permission tool denied this call. {rest.get('message') or ''}".strip()
            case {"behavior": "allow", **rest} if rest.get("updatedInput") in (None, {}, arguments):
                return None
            case {"behavior": "allow"}:
                fault = "it changed the call's input, which only a PreToolUse hook can do"
            case _:
                fault = 'its answer needs a "behavior" of "allow" or "deny"'
    except UserError as error:
        fault = str(error).rstrip(".")
    except (ValueError, RecursionError):
        fault = "its answer is not JSON"
    state.session.warn_once(f"--permission-prompt-tool: a call is refused, because {tool} failed: {fault}.")
    return "The permission tool gave no usable answer, so this call did not run."

"""An MCP server's prompt, which the user sends as the command `/mcp__server__prompt`."""

import asyncio
import re
from functools import partial

from lsp_agent.agent.elicitation import elicit
from lsp_agent.agent.hooks import HookRunner
from lsp_agent.agent.state import AgentState
from lsp_agent.extensions.mcp.listing import McpPrompt
from lsp_agent.system.errors import UserError
from lsp_agent.tools.base import Outcome
from lsp_agent.tools.mcp_content import of_prompt

_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


async def load_prompt(state: AgentState, hooks: HookRunner, name: str, typed: str, words: str) -> Outcome:
    mcp = state.checkout.mcp
    server, prompt = await mcp.find_prompt(name)
    if state.checkout.policy.denies_server(server):
        raise UserError(f"/{name} was not used: a rule denies the MCP server {server}.")
    values = values_for(prompt, typed)
    fields = {"command_name": name, "command_args": typed, "command_source": "mcp", "prompt": words}
    hook = await hooks.fire(
        "UserPromptExpansion", name, after_changes=False, expansion_type="mcp_prompt", **fields
    )
    if hook.blocked is not None:
        raise UserError(f"A UserPromptExpansion hook stopped /{name}: {hook.blocked}")
    result = await mcp.prompt(server, prompt, values, partial(elicit, state, hooks))
    outcome = await asyncio.to_thread(of_prompt, result)
    return Outcome("\n\n".join(filter(None, [outcome.text, hook.context])), images=outcome.images)


def values_for(prompt: McpPrompt, typed: str) -> dict[str, str]:
    """A word or a quoted text for each argument. The last one takes all that is left."""
    words, names = list(_WORD.finditer(typed)), list(prompt.arguments)
    values = {name: word[word.lastindex or 0] for name, word in zip(names, words, strict=False)}
    if names and len(words) > len(names):
        values[names[-1]] = typed[words[len(names) - 1].start() :].strip()
    if missing := [name for name, required in prompt.arguments.items() if required and name not in values]:
        raise UserError(f"/{prompt.name} needs {' and '.join(missing)}. Use: /{prompt.name} {prompt.hint}")
    return values

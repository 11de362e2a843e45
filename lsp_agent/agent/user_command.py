"""A prompt that starts with `!`: the user's own shell command, whose output is attached."""

import asyncio
import secrets

from lsp_agent.agent.caller import Caller
from lsp_agent.agent.calls import Calls
from lsp_agent.agent.state import AgentState
from lsp_agent.log.entries import Attachment, Note
from lsp_agent.system.errors import UserError
from lsp_agent.tools.bash import Bash

USER_CALL = "user-"  # Begins the id of its call.
TASK = (
    "The user ran this shell command. Say briefly what its output shows. Do more only if they asked earlier."
)
NOT_RUN = (
    "This shell command of the user's was still waiting, and never ran. Do not run it unless asked again."
)


async def run_user_command(state: AgentState, calls: Calls, command: str) -> Attachment:
    """Raises `UserError` if it did not run."""
    if not state.offers(Bash.name):
        raise UserError("The command did not run. Bash is denied or left out of this conversation's tools.")
    # A script may pass on a stranger's text, and several lines may be a paste.
    caller = Caller(user=True, vouched=state.options.interactive and "\n" not in command)
    try:
        run = await calls.run_command(f"{USER_CALL}{secrets.token_hex(8)}", command, caller)
    except asyncio.CancelledError:
        state.window.append(
            Note(f"The user stopped their own command, which may have run in part: {command}")
        )
        raise
    if not run.started:
        raise UserError(f"The command did not run. {run.outcome.text}")
    return Attachment(calls.shortened(run), "Output of the command")

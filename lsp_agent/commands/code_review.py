"""Commands that have the model review a change."""

from lsp_agent.agent.message import Message
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.system.prompts import prompt


@command("[BRANCH | PR | PATH]", "Review the current change")
async def review_command(call: Invocation) -> Message:
    return call.prompt(prompt(__file__, "review", faults="wrong results, lost data and security holes"))


@command("[BRANCH | PR | PATH]", "Review the current change for security")
async def security_review_command(call: Invocation) -> Message:
    faults = "security holes that an attacker could really use, with the input that does it"
    return call.prompt(prompt(__file__, "review", faults=faults))

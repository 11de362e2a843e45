"""`/btw` and `/retry`."""

from lsp_agent.agent.commands.invocation import Aside, Invocation, Retry


async def btw_command(call: Invocation) -> Aside:
    if not call.argument:
        raise call.usage()
    return Aside(call.as_prompt())


async def retry_command(call: Invocation) -> Retry:
    return Retry()

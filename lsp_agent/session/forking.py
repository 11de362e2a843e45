"""The log of a fork."""

from lsp_agent.context.window import Window
from lsp_agent.log.entries import Choice, Prompt
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError


def forked_log(window: Window) -> Log:
    """It ends with the last finished step, so that its first request finds the original's in the cache."""
    log, reply = window.log, window.last_reply()
    if not log.live(Prompt):
        raise UserError("There is nothing to fork yet. /new opens an empty conversation.")
    last = reply.id - 1 if reply and window.open_calls() else log.last_id
    fork = log.fork(last)
    chosen = [record.entry for record in log.all(Choice) if record.id > last]
    fork.append(*chosen, Choice("forked at", last))
    return fork

"""The log of a fork."""

from lsp_agent.context.window import Window
from lsp_agent.log.entries import Choice, Drop, Note, Pin, Prompt
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError

_STILL_RUNNING = (
    "The user forked the conversation here. The original goes on with the last request, in the same files, "
    "so do not continue that work unless they ask."
)
BEFORE_FORK = "Changes made before the fork are not undone. To undo them, use the original conversation."


def forked_log(window: Window, in_turn: bool) -> Log:
    """It ends with the last finished step, so that its first request finds the original's in the cache."""
    log, reply = window.log, window.last_reply()
    if not log.live(Prompt):
        raise UserError("There is nothing to fork yet. /new opens an empty conversation.")
    last = reply.id - 1 if reply and window.open_calls() else log.last_id
    fork = log.fork(last)
    # What the user chose during the unfinished step.
    later = [record for kind in (Choice, Pin, Drop) for record in log.standing(kind) if record.id > last]
    chosen = [each.entry for each in later if getattr(each.entry, "target", 0) <= last]
    fork.append(*chosen, Choice("forked at", last), *([Note(_STILL_RUNNING)] if in_turn else []))
    return fork

"""`--debug`: a log of a run's requests, calls and notices. It holds no prompt, reply or tool output."""

import logging
import os
import sys
from pathlib import Path

from lsp_agent.api import events
from lsp_agent.api.events import Event
from lsp_agent.headless.terminal import inert
from lsp_agent.system.errors import BadFlag

logger = logging.getLogger(__name__)


def start_log(file: str) -> None:
    """Without a `file`, on standard error."""
    stream = sys.stderr
    if file:
        try:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            stream = os.fdopen(
                os.open(file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "w", encoding="utf-8"
            )
        except OSError as error:
            raise BadFlag(f"--debug-file: cannot write {file}: {error.strerror}.") from error
    logging.basicConfig(stream=stream, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("lsp_agent").setLevel(logging.DEBUG)  # Not the libraries': those log headers.


def log_event(event: Event) -> None:
    if not logger.isEnabledFor(logging.DEBUG):
        return
    match event:
        case events.ToolResult():
            logger.debug("ToolResult(id=%r, is_error=%s)", event.id, event.is_error)
        case events.TurnEnd():
            logger.debug("TurnEnd(outcome=%r)", event.outcome)
        case events.ToolCall() | events.Notice() | events.Requested() | events.Spent() | events.Compacted():
            logger.debug("%s", inert(repr(event)))

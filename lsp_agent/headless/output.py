"""What a run prints on standard output, in Claude Code's three formats."""

import json
import uuid
from datetime import UTC, datetime

from lsp_agent.api import events
from lsp_agent.api.events import Event, TurnEnd
from lsp_agent.headless.init_line import init_line
from lsp_agent.headless.result_line import Tally
from lsp_agent.headless.terminal import say, show_markdown
from lsp_agent.session.session import Session
from lsp_agent.system.credentials import without_keys
from lsp_agent.system.json import Json

_RETRY_KINDS = {None: "unknown", 429: "rate_limit", 529: "overloaded"}


class Printer:
    def __init__(self, output_format: str) -> None:
        self._format = output_format
        self._tally = Tally()
        self._introduced = ""
        self._replays: list[Json] = []

    def replay(self, line: Json) -> None:
        """A line of the input. It is printed after the `init` line."""
        own_id = {"uuid": line["uuid"]} if "uuid" in line else {}
        self._replays.append(_message_line(line["message"], None, "user") | {"isReplay": True, **own_id})

    def event(self, session: Session, event: Event) -> None:
        self._tally.add(event)
        if self._format != "stream-json":
            return
        match event:
            case events.Prompt(queued=False):
                self._lines(session)
            case events.ApiMessage(message={"role": "assistant"}):
                messages = _by_block(event.message)
                self._lines(session, *(_message_line(each, event.parent, "assistant") for each in messages))
            case events.ApiMessage():
                line = _message_line(event.message, event.parent, "user")
                self._lines(session, line | {"tool_use_result": event.result})
            case events.StreamEvent():
                self._lines(
                    session, {"type": "stream_event", "event": event.event, "parent_tool_use_id": None}
                )
            case events.Compacted():
                sizes = {"trigger": event.trigger, "pre_tokens": event.before, "post_tokens": event.after}
                self._lines(
                    session, {"type": "system", "subtype": "compact_boundary", "compact_metadata": sizes}
                )
            case events.Retrying():
                self._lines(session, _retry_line(event))

    def result(self, session: Session, end: TurnEnd, seconds: float) -> None:
        tally, self._tally = self._tally, Tally()
        if self._format != "text":
            self._lines(session, tally.line(session, end, seconds))
            return
        if end.outcome == "done":
            if tally.answer is None:
                show_markdown(tally.text(end))
            else:
                print(end.text, flush=True)
        for denial in tally.denials:
            say(f"lsp-agent: refused {denial['tool_name']} {json.dumps(denial['tool_input'])[:200]}")

    def _lines(self, session: Session, *lines: Json) -> None:
        first = []
        # No earlier than the prompt, when the tool list is settled.
        if self._format == "stream-json" and self._introduced != session.id:
            self._introduced, first = session.id, [init_line(session)]
        replays, self._replays = self._replays, []
        for line in (*first, *replays, *lines):
            ids = {"session_id": session.id, "uuid": line.get("uuid") or str(uuid.uuid4())}
            # Without spaces, as scripts that grep for `"type":"result"` expect.
            print(without_keys(json.dumps(line | ids, separators=(",", ":"))), flush=True)


def _by_block(message: Json) -> list[Json]:
    """Scripts read `.message.content[0]`. Only the last has the stop reason, so that a reply ends once."""
    blocks = message["content"]
    earlier = [message | {"content": [block], "stop_reason": None} for block in blocks[:-1]]
    return [*earlier, message | {"content": blocks[-1:]}]


def _message_line(message: Json, parent: str | None, role: str) -> Json:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"type": role, "message": message, "parent_tool_use_id": parent, "timestamp": now}


def _retry_line(retry: events.Retrying) -> Json:
    return {
        "type": "system",
        "subtype": "api_retry",
        "attempt": retry.attempt,
        "max_retries": retry.allowed,
        "retry_delay_ms": round(retry.seconds * 1000),
        "error_status": retry.status,
        "error": _RETRY_KINDS.get(retry.status, "server_error"),
    }

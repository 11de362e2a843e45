"""The words that a test scripts the model in."""

import threading
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Reply:
    blocks: tuple
    stop_reason: str | None = None
    """By default "tool_use" if there is a call, else "end_turn". "max_tokens" cuts the last call short."""
    usage: dict | None = None
    """Overrides keys of the computed usage, in the service's own names."""
    hold: threading.Event | None = None
    """The stream pauses half way through its last block until this is set."""
    think: bool | None = None
    """Whether a thinking block comes first. By default it does on the models that always think."""
    fault: str | None = None
    piece: int = 12
    """Characters a delta, or more in a block that would otherwise take over 40 deltas."""


@dataclass(frozen=True)
class HttpError:
    status: int
    body: dict | str
    headers: dict = field(default_factory=dict)


ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
FAULTS = ("drop", "overloaded", "end", "bad_json")


def call(name, /, **input):
    """A tool call: a block for `reply`, or a whole reply by itself."""
    return {"type": "tool_use", "name": name, "input": input}


def thinking(text):
    return {"type": "thinking", "thinking": text}


def redacted_thinking():
    return {"type": "redacted_thinking"}


def reply(*blocks, **options):
    """A reply made of strings, `call(...)` and `thinking(...)`. The options are the fields of `Reply`."""
    return Reply(tuple({"type": "text", "text": b} if isinstance(b, str) else b for b in blocks), **options)


def say(text, **options):
    return reply(text, **options)


def as_reply(scripted):
    if isinstance(scripted, Reply | HttpError):
        return scripted
    return reply(*scripted) if isinstance(scripted, list | tuple) else reply(scripted)


def cut(scripted="This reply will be cut short.", how="drop"):
    """A reply that fails half way through its last block.

    "drop" closes the connection, "overloaded" sends an error event, "end" ends the body with no
    `message_stop`, and "bad_json" garbles a call's arguments.
    """
    assert how in FAULTS
    return replace(as_reply(scripted), fault=how)


def http_error(status, message="Scripted failure", *, retry_after=0, headers=None, body=None, **error):
    """An error response. It asks for a retry with no wait, unless `retry_after` is seconds or None."""
    error = {"type": ERROR_TYPES.get(status, "api_error"), "message": message, **error}
    waits = {} if retry_after is None else {"retry-after": str(retry_after)}
    return HttpError(status, body or {"type": "error", "error": error}, waits | (headers or {}))

"""The events of a stream, put together as a reply that is safe to act on and to send back."""

from collections.abc import Callable
from dataclasses import replace

import pydantic_core

from lsp_agent.model import catalog
from lsp_agent.model.retries import Cause, Transient
from lsp_agent.model.tokens import BYTES_A_TOKEN
from lsp_agent.model.types import OnUpdate, Remark, Response, TextDelta, ThinkingDelta, Usage
from lsp_agent.system.json import Json

USAGE_FIELDS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read_input_tokens": "cache_read",
    "cache_creation_input_tokens": "cache_write",
}
DELTA_FIELDS = ("text", "thinking", "signature", "partial_json")
THINKING = ("thinking", "redacted_thinking")
SERVER_BLOCKS = ("server_tool_use", "web_search_tool_result")


class Reply:
    """The SDK's own accumulator passes a cut stream, or half of a call's arguments, as whole."""

    def __init__(
        self, model: str, on_update: OnUpdate, on_event: Callable[[Json], None] | None = None
    ) -> None:
        self._on_event = on_event
        self.usage = Usage()
        self.events = 0
        self._model = model
        self._on_update = on_update
        self._id = ""
        self._blocks: dict[int, tuple[Json, dict[str, list[str]]]] = {}
        self._stop_reason: str | None = None
        self._stopped = False

    def add(self, event: Json) -> None:
        self.events += 1
        if self._on_event and event.get("type") != "ping":
            self._on_event(event)
        match event:
            case {"type": "content_block_delta", "index": int(index), "delta": dict(delta)}:
                self._extend(index, delta)
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                self._remark_before(index, block)
                self._blocks[index] = (block, {field: [] for field in DELTA_FIELDS})
                self._extend(index, block)
            case {"type": "message_start", "message": dict(message)}:
                self._id = message.get("id") or ""
                self._count(message.get("usage") or {})
            case {"type": "message_delta", "delta": dict(delta)}:
                self._stop_reason = delta.get("stop_reason") or self._stop_reason
                self._count(event.get("usage") or {})
            case {"type": "message_stop"}:
                self._stopped = True

    def open_call(self) -> tuple[str, str]:
        """The name and the arguments so far, if the last block is a call."""
        start, pieces = next(reversed(self._blocks.values()), ({}, {}))
        if start.get("type") != "tool_use":
            return "", ""
        return str(start.get("name")), "".join(pieces["partial_json"])

    def _remark_before(self, index: int, block: Json) -> None:
        if block.get("type") == "tool_use" and (parts := self._blocks.get(index - 1)):
            earlier = _whole(*parts, with_calls=False) or {}
            if remark := catalog.remark_in(earlier, block, self._model):
                self._on_update(Remark(remark))

    def billed(self) -> Usage:
        """The output is counted only when a reply ends, so for one that was cut off it is estimated."""
        if self._stop_reason:
            return self.usage
        kinds = [kind for kind in DELTA_FIELDS if kind != "signature"]
        size = sum(
            len(piece) for _, pieces in self._blocks.values() for kind in kinds for piece in pieces[kind]
        )
        searches = sum(isinstance(start.get("content"), list) for start, _ in self._blocks.values())
        output = max(self.usage.output, round(size / BYTES_A_TOKEN))
        return replace(self.usage, output=output, searches=searches)

    def finish(self) -> Response:
        """The reply, not yet priced."""
        if not self._stopped or not self._stop_reason:
            raise Transient("The reply was cut short", Cause.GARBLED)
        calls = [start.get("name") for start, _ in self._blocks.values() if start.get("type") == "tool_use"]
        stop_reason = "end_turn" if self._stop_reason == "tool_use" and not calls else self._stop_reason
        acting = stop_reason == "tool_use"
        blocks = [block for parts in self._blocks.values() if (block := _whole(*parts, with_calls=acting))]
        while blocks and blocks[-1]["type"] in THINKING:  # A message cannot end with one.
            blocks.pop()
        cut_call = calls[-1] if calls and not acting else None
        return Response(
            blocks, stop_reason, self.usage, self._model, self._id, 0.0, cut_call, self._all_blocks()
        )

    def _all_blocks(self) -> list[Json]:
        if not any(start.get("type") in SERVER_BLOCKS for start, _ in self._blocks.values()):
            return []
        return [block for parts in self._blocks.values() if (block := _as_sent(*parts))]

    def _extend(self, index: int, delta: Json) -> None:
        if index not in self._blocks:
            raise Transient("The reply was garbled", Cause.GARBLED)
        for field, pieces in self._blocks[index][1].items():
            if piece := delta.get(field):
                pieces.append(piece)
                if field == "text":
                    self._on_update(TextDelta(piece))
                elif field == "thinking":
                    self._on_update(ThinkingDelta(piece))

    def _count(self, usage: Json) -> None:
        """Each event gives totals, so they overwrite. One that it leaves out, or sends as null, stands."""
        given = {
            ours: usage[theirs] for theirs, ours in USAGE_FIELDS.items() if usage.get(theirs) is not None
        }
        if searches := (usage.get("server_tool_use") or {}).get("web_search_requests"):
            given["searches"] = searches
        self.usage = replace(self.usage, **given)


def _whole(start: Json, pieces: dict[str, list[str]], with_calls: bool) -> Json | None:
    text, thinking, signature, arguments = ("".join(pieces[field]) for field in DELTA_FIELDS)
    match start:
        case {"type": "text"} if text.strip():
            return {"type": "text", "text": text}
        case {"type": "thinking"}:
            return {"type": "thinking", "thinking": thinking, "signature": signature}
        case {"type": "redacted_thinking", "data": data}:
            return {"type": "redacted_thinking", "data": data}
        case {"type": "tool_use"} if with_calls:
            return _call(start, arguments)
    return None


def _as_sent(start: Json, pieces: dict[str, list[str]]) -> Json | None:
    match start.get("type"):
        case "text":
            return {"type": "text", "text": "".join(pieces["text"])}
        case "server_tool_use":
            return _call(start, "".join(pieces["partial_json"])) | {"type": "server_tool_use"}
        case "web_search_tool_result":
            return start
    return _whole(start, pieces, with_calls=False)


def _call(start: Json, arguments: str) -> Json:
    try:
        given = (
            pydantic_core.from_json(arguments, allow_inf_nan=False) if arguments else start.get("input", {})
        )
    except (ValueError, TypeError):
        given = None
    if not (isinstance(given, dict) and start.get("id") and start.get("name")):
        raise Transient(f"The model's call to {start.get('name')} was not valid JSON", Cause.GARBLED)
    return {"type": "tool_use", "id": start["id"], "name": start["name"], "input": given}

"""A scripted reply as the events of a stream."""

import json

HOLD = "hold"
DROP = "drop"


def events(reply, blocks, message):
    """Yields each event, and HOLD or DROP where the stream pauses or breaks."""
    stop_reason = reply.stop_reason or (
        "tool_use" if any(b["type"] == "tool_use" for b in blocks) else "end_turn"
    )
    usage = message["usage"]
    start = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    start["usage"].pop("server_tool_use", None)
    yield {"type": "message_start", "message": start}
    yield {"type": "ping"}
    for index, block in enumerate(blocks):
        empty, deltas = _split(block, reply.piece)
        deltas = [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        if index < len(blocks) - 1:
            yield from deltas
        else:
            half = (len(deltas) + 1) // 2
            yield from deltas[:half]
            yield HOLD
            if reply.fault == "bad_json":
                garbled = {"type": "input_json_delta", "partial_json": '\\x"}]{ oops'}
                yield {"type": "content_block_delta", "index": index, "delta": garbled}
            elif reply.fault:
                yield from _failure(reply.fault)
                return
            elif stop_reason != "max_tokens" or block["type"] != "tool_use":
                yield from deltas[half:]
        yield {"type": "content_block_stop", "index": index}
    if not blocks:
        yield HOLD
    # The service repeats the whole count here. A client that adds the two up is wrong.
    totals = {key: value for key, value in usage.items() if key != "cache_creation"}
    yield {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": totals}
    yield {"type": "message_stop"}


def _failure(fault):
    if fault == "drop":
        yield DROP
    elif fault == "overloaded":
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def _split(block, piece):
    def deltas(kind, key, text):
        size = max(piece, len(text) // 40)
        return [{"type": kind, key: text[start : start + size]} for start in range(0, len(text), size)]

    match block["type"]:
        case "text":
            return {**block, "text": ""}, deltas("text_delta", "text", block["text"])
        case "thinking":
            signature = {"type": "signature_delta", "signature": block["signature"]}
            empty = {**block, "thinking": "", "signature": ""}
            return empty, [*deltas("thinking_delta", "thinking", block["thinking"]), signature]
        case "tool_use" | "server_tool_use":
            arguments = json.dumps(block["input"]) if block["input"] else ""
            return {**block, "input": {}}, deltas("input_json_delta", "partial_json", arguments)
    return block, []

"""A request as the bytes that are sent: thinking and effort by model, and the cache marks."""

import json
import re
from collections.abc import Container, Sequence

import pydantic_core

from lsp_agent.model import catalog, tuning
from lsp_agent.model.tokens import BYTES_A_TOKEN
from lsp_agent.model.types import Extra, ModelRequest
from lsp_agent.system.json import Json


def encode(request: ModelRequest, name: str | None = None, without: Container[Extra] = ()) -> bytes:
    """`name` is what the provider calls the model, if that differs."""
    mark = {"type": "ephemeral", "ttl": "1h"} if request.cache_ttl == "1h" else {"type": "ephemeral"}
    body: Json = {"model": name or request.model, "max_tokens": request.max_tokens, "stream": True}
    if catalog.thinks_adaptively(request.model) and "adaptive thinking" not in without:
        shown = {"display": "summarized"} if catalog.is_recent(request.model) else {}
        body["thinking"] = {"type": "adaptive", **shown}
    if request.effort in catalog.efforts(request.model) and "an effort" not in without:
        body["output_config"] = {"effort": request.effort}
    if request.tools:
        is_eager = catalog.claude_id(request.model) and "eager tool arguments" not in without
        body["tools"] = request.tools if is_eager else [_buffered(tool) for tool in request.tools]
    most_marks = 0 if "cache marks" in without else 1 if "several cache marks" in without else 3
    if request.system.strip():
        marked = {"cache_control": mark} if most_marks > 1 else {}
        body["system"] = [{"type": "text", "text": request.system, **marked}]
    ends = {"all": slice(0, 2), "earlier": slice(1, 2), "none": slice(0, 0)}[request.caches]
    body["messages"] = _marked(request.messages, mark, _ends(request.messages)[ends][:most_marks])
    body = tuning.extra_body() | body  # It may add to a request, but not change its model or its size.
    try:
        return pydantic_core.to_json(body)
    except pydantic_core.PydanticSerializationError:
        # A file name that is not UTF-8 leaves lone surrogates in text, and the service refuses those.
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def estimate_tokens(payload: bytes) -> int:
    """A rough size. Images and signatures are long in base64, and cost few tokens."""
    return round(len(re.sub(rb'"(?:data|signature)": ?"[^"]*"', b"", payload)) / BYTES_A_TOKEN)


def _buffered(tool: Json) -> Json:
    return {key: value for key, value in tool.items() if key != "eager_input_streaming"}


def _ends(messages: Sequence[Json]) -> list[int]:
    """The end of this request and of the one before: a read looks back only 20 blocks from a mark."""
    last = len(messages) - 1
    for index in reversed(range(last)):
        if messages[index]["role"] == "user" and messages[index + 1]["role"] == "assistant":
            return [last, index]
    return [last]


def _marked(messages: Sequence[Json], mark: Json, ends: list[int]) -> list[Json]:
    marked = list(messages)
    for index in ends:
        *earlier, last = marked[index]["content"]
        marked[index] = {**marked[index], "content": [*earlier, {**last, "cache_control": mark}]}
    return marked

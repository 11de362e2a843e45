"""A request as the bytes that are sent: thinking and effort by model, and the cache marks."""

import json
import re
from collections.abc import Sequence

import pydantic_core

from lsp_agent.model import catalog
from lsp_agent.model.tokens import BYTES_A_TOKEN
from lsp_agent.model.types import ModelRequest
from lsp_agent.system.json import Json


def encode(request: ModelRequest, name: str | None = None) -> bytes:
    """`name` is what the provider calls the model, if that differs."""
    mark = {"type": "ephemeral", "ttl": "1h"} if request.cache_ttl == "1h" else {"type": "ephemeral"}
    body: Json = {"model": name or request.model, "max_tokens": request.max_tokens, "stream": True}
    if catalog.thinks_adaptively(request.model):
        body["thinking"] = {"type": "adaptive", "display": "summarized"}
        if request.effort:
            body["output_config"] = {"effort": request.effort}
    if request.tools:
        body["tools"] = request.tools
    if request.system.strip():
        body["system"] = [{"type": "text", "text": request.system, "cache_control": mark}]
    body["messages"] = _marked(request.messages, mark)
    try:
        return pydantic_core.to_json(body)
    except pydantic_core.PydanticSerializationError:
        # A file name that is not UTF-8 leaves lone surrogates in text, and the service refuses those.
        return json.dumps(body, ensure_ascii=False).encode(errors="replace")


def estimate_tokens(payload: bytes) -> int:
    """A rough size. Images and signatures are long in base64, and cost few tokens."""
    return round(len(re.sub(rb'"(?:data|signature)": ?"[^"]*"', b"", payload)) / BYTES_A_TOKEN)


def _marked(messages: Sequence[Json], mark: Json) -> list[Json]:
    """Marks the end of this request and of the one before: a read looks back only 20 blocks from a mark."""
    marked = list(messages)
    ends = [len(marked) - 1]
    for index in reversed(range(len(marked) - 1)):
        if marked[index]["role"] == "user" and marked[index + 1]["role"] == "assistant":
            ends.append(index)
            break
    for index in ends:
        *earlier, last = marked[index]["content"]
        marked[index] = {**marked[index], "content": [*earlier, {**last, "cache_control": mark}]}
    return marked

"""Turns what an MCP server returns into text and images for the model."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.text import head_and_tail
from lsp_agent.tools.base import Outcome
from lsp_agent.tools.images import pasted_image

if TYPE_CHECKING:
    from mcp.types import CallToolResult, GetPromptResult, ReadResourceResult

MAX_RESULT_CHARS = 1_000_000
MAX_IMAGES = 5


def of_call(result: CallToolResult) -> Outcome:
    content = _Content(takes_images=not result.is_error)
    for block in result.content:
        content.add(block)
    if result.structured_content is not None and not _repeats(result.structured_content, result.content):
        content.texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return content.outcome("The tool returned nothing.", result.is_error)


def of_resource(result: ReadResourceResult) -> Outcome:
    content = _Content()
    for part in result.contents:
        content.add_resource(part, named=len(result.contents) > 1)
    return content.outcome("The resource is empty.")


def of_prompt(result: GetPromptResult) -> Outcome:
    content = _Content()
    is_dialogue = any(message.role != "user" for message in result.messages)
    for message in result.messages:
        content.texts += [f"[{message.role}]"] * is_dialogue
        content.add(message.content)
    return content.outcome("The prompt is empty.")


class _Content:
    def __init__(self, takes_images: bool = True) -> None:
        self.texts: list[str] = []
        self._images: list[Json] = []
        self._most_images = MAX_IMAGES if takes_images else 0

    def add(self, block: Any) -> None:
        if block.type == "text":
            self.texts.append(block.text)
        elif block.type == "resource":
            self.add_resource(block.resource, named=True)
        elif block.type == "resource_link":
            about = f" ({block.description})" if block.description else ""
            self.texts.append(f"[Resource link: {block.name}] {block.uri}{about}")
        else:
            self._add_binary(block.data, block.mime_type, block.type == "image")

    def add_resource(self, resource: Any, named: bool) -> None:
        self.texts += [str(resource.uri)] * named
        if hasattr(resource, "text"):
            self.texts.append(resource.text)
        elif (kind := resource.mime_type or "binary").startswith("text/") or kind.endswith(("json", "xml")):
            self.texts.append(_decoded(resource.blob) or f"[{kind} content, left out]")
        else:
            self._add_binary(resource.blob, kind, kind.startswith("image/"))

    def outcome(self, if_empty: str, is_error: bool = False) -> Outcome:
        text = head_and_tail("\n".join(self.texts), MAX_RESULT_CHARS)
        return Outcome(text if text.strip() else if_empty, is_error, self._images)

    def _add_binary(self, data: str, kind: str, is_image: bool) -> None:
        if not is_image or len(self._images) >= self._most_images:
            self.texts.append(f"[{kind} content, left out]")
            return
        try:
            picture = pasted_image(data, "The result")
        except UserError as error:
            picture = Outcome(str(error))
        self.texts.append(picture.text)
        self._images += picture.images


def _decoded(blob: str) -> str | None:
    with suppress(ValueError):
        return base64.b64decode(blob).decode("utf-8-sig")
    return None


def _repeats(structured: Any, blocks: Sequence[Any]) -> bool:
    """Servers are advised to send the same data as text too, and many wrap it in `result` or `content`."""
    is_wrapped = isinstance(structured, dict) and list(structured) in (["result"], ["content"])
    inner = next(iter(structured.values())) if is_wrapped else structured
    if blocks and inner == [
        each.model_dump(by_alias=True, mode="json", exclude_unset=True) for each in blocks
    ]:
        return True
    texts = [block.text for block in blocks if block.type == "text"]
    values = [_parsed(text) for text in texts]
    return bool(texts) and (structured in values or inner in (*texts, *values, texts, values))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text

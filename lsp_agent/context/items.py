"""An entry as it stands in the window: the blocks that the model gets for it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Literal

from lsp_agent.log.entries import (
    Attachment,
    Content,
    Feedback,
    Instruction,
    Note,
    Prompt,
    Reply,
    Result,
    Summary,
)
from lsp_agent.log.store import as_stored
from lsp_agent.model.tokens import Counter
from lsp_agent.system.files import shown
from lsp_agent.system.json import Json
from lsp_agent.system.prompts import prompt
from lsp_agent.system.text import head_and_tail

Form = Literal["whole", "cleared", "quoted", "dropped"]
_BULKY_ARGUMENT = 400  # Characters.
_IMAGE_TOKENS = 1100  # A full-size image, in the counter's units.
_BLOCK_TOKENS = 3
_CUT_MARGIN = 200  # Characters: the note on a cut takes some, and a match may straddle it.
_NOTE_LABELS = {
    "environment": "Folder, branch and date",
    "skills": "List of skills",
    "checks": "List of checks",
    "agents": "List of subagents",
    "history": "Note on the compaction",
    "work": "Changed files and recent commands",
    "plan": "The approved plan",
}
_SOURCES: dict[type, str] = {Prompt: "the user", Feedback: "the user", Reply: "you"}
_LOST_IMAGES = "[{} left out here: the service could not take them all. Read a file again to see it.]"
_DROPPED = "[The user removed this from the context.]"


@dataclass(frozen=True)
class Item:
    id: int
    entry: Content
    form: Form = "whole"
    thinks: bool = True  # A thinking block is valid only in the epoch that produced it.
    cap: int = 0  # How many characters compaction left of it, if not all.
    cuts: tuple[int, ...] = ()  # The start and end of each part that compaction took out of a quote.
    is_short: bool = False  # It repeats an item that is in the window.
    lost_images: int = 0  # How many of its first images are left out.
    as_text: bool = False  # A call or a result that is sent as plain text.

    @property
    def role(self) -> str:
        return "assistant" if isinstance(self.entry, Reply) else "user"

    @property
    def key(self) -> str:
        """What it is the latest word on: an instruction file's path, or a standing note's key."""
        entry = self.entry
        return entry.path if isinstance(entry, Instruction) else entry.key if isinstance(entry, Note) else ""

    @property
    def title(self) -> str:
        match entry := self.entry:
            case Result() | Attachment():
                return entry.title
            case Instruction():
                return entry.path
            case Summary():
                return "Summary"
            case Reply() if not entry.said:
                return "Call to " + ", ".join(call["name"] for call in entry.calls)
            case _:
                return first_line(entry.text)

    def label(self, root: Path) -> str:
        """Its title, for the user."""
        if isinstance(self.entry, Instruction):
            return shown(Path(self.entry.path), root)
        if isinstance(self.entry, Reply) and not self.entry.said:
            return "Tool call" if (count := len(self.entry.calls)) == 1 else f"{count} tool calls"
        if self.key.startswith("pin:"):
            return "Pin: " + first_line(self.entry.text.partition("\n")[2] or "removed")
        if self.key.startswith("mcp:"):
            return f"Instructions of the MCP server {self.key[4:]}"
        return _NOTE_LABELS.get(self.key, self.title)

    @property
    def source(self) -> str:
        """Where its text came from, for the model."""
        entry = self.entry
        if isinstance(entry, Result | Attachment):
            return entry.title
        return _SOURCES.get(type(entry), type(entry).__name__.lower())

    @property
    def is_intact(self) -> bool:
        """Whether the window holds all that was first sent of it."""
        return self.form in ("whole", "quoted") and not self.cap

    @property
    def sent_text(self) -> str:
        """The text of an item that is neither cleared nor dropped, less what was cut."""
        return self._capped(self.cap or getattr(self.entry, "cap", 0))

    @property
    def lacking(self) -> tuple[int, int] | None:
        """The span of its text that the model may not have, if any."""
        size, cap = len(self.entry.text), self.cap or getattr(self.entry, "cap", 0)
        if self.form in ("cleared", "dropped") or (isinstance(self.entry, Result) and self.entry.folded):
            return 0, size
        if not cap:
            return None
        start, end = (self.cuts[0], self.cuts[-1]) if self.cuts else (cap // 2, size - cap // 2)
        return max(0, start - _CUT_MARGIN), min(size, end + _CUT_MARGIN)

    def says(self, text: str) -> bool:
        return self.entry.text == as_stored(text)

    @cached_property
    def blocks(self) -> list[Json]:
        entry = self.entry
        if isinstance(entry, Reply) and self.as_text:
            return [text_block(text) for block in self._reply(entry) if (text := _as_text(block)).strip()]
        if isinstance(entry, Result) and (self.as_text or entry.as_text):
            text, images = self._output(entry)
            return [_tagged("result", text, of=entry.title), *images]
        if isinstance(entry, Reply):
            return self._reply(entry)
        if isinstance(entry, Result):
            return [self._result(entry)]
        if self.form == "dropped":
            return [text_block(_DROPPED)]
        if self.form == "quoted":
            about = {"on": entry.about} if isinstance(entry, Feedback) else {}
            return [_tagged("earlier-message", self.excerpt, id=str(self.id), **about)]
        match entry:
            case Prompt():
                return [text_block(text) for text in (entry.task, entry.text) if text.strip()]
            case Attachment():
                text, images = self._output(entry)
                return [_tagged("attachment", text, name=entry.title), *images]
            case Instruction():
                lead = "" if entry.change == "new" else prompt(__file__, f"file-{entry.change}") + "\n\n"
                return [_tagged("instructions", lead + entry.text, file=entry.path, why=entry.reason)]
            case Summary():
                return [_tagged("summary", entry.text)]
            case _:
                return [_tagged("note", entry.text), *self._pictures()]

    @cached_property
    def images(self) -> list[Json]:
        """Those that are sent."""
        if not getattr(self.entry, "images", None):
            return []
        inner = (each for block in self.blocks for each in _contents(block))
        return [block for block in inner if block["type"] == "image"]

    def _pictures(self) -> list[Json]:
        images: list[Json] = getattr(self.entry, "images", [])
        if not (lost := self.lost_images):
            return images
        counted = "1 image is" if lost == 1 else f"The first {lost} images are"
        return [text_block(_LOST_IMAGES.format(counted)), *images[lost:]]

    @property
    def excerpt(self) -> str:
        """What a quote shows of its text."""
        if not (self.cap and self.cuts):
            return self._capped(self.cap)
        text, parts, at = self.entry.text, [], 0
        for start, end in zip(self.cuts[::2], self.cuts[1::2], strict=True):
            hint = "" if at else f". Recall with id {self.id} returns all of it"
            parts += [text[at:start].strip("\r\n"), f"[… {end - start:,} characters cut{hint} …]"]
            at = end
        return "\n".join(filter(None, [*parts, text[at:].strip("\r\n")]))

    def _capped(self, cap: int) -> str:
        text = getattr(self.entry, "folded", "") or self.entry.text
        return head_and_tail(text, cap, f"Recall with id {self.id} returns all of it") if cap else text

    def _output(self, entry: Result | Attachment) -> tuple[str, list[Json]]:
        if self.form == "dropped":
            return _DROPPED, []
        if self.form == "cleared":
            return f"[Cleared to make room. Recall with id {self.id} returns it.]", []
        if self.is_short and isinstance(entry, Result):
            return entry.short, []
        return self.sent_text, self._pictures()

    def _result(self, entry: Result) -> Json:
        text, images = self._output(entry)
        text = text if text.strip() else "(no output)"
        if entry.is_error and not text.startswith("Error"):
            text = f"Error: {text}"  # Local servers ignore the flag.
        content = [text_block(text), *images] if images else text
        flag = {"is_error": True} if entry.is_error else {}
        return {"type": "tool_result", "tool_use_id": entry.call_id, "content": content, **flag}

    def _reply(self, entry: Reply) -> list[Json]:
        if self.form == "dropped":
            return [text_block(_DROPPED), *({**call, "input": {}} for call in entry.calls)]
        if self.form == "quoted":
            return [text_block(self.excerpt)]
        blocks = [block for block in entry.blocks if self.thinks or "thinking" not in block["type"]]
        if self.form == "cleared":
            return [{**b, "input": self._slimmed(b["input"])} if "input" in b else b for b in blocks]
        return blocks

    def _slimmed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self._slimmed(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [self._slimmed(inner) for inner in value]
        if isinstance(value, str) and len(value) > _BULKY_ARGUMENT:
            return f"[{len(value)} characters, cleared to make room. Recall with id {self.id} returns them.]"
        return value

    @cached_property
    def _parts(self) -> tuple[str, int]:
        """Its text, and the tokens that it costs besides."""
        texts: list[str] = []
        extra = 0
        pending = list(self.blocks)
        for block in pending:
            extra += _IMAGE_TOKENS if block["type"] == "image" else _BLOCK_TOKENS
            content = block.get("content", "")
            if isinstance(content, list):
                pending.extend(content)
            elif block["type"] == "tool_use":
                texts.append(block["name"] + json.dumps(block["input"], ensure_ascii=False))
            else:
                texts.append(content or block.get("text") or block.get("thinking", ""))
        return "\n".join(texts), extra

    @cached_property
    def at_most(self) -> int:
        """A bound on `count` that needs no tokeniser."""
        text, extra = self._parts
        return extra + (len(text) if text.isascii() else len(text.encode("utf-8", "replace")))

    @cached_property
    def _counts(self) -> dict[bool, int]:
        return {}

    def count(self, counter: Counter) -> int:
        """In the counter's units. Counted once, and once more if the vocabulary arrives later."""
        ready = counter.ready
        if ready not in self._counts:
            text, extra = self._parts
            self._counts[ready] = counter.count(text) + extra
        return self._counts[ready]


def messages_of(items: Iterable[Item]) -> list[Json]:
    messages: list[Json] = []
    for item in items:
        if messages and messages[-1]["role"] == item.role:
            messages[-1]["content"] += item.blocks
        elif item.blocks:
            messages.append({"role": item.role, "content": list(item.blocks)})
    return messages


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def first_line(text: str, width: int = 72) -> str:
    line = " ".join(text[: width * 8].strip().partition("\n")[0].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def _contents(block: Json) -> list[Json]:
    content = block.get("content")
    return content if isinstance(content, list) else [block]


def _as_text(block: Json) -> str:
    if block["type"] == "tool_use":
        return f"[Called {block['name']} with {json.dumps(block['input'], ensure_ascii=False)}]"
    return str(block.get("text", ""))


def _tagged(tag: str, text: str, /, **attributes: str) -> Json:
    opening = " ".join([tag, *(f'{name}="{escape(value)}"' for name, value in attributes.items())])
    body = text.replace(f"</{tag}>", f"<\\/{tag}>")
    return text_block(f"<{opening}>\n{body}\n</{tag}>")

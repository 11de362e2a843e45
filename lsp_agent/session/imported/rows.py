"""The rows of a transcript. Its format may change, so any field may be missing or of another type."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeVar

from lsp_agent.system.json import Json

T = TypeVar("T", str, list[Any], dict[str, Any], int)
LONGEST_LINE = 64 << 20
_LINKED = ("user", "assistant", "attachment", "system")
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:local-command-\w+|system-reminder|ide_\w+|task-notification|teammate-message|bash-\w+"
    r"|user-prompt-submit-hook)[ >]|\[Request interrupted by user)"
)


def rows(file: BinaryIO, start: int = 0) -> Iterator[tuple[int, int, Json]]:
    """Each row with its start and end. A damaged or half-written line is skipped."""
    file.seek(start)
    while line := file.readline(LONGEST_LINE):
        end = start + len(line)
        if row := parsed(line):
            yield start, end, row
        start = end


def parsed(line: bytes) -> Json:
    try:
        row = json.loads(line.decode(errors="replace").lstrip("\ufeff\0"), parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


def get(kind: type[T], value: Any, *keys: str) -> T:
    """The value under these keys, or an empty one if it is missing or not of that kind."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else kind()


def is_linked(row: Json) -> bool:
    """Whether it is a link in the main conversation, and not bookkeeping or a subagent's."""
    return row.get("type") in _LINKED and bool(get(str, row, "uuid")) and not row.get("isSidechain")


def as_blocks(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in get(list, content) if isinstance(block, dict)]


def blocks(row: Json, kind: str) -> list[Json]:
    """Those of that type, in a message or in one that was sent during a turn."""
    attachment = get(dict, row, "attachment")
    is_queued = attachment.get("type") == "queued_command"
    content = attachment.get("prompt") if is_queued else get(dict, row, "message").get("content")
    return [block for block in as_blocks(content) if block.get("type") == kind]


def text_of(row: Json) -> str:
    return "\n\n".join(get(str, block, "text") for block in blocks(row, "text"))


def tagged(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def is_from_user(row: Json) -> bool:
    """Notifications, other agents and Claude Code itself write `user` rows too."""
    if row.get("type") == "attachment":
        row = get(dict, row, "attachment")
        if row.get("commandMode", "prompt") != "prompt":
            return False
    elif row.get("type") != "user" or row.get("isCompactSummary"):
        return False
    return not row.get("isMeta") and get(str, row, "origin", "kind") in ("", "human", "unclassified")


def command_in(row: Json) -> str:
    """The slash command as it was typed, if the row is one."""
    text = text_of(row).lstrip()
    if not (text.startswith("<command-") and (name := tagged(text, "command-name"))):
        return ""
    return f"/{name.removeprefix('/')} {tagged(text, 'command-args')}".strip()


def typed_words(row: Json) -> str:
    """The user's own words in the row, if it has any."""
    if not is_from_user(row):
        return ""
    texts = (get(str, block, "text") for block in blocks(row, "text"))
    return command_in(row) or "\n\n".join(filter(None, map(_typed, texts)))


def _typed(text: str) -> str:
    while text.lstrip().startswith("<system-reminder>"):
        text = text.partition("</system-reminder>")[2].lstrip()
    return text if text.strip() and not _NOT_TYPED.match(text) else ""

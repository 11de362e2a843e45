"""A copy of a conversation for hooks to read, in the lines of Claude Code's transcripts."""

import json
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from lsp_agent.log.entries import Drop, Entry, Prompt, Record, Reply, Result, Rewind, Summary
from lsp_agent.log.log import Log
from lsp_agent.system.files import write_atomic
from lsp_agent.system.json import Json

_KINDS = [kind.__name__ for kind in (Prompt, Reply, Result, Summary)]


class Transcript:
    """It grows at its end, and is written anew only after a rewind or a drop."""

    def __init__(self, log: Log, path: Path, root: Path) -> None:
        self._log, self._path, self._root = log, path, root
        self._written = 0
        self._parent: str | None = None

    def updated(self) -> Path:
        log, path = self._log, self._path
        news = log.get(range(self._written + 1, log.last_id + 1)) if self._written else []
        taken_back = any(isinstance(record.entry, Rewind | Drop) for record in news)
        written, self._written = self._written, 0  # After a failure, it is written anew.
        if written and not taken_back and path.exists():
            with path.open("ab") as file:
                file.write(self._lines(news))
        else:
            self._parent = None
            write_atomic(
                path, self._lines(log.store.of_kinds(log.id, _KINDS) if log.last_id else []), private=True
            )
        self._written = log.last_id
        return path

    def _lines(self, records: list[Record[Entry]]) -> bytes:
        log, lines = self._log, []
        common = {
            "isSidechain": log.parent is not None,
            "sessionId": log.parent or log.id,
            "cwd": str(self._root),
        }
        earliest = next(iter(log.times.values()), time.time())  # The store keeps no times.
        for record in (each for each in records if log.is_visible(each.id)):
            when = datetime.fromtimestamp(log.times.get(record.id, earliest), UTC)
            for index, row in enumerate(_rows(record)):
                own = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{log.id} {record.id} {index}"))
                line = {
                    "parentUuid": self._parent,
                    "type": row["message"]["role"],
                    **row,
                    "uuid": own,
                    "timestamp": when.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                    **common,
                }
                self._parent = own
                # Scripts search for text such as "role":"assistant".
                lines.append(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n")
        return "".join(lines).encode(errors="replace")


def _rows(record: Record[Entry]) -> Iterator[Json]:
    match entry := record.entry:
        case Prompt():
            yield {"message": {"role": "user", "content": entry.text}}
        case Summary():
            yield {"message": {"role": "user", "content": entry.text}, "isCompactSummary": True}
        case Result():
            block = {"type": "tool_result", "tool_use_id": entry.call_id, "content": entry.text}
            yield {"message": {"role": "user", "content": [block | {"is_error": entry.is_error}]}}
        case Reply():
            message = {
                "id": f"msg_{record.id}",
                "type": "message",
                "role": "assistant",
                "model": entry.model,
                "stop_reason": "tool_use" if entry.calls else "end_turn",
                "usage": {
                    "input_tokens": entry.prompt_tokens,
                    "cache_creation_input_tokens": 0,
                    "cache_read_input_tokens": 0,
                    "output_tokens": entry.output_tokens,
                },
            }
            yield from ({"message": message | {"content": [block]}} for block in entry.blocks)

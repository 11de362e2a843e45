"""Finds the conversation in a transcript, which is a tree: rewinds and parallel calls fork it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from lsp_agent.session.imported.rows import blocks, get, is_linked, rows, text_of
from lsp_agent.system.json import Json


@dataclass(frozen=True)
class _Boundary:
    """Where Claude Code compacted."""

    kept: list[str]  # The earlier rows that stayed in its window.
    keeps_start: bool  # "Summarize from here".


@dataclass(frozen=True, slots=True)
class _Link:
    start: int
    parent: str
    previous: str  # The row before it in the file.
    reply: str  # The id of the model's message, which takes a row for each block.
    boundary: _Boundary | None
    is_summary: bool


@dataclass(frozen=True)
class Compacted:
    """Claude Code's window holds this summary in place of all that came before."""

    summary: str


class Chain:
    """Holds only where each row is, so that memory does not grow with the size of the rows."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._links: dict[str, _Link] = {}
        self._results: dict[str, list[int]] = defaultdict(list)
        self._next_block: dict[str, str] = {}
        self.size = 0  # Up to the end of the last whole row.
        self.branch = ""
        last = ""
        for start, self.size, row in rows(file):
            if is_linked(row) and row["uuid"] not in self._links:
                self._add(start, row, last)
                last = row["uuid"]
        self._order = self._walk(last)
        # As in a fork, which begins at its original's last compaction.
        self.lacks_start = bool(self._order and self._links[self._order[0]].boundary)

    def __iter__(self) -> Iterator[tuple[int, Json] | Compacted]:
        """The rows in order, each with its place in the file."""
        cut, summary = self._last_compaction()
        for uuid in self._order:
            if uuid == cut:
                yield Compacted(text_of(self._row(self._links[summary].start)))
            if uuid != summary:
                yield self._links[uuid].start, self._row(self._links[uuid].start)

    def result_of(self, call_id: str, after: int) -> tuple[Json, Json] | None:
        """The row and the block, which may be on another branch. Some servers use an id more than once."""
        start = next((start for start in self._results.get(call_id, ()) if start > after), None)
        row = {} if start is None else self._row(start)
        found = (block for block in blocks(row, "tool_result") if block.get("tool_use_id") == call_id)
        return next(((row, block) for block in found), None)

    def _row(self, start: int) -> Json:
        return next((row for _, _, row in rows(self._file, start)), {})

    def _add(self, start: int, row: Json, previous: str) -> None:
        uuid, parent, boundary = row["uuid"], get(str, row, "parentUuid"), None
        if row.get("subtype") == "compact_boundary":
            kept = get(dict, row, "compactMetadata", "preservedMessages")
            segment = get(dict, row, "compactMetadata", "preservedSegment")
            ends = get(list, kept, "uuids") or [segment.get("headUuid"), segment.get("tailUuid")]
            earlier = [each for each in ends if isinstance(each, str) and each in self._links]
            boundary = _Boundary(earlier, (kept or segment).get("anchorUuid") == uuid)
            # After a partial compaction, `logicalParentUuid` skips the later part.
            ending = previous if boundary.keeps_start else earlier[-1] if earlier else ""
            parent = ending or get(str, row, "logicalParentUuid") or previous
        reply = get(str, row, "message", "id") if row["type"] == "assistant" else ""
        if reply and parent in self._links and self._links[parent].reply == reply:
            self._next_block[parent] = uuid
        for block in blocks(row, "tool_result"):
            self._results[get(str, block, "tool_use_id")].append(start)
        self._links[uuid] = _Link(start, parent, previous, reply, boundary, bool(row.get("isCompactSummary")))
        self.branch = get(str, row, "gitBranch") or self.branch

    def _walk(self, uuid: str) -> list[str]:
        """From the newest row back. Where a parent is lost or closes a cycle, the row before stands in."""
        back: dict[str, None] = {}
        while uuid and uuid not in back:
            back[uuid] = None
            link = self._links[uuid]
            is_sound = not link.parent or (link.parent in self._links and link.parent not in back)
            uuid = link.parent if is_sound else link.previous
        order = []
        for uuid in reversed(back):
            order.append(uuid)
            while (uuid := self._next_block.get(uuid, "")) and uuid not in back:
                order.append(uuid)
        return order

    def _last_compaction(self) -> tuple[str, str]:
        """The first row that stayed in the window, and the summary's row."""
        summary = ""
        for uuid in reversed(self._order):
            link = self._links[uuid]
            if link.is_summary:
                summary = uuid
            elif link.boundary and summary and not link.boundary.keeps_start:
                stayed = {uuid, *link.boundary.kept}
                return next(each for each in self._order if each in stayed), summary
            elif link.boundary:
                summary = ""
        return "", ""

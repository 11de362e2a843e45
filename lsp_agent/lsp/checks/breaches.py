"""The breaches that the open buffers add, as diagnostics."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from lsprotocol import types

from lsp_agent.checks.breaches import Breach, Comparison, compare, reading, without_moved
from lsp_agent.checks.check import Check
from lsp_agent.checks.matcher import Matcher
from lsp_agent.checks.sources import source_line
from lsp_agent.lsp.checks.baseline import Baseline
from lsp_agent.lsp.checks.moves import ClosedFiles
from lsp_agent.lsp.diagnostics import SOURCE
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.freshness import BOM, essence
from lsp_agent.lsp.lines import Lines
from lsp_agent.workspace.diff import shared_start
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.head import Heads

MAX_SHOWN = 200  # In one file.
_TOP = types.Range(types.Position(0, 0), types.Position(0, 0))


@dataclass(frozen=True)
class _Result:
    content: Lines
    before: str
    checks: Mapping[Check, Path]  # With the name under which each covers the file.
    matcher: Matcher
    found: Comparison


class Breaches:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._heads, self._closed = Heads(), ClosedFiles()
        self._baselines: dict[Document, Baseline] = {}
        self._results: dict[Document, _Result] = {}

    def opened(self, document: Document) -> None:
        self._baselines[document] = Baseline(document, self._heads)

    def closed(self, document: Document) -> None:
        self._baselines.pop(document, None)
        self.forget(document)

    def files_changed(self) -> None:
        self._closed.forget()

    def forget(self, document: Document) -> None:
        self._results.pop(document, None)

    async def update(self, document: Document, checks: Sequence[Check], matcher: Matcher) -> bool:
        """Whether any of the checks covers the file."""
        covering = {
            check: path
            for path in dict.fromkeys((document.name, document.path))
            for check in (*reading(checks, path), *_protecting(checks, path))
        }
        if not covering or not (baseline := self._baselines.get(document)):
            self.forget(document)
            return False
        before, content, last = await baseline.text(), document.content, self._results.get(document)
        if last and (last.content, last.before, last.checks) == (content, before, covering):
            return True
        found, after = Comparison(), content.text.removeprefix(BOM)
        for path in dict.fromkeys(covering.values()) if essence(before) != essence(after) else ():
            own = [check for check in covering if covering[check] == path]
            part = await compare(matcher, own, path, before, after)
            found.added += [*(Breach(check, path) for check in _protecting(own, path)), *part.added]
            found.removed += part.removed
            found.unchecked |= part.unchecked
        if document.is_open:
            self._results[document] = _Result(content, before, covering, matcher, found)
        return True

    async def diagnostics(self, buffers: Mapping[Path, str]) -> dict[str, list[types.Diagnostic]]:
        """By URI. Code that was moved from one file to another is old."""
        results = dict(self._results)
        owners = {id(each): document for document, result in results.items() for each in result.found.added}
        added = [breach for result in results.values() for breach in result.found.added]
        removed = [breach for result in results.values() for breach in result.found.removed]
        new: dict[Document, list[Breach]] = {}
        places: dict[Check, tuple[Path, int] | None] = {}
        if added:
            removed += await self._removed_from_closed(results)
            for breach in (await asyncio.to_thread(without_moved, added, removed))[0]:
                new.setdefault(owners[id(breach)], []).append(breach)
            broken = {breach.check for breach in added}
            places = await asyncio.to_thread(lambda: {check: _place_of(check, buffers) for check in broken})
        links = {check: self._link(*place) for check, place in places.items() if place}
        return {
            document.uri: [*_new(result, new.get(document, []), links), *_unchecked(result.found)]
            for document, result in results.items()
        }

    async def _removed_from_closed(self, results: Mapping[Document, _Result]) -> list[Breach]:
        by_repository: dict[Path, list[_Result]] = {}
        for document, result in results.items():
            if any(each.match for each in result.found.added) and (top := repository_root(document.path)):
                by_repository.setdefault(top, []).append(result)
        open_files, removed = {document.path for document in self._documents}, []
        for top, own in by_repository.items():
            checks = {check for result in own for check in result.checks if check.reads_text}
            head = await self._heads.of(top / ".git")
            removed += await self._closed.removed(top, head, checks, own[0].matcher, open_files)
        return removed

    def _link(self, file: Path, line: int) -> types.Location:
        start = types.Position(line, 0)
        return types.Location(self._documents.uri(file), types.Range(start, start))


def _protecting(checks: Sequence[Check], path: Path) -> list[Check]:
    return [check for check in checks if check.kind == "forbid_edit" and check.covers(path)]


def _place_of(check: Check, buffers: Mapping[Path, str]) -> tuple[Path, int] | None:
    return source_line(check, buffers) or ((check.file, 0) if check.file else None)


def _new(
    result: _Result, breaches: Sequence[Breach], links: Mapping[Check, types.Location]
) -> list[types.Diagnostic]:
    if not breaches:
        return []
    # A match counts lines by LF alone, and after the BOM. The editor may not.
    text = result.content.text.removeprefix(BOM)
    rows = text.split("\n")
    starts = list(accumulate((len(row) + 1 for row in rows), initial=len(result.content.text) - len(text)))
    rows = [row.removesuffix("\r") for row in rows]
    diagnostics = []
    for breach in sorted(breaches, key=lambda each: each.match.line if each.match else -1)[:MAX_SHOWN]:
        if match := breach.match:
            # Only its first line, since a match may be a whole function.
            line = min(match.line, len(rows) - 1)  # A notebook's cell may have more lines than its file.
            start = match.column
            end = match.end_column if match.end_line == line else max(start, len(rows[line]))
        else:
            last = essence(text).count("\n")
            line, start = min(shared_start(essence(result.before).split("\n"), rows), last), 0
            end = len(rows[line])
        where = result.content.range(starts[line] + start, starts[line] + end)
        diagnostics.append(_diagnostic(breach.check, where, links.get(breach.check)))
    return diagnostics


def _diagnostic(check: Check, where: types.Range, rule: types.Location | None) -> types.Diagnostic:
    found = types.Diagnostic(where, check.rule, types.DiagnosticSeverity.Warning, check.name, source=SOURCE)
    if rule:
        found.code_description = types.CodeDescription(f"{rule.uri}#L{rule.range.start.line + 1}")
        found.related_information = [types.DiagnosticRelatedInformation(rule, "The rule is written here.")]
    return found


def _unchecked(found: Comparison) -> list[types.Diagnostic]:
    return [
        types.Diagnostic(
            _TOP,
            f"The check {check.name} was skipped for this file: {reason}.",
            types.DiagnosticSeverity.Information,
            check.name,
            source=SOURCE,
        )
        for check, reason in found.unchecked.items()
    ]

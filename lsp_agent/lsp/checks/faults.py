"""What is wrong in the checks' own files, as diagnostics."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from lsprotocol import types

from lsp_agent.checks.check import Check
from lsp_agent.checks.files import CheckFiles, Fault, is_check_file
from lsp_agent.checks.sources import MAX_BYTES, lost_source
from lsp_agent.lsp.diagnostics import SOURCE
from lsp_agent.lsp.documents import Document, Documents
from lsp_agent.lsp.freshness import BOM
from lsp_agent.lsp.lines import Lines
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.text import read_text

_SOURCE_KEY = re.compile(r"""\ufeff?["']?source["']?\s*:""")


class Faults:
    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._typed: dict[Document, tuple[Lines, Check | Fault | None]] = {}

    def closed(self, document: Document) -> None:
        self._typed.pop(document, None)

    async def diagnostics(
        self, files: CheckFiles, documents: Sequence[Document], buffers: Mapping[Path, str]
    ) -> dict[str, list[types.Diagnostic]]:
        """By URI. Those of `documents` are about their buffers, and the others about the disk."""
        typed = {each.path: await self._read(files, each) for each in documents if is_check_file(each.name)}
        faults = [fault for fault in files.latest.faults if real(fault.path) not in typed]
        checks = [check for check in files.latest.checks if check.file and real(check.file) not in typed]
        faults += [each for each in typed.values() if isinstance(each, Fault)]
        checks += [each for each in typed.values() if isinstance(each, Check)]
        found: dict[str, list[types.Diagnostic]] = {}

        def add(file: Path, where: types.Range, message: str, severity: int, code: str) -> None:
            diagnostic = types.Diagnostic(where, message, types.DiagnosticSeverity(severity), code)
            diagnostic.source = SOURCE
            found.setdefault(self._documents.uri(file), []).append(diagnostic)

        for fault in faults:
            where = _whole_line(self._content(fault.path), fault.line)
            add(fault.path, where, fault.message, types.DiagnosticSeverity.Error, "bad-check")
        if sourced := [check for check in checks if check.source]:
            lost = await asyncio.to_thread(lambda: [lost_source(check, buffers) for check in sourced])
            for check, message in zip(sourced, lost, strict=True):
                if message and check.file and check.file.exists():  # A buffer may outlive its file.
                    content = self._content(check.file)
                    line = next((n for n, text in enumerate(content.lines) if _SOURCE_KEY.match(text)), 0)
                    where = _whole_line(content, line)
                    add(check.file, where, message, types.DiagnosticSeverity.Warning, "lost-source")
        return found

    async def _read(self, files: CheckFiles, document: Document) -> Check | Fault | None:
        content, known = document.content, self._typed.get(document)
        if not known or known[0] is not content:
            known = content, await files.check_in(document.name, content.text.removeprefix(BOM))
            if document.is_open:
                self._typed[document] = known
        return known[1]

    def _content(self, file: Path) -> Lines:
        if document := self._documents.at(file):
            return document.content
        with suppress(FileNotFoundError, UserError):
            return self._documents.lines(read_text(file, MAX_BYTES))
        return self._documents.lines("")


def _whole_line(content: Lines, line: int) -> types.Range:
    """YAML reports what is left open at the end of the text, where an editor may have no line."""
    line = next((n for n in range(min(line, len(content.lines)), 0, -1) if content.line(n).strip()), 0)
    return types.Range(content.at(line, 0), content.at(line, len(content.line(line))))

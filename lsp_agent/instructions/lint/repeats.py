"""Rules that stand in two files which load together."""

import re
from collections.abc import Iterator

from lsp_agent.instructions.lint.findings import Finding, Replace
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.page import Page, Span
from lsp_agent.instructions.walk import InstructionFile

MIN_WORDS = 3


def repeat_findings(subject: Subject) -> Iterator[Finding]:
    if subject.skipped:
        return
    elsewhere: dict[str, tuple[InstructionFile, int]] = {}
    for file in subject.walk.files:
        if not subject.is_self(file.path):
            for words, first, _ in _statements(subject.walk.page_of(file)):
                elsewhere.setdefault(words, (file, first))
    for words, first, end in _statements(subject.page):
        if words in elsewhere:
            other, line = elsewhere[words]
            message = f"This repeats {subject.shown(other.path)}:{line + 1}, which loads with it."
            removal = Replace("Remove the repeated rule", subject.path, Span(first, 0, 0), "", end_line=end)
            fixes = [removal] if _covers(other, subject) else []
            yield Finding(subject.path, subject.page.whole(first), "repeated-rule", message, fixes=fixes)


def _covers(other: InstructionFile, subject: Subject) -> bool:
    """Whether all who get this file get the other too. A team-mate lacks your user and local files."""
    if subject.personal:
        return False
    shared = other.path.is_relative_to(subject.walk.top) and other.path.name != "CLAUDE.local.md"
    return other.kind != "rule" and (shared or subject.path.name == "CLAUDE.local.md")


def _statements(page: Page) -> Iterator[tuple[str, int, int]]:
    """Each list item, and each run of lines that ends a sentence, without its markup."""
    importing = {found.span.line for found in page.imports}
    for block in page.blocks:
        if block.kind != "p" or block.text.startswith("|"):
            continue
        first, pending = block.first, []
        for number, line in enumerate(block.text.split("\n"), block.first):
            pending.append(line)
            if number == block.end - 1 or line.rstrip(" *_").endswith((".", "!", "。")):
                text = " ".join(re.sub(r"[*`]", "", " ".join(pending)).lower().split())
                long_enough = len(text.split()) >= MIN_WORDS or (not text.isascii() and len(text) >= 10)
                if long_enough and not text.endswith(":") and first not in importing and not _preamble(text):
                    yield text.rstrip(".!。"), first, number + 1
                first, pending = number + 1, []


def _preamble(text: str) -> bool:
    """Generated files all begin by saying what they are."""
    return text.startswith("this file ")

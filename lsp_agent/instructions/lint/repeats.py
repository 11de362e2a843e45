"""Rules that stand in two files which load together."""

from collections.abc import Iterator
from itertools import islice

from lsp_agent.instructions.lint.findings import Finding, Replace
from lsp_agent.instructions.lint.statements import statements
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.page import Span
from lsp_agent.instructions.walk import InstructionFile


def repeat_findings(subject: Subject) -> Iterator[Finding]:
    if subject.skipped:
        return
    for words, first, end in statements(subject.page):
        elsewhere = (place for place in subject.stage.stating(words) if not subject.is_self(place[0].path))
        for other, line in islice(elsewhere, 1):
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

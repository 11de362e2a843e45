"""What the linter finds, and the ways to mend it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lsp_agent.instructions.page import Span

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Replace:
    """Put text in the place of a span, or of all from its start to `end_line`."""

    title: str
    path: Path
    span: Span
    text: str
    end_line: int | None = None


@dataclass(frozen=True)
class Ignore:
    """Add the file's name to the `.gitignore` beside it."""

    title: str


@dataclass(frozen=True)
class Trust:
    """Open the trust question, with this line in it."""

    want: str
    title: str = "Review this project's trust request"


Fix = Replace | Ignore | Trust


@dataclass(frozen=True)
class Finding:
    path: Path
    span: Span
    code: str
    message: str
    severity: Severity = "warning"
    fixes: Sequence[Fix] = ()

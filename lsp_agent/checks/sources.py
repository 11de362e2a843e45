"""Finds a check's rule in the file that its `source` names."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.instructions.imports import locate
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.text import read_text

MAX_BYTES = 1 << 20
SOURCE_SUFFIXES = (".md", ".mdc", ".markdown", ".rst", ".txt")

# A `source` may also be an address or free text, such as "the review of March".
_FILE = re.compile(rf"(?i)(?!\w+://)(.+?(?:{'|'.join(map(re.escape, SOURCE_SUFFIXES))}))(?::\d+|#.*)?")
_LINE_END = re.compile(r"\r\n?|\n")
_COMMENT = re.compile(r"<!--.*?(?:(-->)|\Z)", re.DOTALL)
_MARKERS = re.compile(r"^(?:\s*+(?:>|(?:[-*+]|\d{1,9}[.)]|\[[ x]\])(?=\s)))*+")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff"  # Scripts in which a line may wrap anywhere.
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+|[=+<>&%$@^]+")


def source_file(check: Check) -> Path | None:
    found = _FILE.fullmatch(check.source.strip())
    return locate(found[1], check.base) if found and "\0" not in found[1] else None


def rule_line(rule: str, text: str) -> int | None:
    """The line, from 0, on which the rule's words begin. Case, punctuation and Markdown do not count.

    A rule may start with the heading that it stands under, as in "Never: use tabs".
    """
    line, item = _line_of(rule, text), rule.partition(": ")[2]
    return _line_of(item, text) if line is None and len(item.split()) > 1 else line


def _line_of(rule: str, text: str) -> int | None:
    wanted = "".join(_lines_of(rule))
    if not wanted:
        return None
    words, starts = _index(text)
    wanted += " "
    # A line that begins with the rule goes before one that only holds its words, as in "Do not use tabs".
    first = next((start for start in starts if words.startswith(wanted, start)), None)
    at = words.find(wanted) if first is None else first
    return bisect_right(starts, at) - 1 if at >= 0 else None


def source_line(check: Check, buffers: Mapping[Path, str] | None = None) -> tuple[Path, int] | None:
    """Where the rule is written. `buffers` holds texts that stand for files, by real path."""
    if not (file := source_file(check)):
        return None
    try:
        line = rule_line(check.rule, _read(file, buffers))
    except (FileNotFoundError, UserError):
        return None
    return None if line is None else (file, line)


def lost_source(check: Check, buffers: Mapping[Path, str] | None = None) -> str:
    """What to tell the user if the check's `source` no longer holds its rule. Otherwise empty."""
    if not (file := source_file(check)) or _is_someone_elses(check, file):
        return ""
    try:
        if rule_line(check.rule, _read(file, buffers)) is not None:
            return ""
        fault = f"{check.source} no longer has this rule"
    except FileNotFoundError:
        fault = f"{check.source} does not exist"
    except UserError:
        return ""
    return f"{fault}, but the check still applies. Update its `rule` or `source`, or delete it."


def _is_someone_elses(check: Check, file: Path) -> bool:
    """A shared check may come from its author's personal file, which is another file for everyone else."""
    is_shared = check.file is not None and not check.file.is_relative_to(claude_folder())
    return is_shared and (file.name == "CLAUDE.local.md" or check.source.startswith(("~", "/")))


def _read(file: Path, buffers: Mapping[Path, str] | None) -> str:
    text = (buffers or {}).get(real(file))
    return read_text(file, MAX_BYTES) if text is None else text


@lru_cache(maxsize=16)
def _index(text: str) -> tuple[str, list[int]]:
    """The words, with a space before each and after the last, and where each line's begin."""
    lines, starts = _lines_of(text), [0]
    for line in lines[:-1]:
        starts.append(starts[-1] + len(line))
    return "".join(lines) + " ", starts


def _lines_of(text: str) -> list[str]:
    text = _LINE_END.sub("\n", unicodedata.normalize("NFC", text.removeprefix("\ufeff")).casefold())
    text = _COMMENT.sub(lambda found: "\n" * found[0].count("\n") if found[1] else found[0], text)
    plain = (_LINK_TARGET.sub(" ", _MARKERS.sub("", line)) for line in text.split("\n"))
    return ["".join(f" {word}" for word in _WORD.findall(line)) for line in plain]

"""A shell word: its value once quotes are gone, and the files that its wildcards stand for."""

import os
import re
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from lsp_agent.permissions.file_rules import MAX_WALKED, TooMany
from lsp_agent.system.paths import native_path

MAX_BRACE_FORMS = 256
_WILDCARD = re.compile(r"\\.|([*?[])", re.DOTALL)


@dataclass(frozen=True)
class Word:
    text: str  # What is only known when it runs stands as it was written.
    source: str
    known: bool = True
    printable: bool = True  # Unknown, perhaps, but printing it gives nothing away.
    pattern: str | None = field(default=None, repr=False)  # With quoted characters escaped.

    @classmethod
    def plain(cls, text: str) -> "Word":
        return cls(text, text)


def quoted(text: str) -> str:
    """Text as a piece of a pattern that stands for itself."""
    return re.sub(r"[\\*?[\]{},~]", r"\\\g<0>", text)


def words_of(pattern: str, source: str, known: bool, printable: bool) -> list[Word]:
    """The words that a pattern becomes once braces and `~` are expanded."""
    forms = [pattern]
    bare = re.sub(r"\\.", "", pattern, flags=re.DOTALL)
    braced = bare[bare.find("{") : bare.rfind("}")] if "{" in bare and "}" in bare else ""
    if "," in braced or re.search(r"\{[^{}]*\.\.", braced):
        # Good enough to find a denied file, but not vouched for as what the shell will do.
        forms, known, printable = _brace_forms(pattern), False, False
    words = []
    for form in forms:
        if form == "~" or form.startswith("~/"):
            form = quoted(Path.home().as_posix()) + form[1:]
        elif form.startswith("~") or re.match(r"\w+\+?=(~|.*:~)", form):
            known = False
        is_glob = any(match[1] for match in _WILDCARD.finditer(form))
        words.append(Word(_unescaped(form), source, known, printable, form if is_glob else None))
    return words


def _brace_forms(pattern: str) -> list[str]:
    import bracex

    if len(pattern) > 1000:
        return [pattern]
    try:
        forms = bracex.iexpand(pattern, keep_escapes=True, limit=MAX_BRACE_FORMS)
        return [form for form in islice(forms, MAX_BRACE_FORMS) if form] or [pattern]
    except (bracex.ExpansionLimitException, RecursionError, ValueError):
        return [pattern]


def _unescaped(pattern: str) -> str:
    return re.sub(r"\\(.)", r"\1", pattern, flags=re.DOTALL)


def expand(word: Word, cwd: Path) -> list[Word]:
    """The word as the command will get it. Raises `TooMany`."""
    if word.pattern is None:
        return [word]
    from wcmatch import fnmatch

    found, seen = [""], 0
    for index, piece in enumerate(word.pattern.split("/")):
        found = [f"{path}/" for path in found] if index else found
        if not any(match[1] for match in _WILDCARD.finditer(piece)):
            found = [path + _unescaped(piece) for path in found]
            continue
        if len(re.findall(r"\*+", piece)) > 4:
            raise TooMany
        matches = []
        for path in found:
            try:
                # Before version 5.2, bash lets `.*` match `..`.
                names = ["..", *os.listdir(native_path(path, cwd))]  # noqa: PTH208
            except (OSError, ValueError):
                continue
            if (seen := seen + len(names)) > MAX_WALKED:
                raise TooMany
            matches += [path + name for name in sorted(fnmatch.filter(names, piece, flags=fnmatch.FORCEUNIX))]
        found = matches
    existing = [path for path in found if os.path.lexists(native_path(path, cwd))]
    return [Word(path, word.source, word.known, word.printable) for path in existing or [word.text]]

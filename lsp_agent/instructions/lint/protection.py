"""Turns "do not touch `legacy/`" into a deny rule, since an instruction is only advice."""

import re

from lsp_agent.instructions.imports import FILE_SUFFIXES, locate
from lsp_agent.instructions.lint.subject import Subject
from lsp_agent.instructions.page import MASK, Page
from lsp_agent.instructions.shelf import is_folder, present

_FORBIDS = re.compile(
    r"\b(?:do not|don['’]?t|never|must not|mustn['’]t|should not|shouldn['’]t|not to|avoid)[\s*_]+"
    r"(?:(?:ever|be|manually|directly)\s+|hand[- ])*"
    r"(?:touch|edit|modif|chang|alter|overwrit|write (?:to|in))\w*"
    r"|\b(?:off[- ]limits|read[- ]only|frozen|hands off|no (?:changes|edits) (?:to|in))\b",
    re.IGNORECASE,
)
# What follows is the alternative or the exception, and must stay editable.
_CLAUSE_END = re.compile(
    r";|[.!?]\s|\s[-–—(]|—|\b(?:instead|use|edit|change|run|see|unless|except|without|but|because|since|from|by)\b",
    re.IGNORECASE,
)
# "`legacy/` is old: do not touch it" names its path first.
_NO_OBJECT = re.compile(r"\s*(?:$|[^\w\s\0]|(?:it|them|this|these|those|by|manually|directly|and)\b)")
_WORD = re.compile(rf"{MASK}+|[^\s{MASK},;:()\"']+")


def deny_rules(subject: Subject, line: int) -> list[str]:
    """The `Edit(…)` rules that would enforce that line."""
    page = subject.page
    if not subject.imports_load or not (prose := page.prose.get(line)) or len(prose) > 2000:
        return []
    stretches = []
    if forbids := _FORBIDS.search(prose):
        stretches = [_clause(prose, forbids.end())]
        if _NO_OBJECT.match(prose, forbids.end()):
            stretches.append(_clause(prose, _item_start(prose), forbids.start()))
    elif _under_prohibition(page, line):
        stretches = [_clause(prose, _item_start(prose))]
    for start, end in stretches:
        words = [page.lines[line][word.start() : word.end()] for word in _WORD.finditer(prose, start, end)]
        if rules := [rule for word in words if (rule := _rule(subject, word))]:
            return list(dict.fromkeys(rules))
    return []


def _item_start(prose: str) -> int:
    return len(prose) - len(prose.lstrip(" \t-*+.)0123456789"))


def _clause(prose: str, start: int, end: int | None = None) -> tuple[int, int]:
    end = len(prose) if end is None else end
    stop = _CLAUSE_END.search(prose, start, end)
    return start, stop.start() if stop else end


def _under_prohibition(page: Page, line: int) -> bool:
    """Whether the line is an item of a list whose heading or lead-in forbids edits."""
    for number in range(line, max(-1, line - 100), -1):
        text = page.lines[number]
        if text.strip() and not re.match(r"\s*(?:[-*+]|\d+[.)])\s", text):
            return number < line and bool(_FORBIDS.search(text))
    return False


def _rule(subject: Subject, word: str) -> str | None:
    quoted = word.startswith("`")
    name = word.strip("` ") if quoted else re.sub(r"^\*\*(.+)\*\*$", r"\1", word.rstrip(".!?"))
    name = name.removeprefix("./").removeprefix("@")
    if not re.fullmatch(r"[\w.*/\[\]+ -]*\w[\w.*/\[\]+ -]*", name) or ".." in name:
        return None
    path = locate(name.lstrip("/"), subject.base)
    is_glob = "*" in name and ("/" in name or "." in name)
    anchored = present(path) and (quoted or "/" in name or "." in name)
    looks_so = " " not in name and (name.endswith("/") or is_glob or path.suffix in FILE_SUFFIXES)
    if not (anchored or looks_so) or not path.is_relative_to(subject.root):
        return None
    ending = "/**" if name.endswith("/") or is_folder(path) else ""
    if anchored or "/" in name.rstrip("/"):
        pattern = f"/{path.relative_to(subject.root).as_posix()}"
    elif subject.base == subject.root:
        pattern = f"**/{path.name}"
    else:
        pattern = f"/{subject.base.relative_to(subject.root).as_posix()}/**/{path.name}"
    return "Edit({})".format(re.sub(r"[\[\]]", r"\\\g<0>", pattern) + ending)

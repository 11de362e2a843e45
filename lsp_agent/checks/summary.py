"""A check in plain words, and a name for it."""

import re
from collections.abc import Callable, Container, Iterator
from itertools import count
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.parsing import fields_of
from lsp_agent.system.files import shown, within

_FILLER = re.compile(
    "a|all|always|an|and|any|are|be|do|each|every|for|has|have|i|in|is|it|must|needs?|of|on|our|please|should"
    "|that|the|this|to|we|with|write|your?"
)
_MAX_NAME = 40


def effect(check: Check, root: Path, quoted: Callable[[str], str] = "`{}`".format) -> str:
    """What it does, as a sentence. A command is never cut short, since saving a check trusts it."""
    where = place(check, root, quoted)
    inside = f" in {where}" if where else ""
    fate = "reported" if check.warns else "refused"
    match check.kind:
        case "forbid_edit":
            return f"Changes to {where} are {fate}."
        case "forbid_command":
            return f"Commands that match {quoted(check.value)} are {fate}."
        case "require_success":
            return f"{quoted(check.value)} must pass before a turn that changed files{inside} ends."
        case "forbid_text":
            return f"New text{inside} that matches {quoted(check.value)} is {fate}."
    rule = fields_of(check)["forbid_code"]
    if isinstance(rule, dict) and list(rule) == ["pattern"] and isinstance(rule["pattern"], str):
        return f"New code{inside} that matches {quoted(rule['pattern'])} is {fate}."
    return f"New code{inside} that breaks it is {fate}."


def place(check: Check, root: Path, quoted: Callable[[str], str] = str) -> str:
    """The files that it covers. Empty for the whole project."""
    folder = quoted(f"{shown(check.base, root)}/") if check.base != root and within(check.base, root) else ""
    return " under ".join(filter(None, [", ".join(map(quoted, check.paths)), folder]))


def free_name(wanted: str, rule: str, taken: Container[str]) -> str:
    """One that is safe as a file's name and as a command's argument."""
    words = (
        _words(wanted.removesuffix(".yml"))
        or [word for word in _words(rule) if not _FILLER.fullmatch(word)][:4]
    )
    stem = "-".join(words)[:_MAX_NAME].strip("-") or "check"
    return next(name for name in numbered(stem) if name not in taken)


def numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub("['\u2019]", "", text.lower()))

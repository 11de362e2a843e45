"""Breaches in words, for the model and for the user."""

from collections.abc import Callable, Iterable
from pathlib import Path

from lsp_agent.checks.breaches import Breach
from lsp_agent.checks.check import Check
from lsp_agent.system.files import shown

_LISTED = 10
_NAMED = 3


def by_check(breaches: Iterable[Breach]) -> dict[Check, list[Breach]]:
    groups: dict[Check, list[Breach]] = {}
    for breach in breaches:
        groups.setdefault(breach.check, []).append(breach)
    return groups


def heading(check: Check) -> str:
    return f'The rule "{check.rule}" (check {check.name})'


def listing(breaches: Iterable[Breach], root: Path, may_quote: Callable[[Breach], bool]) -> str:
    """Each rule, with the lines that break it."""
    lines = []
    for check, own in by_check(breaches).items():
        lines.append(f"{heading(check)}:")
        for breach in own[:_LISTED]:
            quote = f": {breach.match.shown}" if breach.match and may_quote(breach) else ""
            lines.append(f"{place(breach, root)}{quote if breach.match else ' must not change'}")
        lines += [f"and {len(own) - _LISTED:,} more"] if own[_LISTED:] else []
    return "\n".join(lines)


def places(breaches: list[Breach], root: Path) -> str:
    names = list(dict.fromkeys(place(breach, root) for breach in breaches))
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else "")


def place(breach: Breach, root: Path) -> str:
    return shown(breach.path, root) + (f":{breach.match.line + 1}" if breach.match else "")

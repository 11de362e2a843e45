"""The breaches that a change to a file adds and removes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.matcher import Failure, Matcher, Pattern, Spans
from lsp_agent.checks.notebooks import unquoted
from lsp_agent.checks.pairing import Lines, Match, Untouched, pair, pair_moved
from lsp_agent.system.languages import is_notebook, language_of
from lsp_agent.workspace.diff import differences


@dataclass(frozen=True)
class Breach:
    check: Check
    path: Path
    match: Match | None = None  # None for `forbid_edit`.


@dataclass
class Comparison:
    added: list[Breach] = field(default_factory=list)
    removed: list[Breach] = field(default_factory=list)
    unchecked: dict[Check, str] = field(default_factory=dict)  # With why.
    pairs: list[Iterable[tuple[Breach, Breach]]] = field(default_factory=list)  # Seldom needed, so lazy.

    @cached_property
    def kept(self) -> dict[Breach, Breach]:
        """Each old breach, and where it is now."""
        return dict(chain.from_iterable(self.pairs))


def reading(checks: Sequence[Check], path: Path) -> list[Check]:
    """Those that look at this file's text."""
    is_code = language_of(path) is not None or is_notebook(path)
    return [c for c in checks if c.reads_text and (is_code or c.kind == "forbid_text") and c.covers(path)]


async def compare(
    matcher: Matcher, checks: Sequence[Check], path: Path, before: str | None, after: str | None
) -> Comparison:
    """By the checks that read text. With no `before`, every match is added."""
    if not (checks := reading(checks, path)):
        return Comparison()
    old, new = await asyncio.gather(*(matches_in(matcher, checks, path, text) for text in (before, after)))
    if not any(old[1]) and not any(new[1]):
        return Comparison()
    return await asyncio.to_thread(_compare, checks, path, *old, *new)


async def matches_in(
    matcher: Matcher, checks: Sequence[Check], path: Path, text: str | None
) -> tuple[str, list[Spans | Failure]]:
    """The text with plain line ends, and what each check matches in it."""
    patterns, text = [(check.kind, check.value) for check in checks], (text or "").replace("\r\n", "\n")
    if text and is_notebook(path):
        return await _matches_in_notebook(matcher, patterns, text)
    return text, await matcher.find(patterns, text, language_of(path)) if text else [[] for _ in patterns]


async def _matches_in_notebook(
    matcher: Matcher, patterns: Sequence[Pattern], text: str
) -> tuple[str, list[Spans | Failure]]:
    notebook = await asyncio.to_thread(unquoted, text)
    in_text = [each for each in patterns if each[0] != "forbid_code"]
    in_code = [each for each in patterns if each[0] == "forbid_code" and notebook.language]
    results = await matcher.find(in_text, notebook.text, None)
    results += await matcher.find(in_code, notebook.code, notebook.language)
    found = dict(zip(in_text + in_code, results, strict=True))
    return notebook.text, [found.get(pattern, []) for pattern in patterns]


def _compare(
    checks: Sequence[Check],
    path: Path,
    before: str,
    old_spans: Sequence[Spans | Failure],
    after: str,
    new_spans: Sequence[Spans | Failure],
) -> Comparison:
    result, regions = Comparison(), differences(before.split("\n"), after.split("\n"))
    old_lines, new_lines = Lines(before), Lines(after)
    untouched = Untouched(before, after)

    def kept(check: Check, was: Spans, now: Spans) -> Iterator[tuple[Breach, Breach]]:
        is_code = check.kind == "forbid_code"
        for old, new in zip(old_lines.matches(was, is_code), new_lines.matches(now, is_code), strict=True):
            yield Breach(check, path, old), Breach(check, path, new)

    for check, was, now in zip(checks, old_spans, new_spans, strict=True):
        if isinstance(was, Failure) or isinstance(now, Failure):
            failure = now if isinstance(now, Failure) else was
            if isinstance(failure, Failure) and not failure.is_invalid:  # Or it is for another language.
                result.unchecked[check] = failure.reason
            continue
        if untouched.holds_all(was, now):
            result.pairs.append(kept(check, was, now))
            continue
        is_code = check.kind == "forbid_code"
        old, new = old_lines.matches(was, is_code), new_lines.matches(now, is_code)
        pairs = pair(old, new, regions)
        paired = set(pairs.values())
        result.pairs.append(kept(check, [was[at] for at in pairs], [now[at] for at in pairs.values()]))
        result.removed += [Breach(check, path, match) for at, match in enumerate(old) if at not in pairs]
        result.added += [Breach(check, path, match) for at, match in enumerate(new) if at not in paired]
    return result


def without_moved(added: Sequence[Breach], removed: Sequence[Breach]) -> tuple[list[Breach], list[Breach]]:
    """What is left of each, once the breaches that only went from one place to another cancel out."""
    groups: dict[Check, tuple[dict[int, Match], dict[int, Match]]] = defaultdict(lambda: ({}, {}))
    for side, breaches in enumerate((removed, added)):
        for at, breach in enumerate(breaches):
            if breach.match:
                groups[breach.check][side][at] = breach.match
    pairs: dict[int, int] = {}
    for old, new in groups.values():
        old_at, new_at = list(old), list(new)
        pairs |= {old_at[i]: new_at[j] for i, j in pair_moved([*old.values()], [*new.values()]).items()}
    arrived = set(pairs.values())
    return (
        [breach for at, breach in enumerate(added) if at not in arrived],
        [breach for at, breach in enumerate(removed) if at not in pairs],
    )

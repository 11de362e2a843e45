"""The patterns of a rule's `paths`: gitignore's, with braces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lsp_agent.system.errors import UserError
from lsp_agent.system.paths import pattern_readings
from lsp_agent.system.spelling import USUALLY_IGNORED, folded

MAX_EXPANSIONS = 1000
MAX_LENGTH = 1000
MAX_WILDCARDS = 8  # Each one multiplies the time that a failing match can take.
_BRACKET = re.compile(r"(?<!\\)[\[\]]")


@dataclass(frozen=True)
class Glob:
    written: str
    negated: bool
    patterns: Sequence[str]  # With braces expanded.
    expressions: Sequence[re.Pattern[str]]

    def matches(self, relative: str) -> bool:
        """Takes a path with forward slashes; a folder ends in one."""
        relative = folded(relative) if USUALLY_IGNORED else relative
        return any(expression.search(relative) for expression in self.expressions)


def compile_glob(written: str, budget: int = MAX_EXPANSIONS, *, restricts: bool = False) -> Glob:
    """One that `restricts` also holds if it is written with Windows's separators."""
    import bracex
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    if len(written) > MAX_LENGTH:
        raise UserError(f"is longer than {MAX_LENGTH:,} characters")
    text = written.removeprefix("!")
    try:
        # To bracex a limit of 0 is no limit.
        patterns = [
            pattern
            for reading in (pattern_readings(text) if restricts else [text])
            for pattern in bracex.expand(reading, keep_escapes=True, limit=max(budget, 1))
        ]
    except (bracex.ExpansionLimitException, RecursionError):
        raise UserError(f"takes the rule past {MAX_EXPANSIONS:,} patterns once braces are expanded") from None
    if any(len(re.findall(r"\*+", pattern)) > MAX_WILDCARDS for pattern in patterns):
        raise UserError(f"has more than {MAX_WILDCARDS} wildcards")
    patterns += [each for pattern in patterns for each in _with_literal_brackets(pattern)]
    patterns = [re.sub(r"^\./", "/", pattern) for pattern in patterns]
    try:
        compiled = [
            GitIgnoreSpecPattern(folded(each) if USUALLY_IGNORED else each).regex for each in patterns
        ]
    except (ValueError, re.error):
        compiled = []
    if not (expressions := [regex for regex in compiled if regex]):
        raise UserError("is not a valid pattern")
    return Glob(written, written.startswith("!"), patterns, expressions)


def _with_literal_brackets(pattern: str) -> set[str]:
    """Web frameworks name files so: `app/[id]/page.tsx`, `app/[id]/*.[jt]s`, `pages/[slug].tsx`."""
    folders, slash, name = pattern.rpartition("/")
    literal = _BRACKET.sub(r"\\\g<0>", folders) + slash
    return {literal + name, literal + _BRACKET.sub(r"\\\g<0>", name)} - {pattern}


def deciding(globs: Sequence[Glob], relative: str) -> Glob | None:
    """The pattern that takes the path in, unless a later `!` pattern takes it out again."""
    last = next((glob for glob in reversed(globs) if glob.matches(relative)), None)
    return last if last and not last.negated else None


def excluded_by(patterns: Sequence[str], absolute: str) -> str | None:
    """The first of the `claudeMdExcludes` globs that matches."""
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX
    for pattern in patterns:
        try:
            compile_glob(pattern)
        except UserError:
            continue
        if glob.globmatch(absolute.lstrip("/"), pattern.lstrip("/"), flags=flags | glob.BRACE):
            return pattern
    return None

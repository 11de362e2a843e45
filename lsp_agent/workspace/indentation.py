"""Translates the indentation that an edit was written with into the file's own."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice, pairwise

_INDENT = re.compile(r"^[ \t]*(?=\S)", re.MULTILINE)
_LINES_SAMPLED = 2000
_UNITS = ("\t", "  ", "   ", "    ", "        ")

Pair = tuple[str, str]  # A line's indentation in the edit, and in the file.
Rule = Callable[[str], str | None]


def translation(
    pairs: Sequence[Pair], wanted: Collection[str], text: str, *, may_shift: bool, proven: bool
) -> dict[str, str] | None:
    """The file's indentation for each wanted one. None if the lines nest differently, or it is unclear.

    `proven` asks that one rule explain all the pairs, even if no other indentation is wanted.
    """
    known = dict(pairs)
    ordered = sorted(known.items(), key=lambda pair: _width(pair[0]))
    if len(known) != len(set(pairs)) or any(_width(a[1]) >= _width(b[1]) for a, b in pairwise(ordered)):
        return None
    if all(written == actual for written, actual in pairs):
        return {indent: indent for indent in wanted}
    if not proven and known.keys() >= set(wanted):
        return known
    for rule in _rules(known, {*known, *wanted}, _unit(known.values(), text), may_shift, proven):
        found = {indent: result for indent in {*known, *wanted} if (result := rule(indent)) is not None}
        if known.items() <= found.items() and found.keys() >= set(wanted):
            return found
    return None


def _rules(
    known: Mapping[str, str], used: Collection[str], unit: str, may_shift: bool, proven: bool
) -> Iterator[Rule]:
    """The likeliest first."""
    written, actual = min(known.items(), key=lambda pair: _width(pair[0]))
    # With a shift, a line further out than any known one may be meant either way.
    if may_shift and not all(indent.startswith(written) for indent in used):
        if _is_shift(known, used, unit):
            return
        may_shift = False
    steps = [b[len(a) :] for a, b in pairwise(sorted(used, key=_width))]
    if unit and may_shift and (own := min(steps, key=len, default="")) in _UNITS:
        start, target = _levels(written, own), _levels(actual, unit)
        if start is not None and target is not None and (own != _UNITS[-1] or start == target):
            yield _scaled(own, unit, target - start)
    same_steps = all(_levels(indent[len(written) :], unit or " ") is not None for indent in used)
    same_kind = len(set("".join([*used, *known.values()]))) == 1
    if may_shift and (same_steps or (same_kind and len(known) > 1 and not proven)):
        yield lambda indent: actual + indent[len(written) :]
    for own in _UNITS if unit else ():
        yield _scaled(own, unit, 0)


def _is_shift(known: Mapping[str, str], used: Collection[str], unit: str) -> bool:
    """Whether the edit may be in the file's own style, and only moved sideways."""
    shifts = {len(actual) - len(written) for written, actual in known.items()}
    return len(shifts) == 1 and all(unit and _levels(each, unit) is not None for each in used)


def _scaled(own: str, unit: str, shift: int) -> Rule:
    return lambda indent: None if (levels := _levels(indent, own)) is None else unit * (levels + shift)


def _levels(indent: str, unit: str) -> int | None:
    levels = len(indent) // len(unit)
    return levels if indent == unit * levels else None


def _unit(matched: Collection[str], text: str) -> str:
    """One level of the file's indentation, or "" if the file does not show it."""
    if any("\t" in indent for indent in matched):
        return "\t"
    indents = (found[0] for found in islice(_INDENT.finditer(text), _LINES_SAMPLED))
    steps = Counter(b[len(a) :] for a, b in pairwise(indents) if b != a and b.startswith(a))
    return next((step for step, _ in steps.most_common() if step in _UNITS), "")


def _width(indent: str) -> int:
    return len(indent.expandtabs())

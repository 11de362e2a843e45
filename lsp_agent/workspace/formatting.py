"""Tells a formatter's work from an edit, in any language, and lays old lines out to fit new ones."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from lsp_agent.workspace.diff import Region

# All but what formatters add and remove: white space, quotes, commas, semicolons, parentheses, backslashes.
TOKEN = re.compile(r"""\w+|[^\w\s"'`,;()\\]""")
# What formatters respell, and one spelling for each.
SPELLINGS = [
    (re.compile(r"""\{["'] ["']\}|\b[uU](?=["'])|/(?=>)"""), ""),
    (re.compile(r"([=:<(])\s*\|(?!\|)"), r"\1"),  # The bar before a union's first member.
    (re.compile(r"(?<![\w.])0(?=\.\d)"), ""),
    (re.compile(r"(?<=\d)\.0*(?![\w.])|(?<=\.\d)0+\b"), ""),
]
CASELESS = re.compile(r"""#[0-9A-Fa-f]{3,8}\b|\b\d\w*|\b[BFRbfr]{1,2}(?=["'])""")
WORD = re.compile(r"\w+")
PROSE_WORD = re.compile(r"[^\W_]+")
INDENT_REACH = 200  # How many lines away a line's siblings and parents are looked for.


def wording(lines: Iterable[str]) -> list[str]:
    """The text without its formatting."""
    text = CASELESS.sub(lambda found: found[0].lower(), "\n".join(lines))
    for pattern, spelling in SPELLINGS:
        text = pattern.sub(spelling, text)
    return TOKEN.findall(text)


def is_reworded(old: Sequence[str], new: Sequence[str], prose: bool) -> bool:
    """Whether they differ in more than formatting and order. In Markdown, only the words count."""
    if prose:
        return PROSE_WORD.findall(" ".join(old)) != PROSE_WORD.findall(" ".join(new))
    return wording(old) != wording(new) and sorted(filter(None, old)) != sorted(filter(None, new))


def resembles(lines: Iterable[str], others: Iterable[str]) -> bool:
    """Whether most of their words are among those of the others."""
    words, known = (WORD.findall(" ".join(each)) for each in (lines, others))
    return not words or 2 * sum(map(set(known).__contains__, words)) > len(words)


def has_word(line: str) -> bool:
    return WORD.search(line) is not None


def is_filler(lines: Iterable[str]) -> bool:
    return not any(map(TOKEN.search, lines))


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def formatters_reach(
    start: int,
    opens: bool,
    own: Sequence[Region],
    before: Iterable[Region],
    after: Iterable[Region],
    old: Sequence[str],
    new: Sequence[str],
) -> tuple[list[Region], list[Region]]:
    """Of the changes that run up to a hunk and on from it, those that a formatter made because of it.

    The hunk begins at `start`, and `opens` or closes a block. `own` are the changes within it. The others
    come nearest first.
    """

    def sides(region: Region) -> tuple[Sequence[str], Sequence[str]]:
        return old[region.start : region.end], new[region.new_start : region.new_end]

    def is_padding(region: Region) -> bool:
        """Only the alignment differs, or the comma at the end."""
        one, other = ([(indent(line), _unpadded(line)) for line in side] for side in sides(region))
        return one == other

    def is_layout(region: Region) -> bool:
        one, other = sides(region)
        return is_padding(region) or wording(one) == wording(other)

    def is_rewrapped(region: Region) -> bool:
        one, other = (sum(bool(line.strip()) for line in side) for side in sides(region))
        return one != other and is_layout(region)

    left, right = list(takewhile(is_layout, before)), list(takewhile(is_layout, after))
    run = [*reversed(left), *own]
    first = next((region for region in run if region.start <= start and all(sides(region))), None)
    # A statement that is wrapped anew moves its other lines. If it starts further in, its block has moved.
    is_shifted = first and indent(old[first.start]) != indent(new[first.new_start])
    if not is_shifted and (opens or any(map(is_rewrapped, [*run, *right]))):
        return left, right
    return list(takewhile(is_padding, left)), list(takewhile(is_padding, right))


def _unpadded(line: str) -> str:
    return re.sub("-{3,}", "---", " ".join(line.split())).rstrip(",;")


def indentation_near(
    sides: Iterable[range], old: Sequence[str], partners: Mapping[int, str]
) -> dict[str, str]:
    """How each level is indented now, by the nearest siblings and parents on each side of some old lines.

    `partners` has the present text of each old line that has changed: nothing, if it is gone.
    """
    levels: dict[str, str] = {}
    for places in sides:
        depth = None
        for at in places[:INDENT_REACH]:
            level, now = indent(old[at]), partners.get(at, old[at])
            if now.strip() and (depth is None or len(level) < depth):
                levels.setdefault(level, indent(now))
                if not (depth := len(level)):
                    break
    return levels


def reindented(lines: Iterable[str], levels: Mapping[str, str]) -> list[str]:
    def moved(line: str) -> str:
        level = max(filter(line.startswith, levels), key=len, default=None)
        return line if level is None or not line.strip() else levels[level] + line.removeprefix(level)

    return list(map(moved, lines))

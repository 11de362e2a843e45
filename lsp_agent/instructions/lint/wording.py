"""Whether a page's words claim that a path is in this project now."""

import re
from bisect import bisect_right
from functools import cached_property

from lsp_agent.instructions.lint import phrases
from lsp_agent.instructions.page import MASK, Page, Span

REACH = 300  # Characters on either side of a path that are read.

_PLACEHOLDER = re.compile(
    r"""path/to | owner/repo | \.\.\.
    | (?i: (?<![a-z]) (?:foo|bar|baz|qux|xxx+|xyz|nnn+|yyyy\w*|acme) (?![a-z]) )
    | (?i: (?<![a-z]) (?:name|filename|your|my|some|slug|thing|whatever) (?![a-z]) )
    | (?i: (?:add|new|other) [-_]? (?:feature|module|file|page|component) )
    | (?:[Mm]y|[Yy]our|[Ss]ome|Example|Foo|Xxx) [A-Z]  # myStore
    | [a-z] (?:Name|Foo|Xxx|Thing) \b                  # ComponentName
    | \b[A-Z]\b | [A-Z]{2,}[_/]                        # phase-N, TICKET_ID
    | (?:^|/) (?:file|example|feature(?:[-_][a-z1])?) (?:\.[\w.]+|/) $""",
    re.VERBOSE,
)
_MADE_BY_TOOLS = re.compile(
    r"""(?:^|/) (?:
        node_modules|dist|build|out|outputs?|target|bin|obj|vendor|coverage|tmp|temp|logs?
        | venv|generated|__pycache__
        | \. (?!github/|claude/(?:rules|skills|agents|commands)/) \w[^/]*  # Any other hidden name.
    ) (?:/|$) | \.local\b""",
    re.VERBOSE,
)
_UNREAL = (phrases.EXAMPLE, phrases.SOMETIMES_THERE)
_NOT_HERE = (*_UNREAL, phrases.MADE_LATER, phrases.GONE, phrases.ELSEWHERE, phrases.NO_PATH)
_THIS_REPOSITORY = re.compile(r"\b(?:this|the) (?:repo|repository|container|bucket)\b", re.IGNORECASE)
_SAMPLE_PAGE = re.compile(r"\bthis (?:file )?is an? (?:example|sample|template)\b", re.IGNORECASE)
_OTHER_ROOT = re.compile(r"`(?:~/|\$\{?\w+\}?/|/(?:etc|var|opt|usr|home|tmp|srv|Users)/|\.\./|%\w+%)")
_ITEM = re.compile(r"(\s*)(?:[-*+]|\d+[.)])\s")
_ENGLISH = re.compile(r"\b(?:the|and|of|to|is|for|with|are|when|use)\b", re.IGNORECASE)
_NOT_ENGLISH = re.compile(r"[^\W\0-\x7f]{1,5}|\b(?:de|la|les?|el|en|que|para|dans|und|der|die|di|che|yang)\b")


def is_made_up(name: str) -> bool:
    return bool(_PLACEHOLDER.search(name))


def is_made_by_tools(name: str) -> bool:
    return bool(_MADE_BY_TOOLS.search(name))


class Wording:
    def __init__(self, page: Page) -> None:
        self._page = page

    def is_unreal(self, span: Span) -> bool:
        """Its sentence gives it as an example, or as something that is there only at times."""
        return any(kind.found(*sides) for sides in self._around(span) for kind in _UNREAL)

    def doubts(self, span: Span) -> bool:
        """That, or it is made later, gone already, or elsewhere."""
        return (
            self._is_sample
            or self._context(span)[0]
            or any(kind.found(*sides) for sides in self._around(span) for kind in _NOT_HERE)
        )

    def has_other_root(self, span: Span) -> bool:
        """Its line or its introduction names a place outside the project, where it may start."""
        before = self._page.lines[span.line][: span.start][-2 * REACH :]
        introduction = (self._page.lines[number][-REACH:] for number in self._context(span)[1])
        return any(_OTHER_ROOT.search(text) for text in (before, *introduction))

    @cached_property
    def is_english(self) -> bool:
        """If not, most words that would raise a doubt are not understood."""
        prose = " ".join(self._page.prose.values())
        return len(_NOT_ENGLISH.findall(prose)) <= len(_ENGLISH.findall(prose))

    @cached_property
    def _is_sample(self) -> bool:
        return bool(_SAMPLE_PAGE.search(self._page.body[:REACH]))

    def _context(self, span: Span) -> tuple[bool, list[int]]:
        return self._contexts[self._block_number(span)]

    def _block_number(self, span: Span) -> int:
        return bisect_right(self._page.blocks, span.line, key=lambda block: block.first) - 1

    @cached_property
    def _contexts(self) -> list[tuple[bool, list[int]]]:
        """For each block: whether a heading above it raises a doubt, and the lines that introduce it."""
        found = []
        headings: dict[str, bool] = {}
        leading: dict[int, int] = {}  # By the indent of a list item; -1 for a paragraph.
        for block in self._page.blocks:
            if block.kind not in ("p", "html"):
                # The title names the whole page, which is seldom all an example or a plan.
                headings = {kind: doubt for kind, doubt in headings.items() if "h1" < kind < block.kind}
                headings[block.kind], leading = phrases.HEADINGS.found(block.text), {}
            line = self._page.lines[block.first]
            item = _ITEM.match(line)
            indent = len(item[1]) if item else 0 if line.lstrip().startswith(("|", ">")) else -1
            leading = {outer: number for outer, number in leading.items() if outer < indent}
            found.append((any(headings.values()), list(leading.values())))
            if block.text.rstrip("*_").endswith((":", "：")):
                leading[indent] = block.end - 1
        return found

    def _around(self, span: Span) -> list[tuple[str, str]]:
        """The text before and after it: in its sentence, and in the lines that introduce it."""
        prose, line = self._page.prose, self._page.prose[span.line]
        before, after = line[max(0, span.start - REACH) : span.start], line[span.end : span.end + REACH]
        if not line.lstrip().startswith("|"):  # The words of a table's row end with the row.
            block = self._page.blocks[self._block_number(span)]
            if span.line > block.first:
                before = f"{prose[span.line - 1][-REACH:]} {before}"
            if span.line + 1 < block.end:
                after = f"{after} {prose[span.line + 1][:REACH]}"
        stop = r"(?<!e\.g)(?<!\bex)(?<!z\.B)[.!?]\s|。"
        sentence = re.split(stop, before)[-1], re.split(stop, after)[0]
        sides = [sentence, *((prose[number][-REACH:], "") for number in self._context(span)[1])]
        return [(_plain(before), _plain(after)) for before, after in sides]


def _plain(text: str) -> str:
    """Without code, and without "this repository", which names no other place."""
    return _THIS_REPOSITORY.sub("here", text.replace(MASK, " "))

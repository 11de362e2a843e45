"""Whether a page's words claim that a path is in this project now."""

import re
from bisect import bisect_right
from functools import cached_property

from lsp_agent.instructions.page import MASK, Page, Span

REACH = 300  # Characters on either side of a path that are read.

_PLACEHOLDER = re.compile(
    r"path/to|owner/repo|\.\.\.|(?i:(?<![a-z])(?:foo|bar|baz|qux|xxx+|xyz|nnn+|yyyy\w*|name|your|my|some|slug"
    r"|thing|whatever|acme|filename)(?![a-z])|(?:add|new|other)[-_]?(?:feature|module|file|page|component))"
    r"|(?:[Mm]y|[Yy]our|[Ss]ome|Example|Foo|Xxx)[A-Z]|[a-z](?:Name|Foo|Xxx|Thing)\b|\b[A-Z]\b|[A-Z]{2,}[_/]"
    r"|(?:^|/)(?:file|example|feature(?:[-_][a-z1])?)(?:\.[\w.]+|/)$"
)
_MADE_BY_TOOLS = re.compile(
    r"(?:^|/)(?:node_modules|dist|build|out|outputs?|target|bin|obj|vendor|coverage|tmp|temp|logs?|venv"
    r"|generated|__pycache__|\.(?!github/|claude/(?:rules|skills|agents|commands)/)\w[^/]*)(?:/|$)|\.local\b"
)
# In these, `\0` stands for the path. Words that must come before it would, after it, say what the file does.
_ILLUSTRATION = (
    r"\b(?:e\.g|eg|ex|such as|like|for (?:instance|example)|imagin\w*|suppos\w*|hypothetical"
    r"|ejemplos?|exemplos?|exemples?|esempio|beispiel\w*|z\. ?b|например|пример)\b(?=[^|]*\0)"
    r"|\b(?:examples?|syntax|format|form|say|good|bad|wrong|(?:in)?correct)\W*\0"
    r"|(?:\bexamples?\W{0,2}:|[❌✗例]|예[:시]|比如|如[:：\s])(?=.*\0)"
    r"|\0.*\b(?:for (?:instance|example)|is (?:just |only )?an example|made.up|hypothetical|fictional)\b"
)
_CONDITION = (
    r"\b(?:optional(?:ly)?|exists?|temporar\w+|transient|ephemeral|on demand|at run ?time|not yet"
    r"|only (?:while|during|after|until|once|present|there|appears?)"
    r"|while (?:\w+ ){0,4}(?:under|in) (?:review|progress)"
    r"|if any|if there|(?:if|when|where) (?:\w+ ){0,2}(?:present|missing|absent|found|available))\b"
    r"|\b(?:appears?|present|there|lives?|kept|holds?)\b.*\b(?:only (?:when|if)|until|while|during)\b"
    r"|存在|있으면|있다면|\b(?:exist[ea]\w*|vorhanden|существу\w+)\b"
)
_OTHER_TIME_OR_PLACE = (
    r"\b(?:created|generated|produced|emitted|planned|future|upcoming|upstream|former(?:ly)?|previously"
    r"|deprecated|used to|no longer|todo|removed|deleted|moved|renamed|retired|replaced|gone|branch(?:es)?"
    r"|if needed|(?:will|would) (?:be|go|live|hold|contain)|gitignored|untracked|siblings?)\b"
    r"|\b(?:other|separate|external|parent) (?:repos|repositories|projects?|checkouts?|director\w+)\b"
    r"|(?<!this )(?<!the )\b(?:repo|repository|container|bucket)\b"
    r"|\b(?:(?:creat|generat|produc|emit|output|scaffold|prefix|example|endpoint)\w*"
    r"|instead of|rather than|there is no|a new|the old|(?:not|never|\w+n.t) add|(?:look|check|search) for"
    r"|(?:writ|sav|cop|buil|compil|install|append|mov)\w+ .*\b(?:to|into))\b(?=.*\0)"
    r"|\b(?:not|no|never|as|or|was|write|add)\W*\0"
    r"|\0[\s*]*(?:or|was|were|had|subdirectory|subfolder|imports?|prefix|namespace|tags?|labels?|urls?)\b"
    r"|作成|生成|削除|廃止|予定|创建|新建|删除|생성|삭제|\b(?:cr[eé]e?[ar]r?|criar?|erstell\w+|созда\w+)\b"
)
_UNREAL = re.compile(f"{_ILLUSTRATION}|{_CONDITION}", re.IGNORECASE)
_NOT_HERE = re.compile(f"{_UNREAL.pattern}|{_OTHER_TIME_OR_PLACE}", re.IGNORECASE)
_NOT_HERE_HEADING = re.compile(
    r"\b(?:example|plan|roadmap|future|todo|branch|output|generated|history|changelog|pending|propos|removed"
    r"|deprecated|next steps|reserved|ejemplo|exempl|beispiel|пример)|例|예시",
    re.IGNORECASE,
)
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
        return any(_UNREAL.search(text) for text in self._around(span))

    def doubts(self, span: Span) -> bool:
        """That, or it is made later, gone already, or elsewhere."""
        return (
            self._is_sample
            or self._context(span)[0]
            or any(_NOT_HERE.search(text) for text in self._around(span))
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
                headings[block.kind], leading = bool(_NOT_HERE_HEADING.search(block.text)), {}
            line = self._page.lines[block.first]
            item = _ITEM.match(line)
            indent = len(item[1]) if item else 0 if line.lstrip().startswith(("|", ">")) else -1
            leading = {outer: number for outer, number in leading.items() if outer < indent}
            found.append((any(headings.values()), list(leading.values())))
            if block.text.rstrip("*_").endswith((":", "：")):
                leading[indent] = block.end - 1
        return found

    def _around(self, span: Span) -> list[str]:
        """Its sentence and the lines that introduce it, with a mask in its place."""
        prose, line = self._page.prose, self._page.prose[span.line]
        before, after = line[max(0, span.start - REACH) : span.start], line[span.end : span.end + REACH]
        if not line.lstrip().startswith("|"):  # The words of a table's row end with the row.
            block = self._page.blocks[self._block_number(span)]
            if span.line > block.first:
                before = f"{prose[span.line - 1][-REACH:]} {before}"
            if span.line + 1 < block.end:
                after = f"{after} {prose[span.line + 1][:REACH]}"
        stop = r"(?<!e\.g)(?<!\bex)(?<!z\.B)[.!?]\s|。"
        parts = re.split(stop, before)[-1], re.split(stop, after)[0]
        sentence = MASK.join(part.replace(MASK, " ") for part in parts)
        return [sentence, *(prose[n][-REACH:].replace(MASK, " ") + MASK for n in self._context(span)[1])]

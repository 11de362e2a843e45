"""One Markdown file, parsed: what the model gets of it, and where its prose, code and imports are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from lsp_agent.instructions import front_matter

MASK = "\0"  # Stands in for code and comments, so that columns stay true. It is not white space.

MAX_PARSED = 500_000  # Characters. More than this fills a window, and would hold up the server to parse.
MAX_IMPORTS = 500

_IMPORT = re.compile(r"(?<!\S)([*_]{0,3})@((?:\\ |[^\s\0，。、；：！？）」])+)")
_OPENER = re.compile(r"\\[`<\\]|`+|<!--")
TRAILING = ".,;:!?)]}>'\"*”’…"


@dataclass(frozen=True)
class Span:
    """A stretch of one line. Lines and columns count code points from 0."""

    line: int
    start: int
    end: int

    def holds(self, line: int, column: int) -> bool:
        return line == self.line and self.start <= column <= self.end


@dataclass(frozen=True)
class Import:
    name: str
    span: Span  # From the `@` to the end of the name.


@dataclass(frozen=True)
class Block:
    """A heading, a paragraph (also that of a list item or a table) or raw HTML."""

    kind: str  # `h1` to `h6`, `p` or `html`.
    first: int
    end: int
    text: str


class Page:
    """Each part is worked out when it is first needed: most files never need the Markdown parser."""

    def __init__(self, source: str) -> None:
        self._source = source
        self.front, self.body = front_matter.split(source)

    @cached_property
    def lines(self) -> list[str]:
        return re.split(r"\r\n|\r|\n", self._source)

    @cached_property
    def text(self) -> str:
        """Without front matter and block comments."""
        if "<!--" not in self.body:
            return self.body.strip()
        kept, position = [], self.front.lines
        for block in self.blocks:
            if block.kind == "html":
                kept += self.lines[position : block.first]
                if rest := _without_comments(self._source_of(block)):
                    kept.append(rest)
                position = block.end
        return "\n".join(kept + self.lines[position:]).strip()

    @cached_property
    def blocks(self) -> list[Block]:
        from markdown_it import MarkdownIt

        parser = MarkdownIt("commonmark", {"maxNesting": 60}).disable(["inline", "text_join"])
        whole_lines = (
            self.body if len(self.body) <= MAX_PARSED else self.body[:MAX_PARSED].rpartition("\n")[0]
        )
        tokens = parser.parse(whole_lines)
        found = []
        for index, token in enumerate(tokens):
            if token.map and token.type in ("inline", "html_block"):
                kind = tokens[index - 1].tag if token.type == "inline" else "html"
                first, end = (line + self.front.lines for line in token.map)
                found.append(Block(kind, first, end, token.content))
        return found

    @cached_property
    def prose(self) -> dict[int, str]:
        """The lines outside code blocks, by number, with inline code and comments masked."""
        found: dict[int, str] = {}
        for block in self.blocks:
            found.update(enumerate(mask_code(self._source_of(block)).split("\n"), block.first))
        return found

    @cached_property
    def imports(self) -> list[Import]:
        if not _IMPORT.search(self.body):
            return []
        imports = (
            Import(name.replace("\\ ", " "), Span(number, found.end(1), found.start(2) + len(name)))
            for number, line in self.prose.items()
            for found in _IMPORT.finditer(line)
            if (name := found[2].partition("#")[0].rstrip(TRAILING + found[1]))
        )
        return list(islice(imports, MAX_IMPORTS))

    @cached_property
    def cut(self) -> str:
        """What the limits leave undone, if anything."""
        if len(self.imports) == MAX_IMPORTS:
            return f"only its first {MAX_IMPORTS} `@` names are tried as imports"
        if len(self.body) > MAX_PARSED and ("<!--" in self.body or _IMPORT.search(self.body)):
            return f"imports and comments are handled only in its first {MAX_PARSED:,} characters"
        return ""

    def code_spans(self, line: int) -> Iterator[tuple[str, Span]]:
        """The inline code on a line, without its backticks."""
        for masked in re.finditer(f"{MASK}+", self.prose.get(line, "")):
            code = self.lines[line][masked.start() : masked.end()]
            if code.startswith("`") and code.endswith("`") and (text := code.strip("` ")):
                start = masked.start() + code.index(text)
                yield text, Span(line, start, start + len(text))

    def whole(self, line: int) -> Span:
        return Span(line, 0, len(self.lines[line]))

    def locate(self, text: str, line: int) -> Span:
        """Where the text is on that line, or else the whole line."""
        start = self.lines[line].find(text)
        return Span(line, start, start + len(text)) if start >= 0 else self.whole(line)

    def section(self, title: re.Pattern[str]) -> str:
        """What stands under the first heading with that title."""
        headings = [block for block in self.blocks if block.kind not in ("p", "html")]
        for index, heading in enumerate(headings):
            if title.match(heading.text):
                end = next(
                    (later.first for later in headings[index + 1 :] if later.kind <= heading.kind), None
                )
                return "\n".join(self.lines[heading.end : end]).strip()
        return ""

    def _source_of(self, block: Block) -> str:
        return "\n".join(self.lines[block.first : block.end])


def mask_code(text: str) -> str:
    """The text with code spans and HTML comments masked. Takes linear time however many are left open."""
    last_closer = {run[0]: run.start() for run in re.finditer("`+", text)} | {"<!--": text.rfind("-->")}
    pieces, position, search_from = [], 0, 0
    while opener := _OPENER.search(text, search_from):
        search_from = opener.end()
        if last_closer.get(opener[0], -1) < opener.end():
            continue
        closer = "-->" if opener[0] == "<!--" else f"(?<!`)`{{{len(opener[0])}}}(?!`)"
        if not (closing := re.compile(closer).search(text, opener.end())):
            continue
        pieces += [
            text[position : opener.start()],
            re.sub(r"[^\n]", MASK, text[opener.start() : closing.end()]),
        ]
        position = search_from = closing.end()
    return "".join(pieces) + text[position:]


def _without_comments(html: str) -> str:
    """Raw HTML without the comments that begin a line. An unclosed one stays, so a typo hides nothing."""
    _, closer, rest = html.rpartition("-->")
    end = len(html) - len(rest.lstrip(" \t")) if closer else 0
    comments = r"^[ \t>*+-]*+(?:<!--(?s:.*?)-->[ \t]*)+\n?"
    return (re.sub(comments, "", html[:end], flags=re.MULTILINE) + html[end:]).strip("\n")

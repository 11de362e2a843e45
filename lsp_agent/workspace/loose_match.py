"""An edit whose old text differs from the file only in white space, or in straight and curly quotes.

The old text, the new text and the file's text are each cut into tokens and the gaps around them. What the
edit leaves alone is taken from the file. Whatever could be read in two ways raises `Unclear`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from lsp_agent.system.lookalikes import plain_spaces, straight_quotes
from lsp_agent.workspace.diff import differences
from lsp_agent.workspace.indentation import translation

_TOKEN = re.compile(r"(\w+|\S)")
_WORD = re.compile(r"\w")
_INSIDE_WORD = re.compile(r"(?<=\w)\w|(?<=\d)\.\d|(?<=\d\.)\d")
# Where a space is a matter of style. In `- -x` or `./ build` it is not.
_OPTIONAL_GAP = re.compile(r"""[,;:(){}\[\]].|.[,;:(){}\[\]]|[\w"'][=+*<>]|[=+*<>][\w"']""")
_STRING = re.compile(r"""(?<!\w)[bfrtuBFRTU]{0,2}'(?:\\.|[^'\\])*'?|"(?:\\.|[^"\\])*"?|`[^`]*`?""")
_LONG_STRING = re.compile(
    r"""(\"{3}|'{3}|`)(?:.*?\1|.*)|<<[-~]?['"]?([A-Z_]+)\b(?:.*?\n\s*\2\b|.*)""", re.DOTALL
)
_CONTRACTION = re.compile(r"(?:(?<=\w\w)|(?<=\bI))'(?=(?:s|t|d|m|re|ve|ll)\b)")
_BREAKS = "Its line breaks differ."
_CHUNK = 4096
_CANDIDATES = 50
_LINE_REACH = 10_000


class Unclear(Exception):
    """Says why a text that nearly matches is not used."""


class LooseEdit(NamedTuple):
    start: int
    end: int
    text: str


class _Cut(NamedTuple):
    tokens: list[str]
    gaps: list[str]  # One before each token, and one after the last.

    @classmethod
    def of(cls, text: str) -> "_Cut":
        parts = _TOKEN.split(text)
        return cls(parts[1::2], parts[::2])

    def gap_starts(self) -> list[int]:
        return [0, *accumulate(len(gap + token) for gap, token in zip(self.gaps, self.tokens, strict=False))]

    def lines(self) -> list[range]:
        """The tokens of each line that has any."""
        starts = [at for at in range(len(self.tokens)) if not at or "\n" in self.gaps[at]]
        return [range(*pair) for pair in zip(starts, [*starts[1:], len(self.tokens)], strict=False)]


def squeezed(text: str) -> str:
    return "".join(straight_quotes(text).split())


def loose_matches(text: str, old: str) -> list[tuple[int, int]]:
    """Spans of the same tokens as `old`, from the first to the last. Line ends are `\\n`."""
    wanted, tokens = squeezed(old), _Cut.of(straight_quotes(old)).tokens
    text = straight_quotes(text)
    chunks = [squeezed(text[at : at + _CHUNK]) for at in range(0, len(text), _CHUNK)]
    whole, totals = "".join(chunks), [0, *accumulate(map(len, chunks))]

    def place(index: int) -> int:
        chunk = bisect_right(totals, index) - 1
        places = [
            at for at, char in enumerate(text[chunk * _CHUNK : (chunk + 1) * _CHUNK]) if not char.isspace()
        ]
        return chunk * _CHUNK + places[index - totals[chunk]]

    spans: list[tuple[int, int]] = []
    at = -1
    for _ in range(_CANDIDATES):
        if not wanted or (at := whole.find(wanted, at + 1)) < 0:
            return spans
        start, end = place(at), place(at + len(wanted) - 1) + 1
        splits_word = any(_INSIDE_WORD.match(text, edge) for edge in (start, end))
        if not splits_word and _TOKEN.findall(text, start, end) == tokens:
            spans.append((start, end))
    return spans if len(spans) > 1 else []  # One might not be the only one.


def loose_edit(text: str, span: tuple[int, int], old: str, new: str) -> LooseEdit:
    if squeezed(old) == squeezed(new):
        raise Unclear("The edit itself changes only white space or quotes, so it must match exactly.")
    return _Merge(text, span, old, new).result()


class _Merge:
    def __init__(self, text: str, span: tuple[int, int], old: str, new: str) -> None:
        self._text = text
        self._old, self._new = _Cut.of(old), _Cut.of(new)
        self._new_text = new
        self._start, self._end = span
        before = text[text.rfind("\n", 0, self._start) + 1 : self._start]
        self._begins_line = not before.strip()
        self._widen()
        self._actual = _Cut.of(text[self._start : self._end])
        self._sources = _aligned(self._old, self._new)

    def result(self) -> LooseEdit:
        self._check_gaps()
        gaps, tokens = self._gaps(), self._tokens()
        merged = "".join(gap + token for gap, token in zip(gaps, [*tokens, ""], strict=True))
        return LooseEdit(self._start, self._end, merged)

    def _widen(self) -> None:
        """Takes in the white space of the file that the old text's first and last gaps stand for."""
        text, (first, last) = self._text, (self._old.gaps[0], self._old.gaps[-1])
        ahead, behind = text[: self._start], text[self._end :]
        before = ahead[len(ahead.rstrip()) :].split("\n")
        after = behind[: len(behind) - len(behind.lstrip())].split("\n")
        lead, trail = first.count("\n"), last.count("\n")
        ends_line = len(after) > 1 or not behind.strip()
        # Line ends that the file lacks do no harm if the edit only passes them on.
        if (lead and not self._begins_line) or (
            lead >= len(before) and self._new.gaps[0].count("\n") != lead
        ):
            raise Unclear(_BREAKS)
        if (trail and not ends_line) or (
            trail >= len(after) and self._new.gaps[-1].count("\n") != trail and behind.strip()
        ):
            raise Unclear(_BREAKS)
        if first or self._begins_line:
            self._start -= len("\n".join(before[-lead - 1 :]))
        if trail and _indent(last):
            if len(after) != trail + 1:
                raise Unclear(_BREAKS)
            self._end += len("\n".join(after))
        elif trail:
            self._end += len("\n".join([*after[:trail], ""] if trail < len(after) else after))
        elif last or ends_line:
            self._end += len(after[0])

    def _check_gaps(self) -> None:
        old, actual, text = self._old, self._actual, self._text
        starts = actual.gap_starts()
        for index in range(1, len(old.tokens)):
            written, found = old.gaps[index], actual.gaps[index]
            if ("\n" in written) != ("\n" in found):
                raise Unclear(_BREAKS)
            if "\n" in written or plain_spaces(written) == plain_spaces(found):
                continue
            at = self._start + starts[index]
            line = text.rfind("\n", 0, at) + 1
            if at - line > _LINE_REACH:
                raise Unclear("The white space that differs may be in a string.")
            if any(string.end() > at for string in _STRING.finditer(text, line, at + 1)):
                raise Unclear("The white space that differs is in a string.")
            if not (written and found) and not _OPTIONAL_GAP.fullmatch(
                old.tokens[index - 1][-1] + old.tokens[index][0]
            ):
                raise Unclear("A space is missing or added where it may matter.")

    def _indents(self) -> dict[str, str]:
        old, new, actual = self._old, self._new, self._actual
        pairs = [(_indent(old.gaps[at]), _indent(actual.gaps[at])) for at in _indented(old) if at]
        wanted = {_indent(new.gaps[at]) for at in _indented(new) if at}
        first = (_indent(old.gaps[0]), _indent(actual.gaps[0]))
        found = None
        if not self._begins_line:
            wanted |= {_indent(new.gaps[0])} if "\n" in new.gaps[0] else set()
            found = translation(pairs, wanted, self._text, may_shift=False, proven=True)
        elif first[0] or "\n" in old.gaps[0] or not first[1]:
            found = translation(
                [first, *pairs], wanted | {self._first_indent()}, self._text, may_shift=True, proven=False
            )
        elif new.tokens and new.gaps[0]:
            pass
        elif pairs:
            # The old text is a block moved to the margin, or it starts at the first word of its line.
            found = translation([first, *pairs], wanted, self._text, may_shift=True, proven=True)
            if found is None:
                found = translation(pairs, wanted, self._text, may_shift=False, proven=True)
        elif not wanted:  # Otherwise new lines may be indented from the margin, or from this line.
            found = {}
        if found is None or (first[0] != first[1] and self._begins_line and self._first_indent() != first[0]):
            raise Unclear("The indentation differs in a way that leaves the new text's unclear.")
        return found

    def _first_indent(self) -> str:
        return _indent((self._new if self._new.tokens else self._old).gaps[0])

    def _gaps(self) -> list[str]:
        old, new, actual, indents = self._old, self._new, self._actual, self._indents()
        if not new.tokens:
            return [self._without_tokens()]
        strings = [found.span() for found in _LONG_STRING.finditer(self._new_text)]
        has_tabs = any(
            "\t" in b and a != b and "\n" not in a
            for a, b in zip(old.gaps[1:-1], actual.gaps[1:-1], strict=True)
        )
        gaps: list[str] = []
        used: set[int] = set()
        for index, (gap, start) in enumerate(zip(new.gaps, new.gap_starts(), strict=True)):
            source = next((at for at in self._counterparts(index) if at not in used), None)
            used.add(-1 if source is None else source)
            if (
                source is not None
                and old.gaps[source] == gap
                and (index in (0, len(new.tokens)) or "\n" not in gap)
            ):
                gaps.append(actual.gaps[source])
            elif "\n" in gap or (not index and self._begins_line):
                head, indent = _head(gap), _indent(gap)
                if source is not None and _head(old.gaps[source]) == head:
                    head = _head(actual.gaps[source])
                result = indents.get(indent, indent) if indent or index < len(new.tokens) else ""
                if not index and indent == _indent(old.gaps[0]) and self._begins_line:
                    result = _indent(actual.gaps[0])
                if (
                    result != indent
                    and any(a < start < b for a, b in strings)
                    and not self._is_kept(index, indent)
                ):
                    raise Unclear("The indentation differs, and the new text has a string of several lines.")
                gaps.append(head + result)
            elif gap and has_tabs:
                raise Unclear("The file has tabs between words, so the new text's spaces are unclear.")
            else:
                gaps.append(gap)
        return gaps

    def _without_tokens(self) -> str:
        """What is left when the new text is blank."""
        old, actual, blank = self._old, self._actual, self._new_text
        if old.gaps[0] or not self._begins_line or ("\n" in old.gaps[-1] and not _indent(old.gaps[-1])):
            return blank
        if _indent(old.gaps[-1]) and "\n" in old.gaps[-1]:  # The next line moves up into this one's place.
            return actual.gaps[0] + blank
        return blank if self._text[self._end : self._end + 1] in ("", "\n") else actual.gaps[0] + blank

    def _is_kept(self, index: int, indent: str) -> bool:
        source = self._sources.get(index)
        return (
            source is not None
            and "\n" in self._old.gaps[source]
            and _indent(self._old.gaps[source]) == indent
        )

    def _counterparts(self, index: int) -> Iterator[int]:
        """The gaps of the old text that this gap of the new one may stand for, the best first."""
        old, new, sources = self._old, self._new, self._sources
        if index in (0, len(new.tokens)):
            yield index and len(old.tokens)
            return
        left, right = sources.get(index - 1), sources.get(index)
        for at in (None if left is None else left + 1, right):
            if at is None or not 0 < at < len(old.tokens):
                continue
            if "\n" in new.gaps[index] or "\n" in old.gaps[at]:
                fits = "\n" in new.gaps[index] and "\n" in old.gaps[at]
            else:  # `x=1` must not turn `x in y` into `xiny`.
                sides = zip(old.tokens[at - 1 : at + 1], new.tokens[index - 1 : index + 1], strict=True)
                fits = bool(old.gaps[at] and self._actual.gaps[at]) or all(
                    a == b or (_WORD.match(a) and _WORD.match(b)) for a, b in sides
                )
            if fits:
                yield at

    def _tokens(self) -> list[str]:
        old, new, actual, sources = self._old, self._new, self._actual, self._sources
        differing = {at for at, token in enumerate(old.tokens) if token != actual.tokens[at]}
        tokens = [
            actual.tokens[sources[at]] if at in sources else token for at, token in enumerate(new.tokens)
        ]
        if not differing:
            return tokens
        unclear = Unclear("Its quotes differ, so it is unclear which kind the new text needs.")
        firsts = {at: line[0] for line in old.lines() for at in line}
        kinds = {old.tokens[at] for at in differing}
        starts = new.gap_starts()
        contractions = {found.start() for found in _CONTRACTION.finditer(self._new_text)}
        apostrophe = next(
            (
                actual.tokens[at]
                for at in differing
                if old.tokens[at] == "'" and _role(old, at) == (True, True)
            ),
            None,
        )
        lines_around = self._text[
            self._text.rfind("\n", 0, self._start) + 1 : (self._text + "\n").find("\n", self._end)
        ]
        for line in new.lines():
            for at in line:
                if (source := sources.get(at)) in differing:
                    # A comment's quotes must not end up in code, nor an apostrophe around a string.
                    first, was = new.tokens[line[0]], old.tokens[firsts[source]]
                    if _role(new, at) != _role(old, source) or (
                        first != was and not (_WORD.match(first) and _WORD.match(was))
                    ):
                        raise unclear
                elif source is None and new.tokens[at] in kinds:
                    if apostrophe and starts[at] in contractions:
                        tokens[at] = apostrophe
                    elif straight_quotes(new.tokens[at]) in lines_around or not differing <= set(
                        sources.values()
                    ):
                        raise unclear
        return tokens


def _aligned(old: _Cut, new: _Cut) -> dict[int, int]:
    """Where each kept token of the new text is in the old. Whole lines are paired first."""
    old_lines, new_lines = old.lines(), new.lines()
    texts = (
        [" ".join(cut.tokens[line.start : line.stop]) for line in lines]
        for cut, lines in ((old, old_lines), (new, new_lines))
    )
    old_starts = [*(line.start for line in old_lines), len(old.tokens)]
    new_starts = [*(line.start for line in new_lines), len(new.tokens)]
    removed: set[int] = set()
    added: set[int] = set()
    for lines in differences(*texts):
        start, new_start = old_starts[lines.start], new_starts[lines.new_start]
        for region in differences(
            old.tokens[start : old_starts[lines.end]], new.tokens[new_start : new_starts[lines.new_end]]
        ):
            removed.update(range(start + region.start, start + region.end))
            added.update(range(new_start + region.new_start, new_start + region.new_end))
    kept = (at for at in range(len(old.tokens)) if at not in removed)
    return {at: next(kept) for at in range(len(new.tokens)) if at not in added}


def _role(cut: _Cut, at: int) -> tuple[bool, bool]:
    """Whether a word touches the token on its left, and on its right."""
    left = at > 0 and not cut.gaps[at] and _WORD.match(cut.tokens[at - 1])
    right = at + 1 < len(cut.tokens) and not cut.gaps[at + 1] and _WORD.match(cut.tokens[at + 1])
    return bool(left), bool(right)


def _indented(cut: _Cut) -> list[int]:
    """The gaps that end in a line's indentation."""
    last = len(cut.tokens)
    return [at for at, gap in enumerate(cut.gaps) if "\n" in gap and (at < last or _indent(gap))]


def _indent(gap: str) -> str:
    return gap[gap.rfind("\n") + 1 :]


def _head(gap: str) -> str:
    return gap[: gap.rfind("\n") + 1]

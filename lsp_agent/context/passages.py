"""Splits a message into what was pasted, what was typed, and what looks like a standing rule.

An editor does not say what was pasted, so this goes by the look of each line. It only sets the order in
which text gives way when there is no room, and in doubt it takes text for typed.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby, pairwise
from typing import NamedTuple

from lsp_agent.context.rule_words import FIRM, MILD
from lsp_agent.system.text import split_lines


class Kind(IntEnum):
    """In the order in which they give way."""

    PASTED = 0
    WORDS_IN_PASTE = 1
    LONG_PROSE = 2  # The middle of more prose than people usually type.
    REQUEST = 3
    MAYBE_RULE = 4
    RULE = 5


class Passage(NamedTuple):
    start: int
    end: int
    kind: Kind


# In characters.
_SHORT_PASTE = 200  # A command or an error message counts as part of the sentence around it.
_LONG_LINE = 400
_LONG_PROSE = 4000
_SENTENCE = 300

_REPEATS = 4  # So many lines of one shape come from a program.
# Of the sentences within a message's pastes, a few may have been typed. Many are the pastes' own.
_FEW, _MANY = 8, 24

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese.
_LETTERS = r"(?:[^\W\d_]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0dff'\u2019-]){1,30}"
_STOP = r"(?:[.!?][\"')*]{0,2}(?=\s|$)|[\u3002\uff01\uff1f\u0964])"
_WORD = re.compile(rf"[(\"'*_¿¡«“„]{{0,3}}(?![-']){_LETTERS}[)\"*_»”.,:;!?]{{0,4}}")
_WORDS = re.compile(rf"(?<![\w/.-])(?:{_LETTERS},? ){{1,60}}{_LETTERS}|[{_UNSPACED}]{{4,}}")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_INLINE_CODE = re.compile(r"`[^`]{1,200}`")
_END = re.compile(_STOP)
_ENDS_SENTENCE = re.compile(rf"(?:{_STOP}|[:\uff1a])$")
_BULLET = r"(?:[-*•]|\d{1,3}[.)]|[a-z]\))[ \t]"
_LIST_ITEM = re.compile(rf"\s*{_BULLET}")
_YAML_ITEM = re.compile(r"\s+- [a-z_]+: ")
_SYNTAX = re.compile(r"[\"']:|[={}\[\]|<>]|\d:\d\d")
_LINE = re.compile(r"\n")
_PARAGRAPH = re.compile(rf"\n(?:\s*\n|(?=[ \t]*{_BULLET}))")
_BOUNDARY = re.compile(
    rf"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!^\d)(?<!^\d\d){_STOP}\s*|{_PARAGRAPH.pattern}", re.MULTILINE
)
_FENCE = re.compile(r"(```+|^~~~+(?=\w*\s*$))(\w*)")
_COMMENT = re.compile(r"\s*(?:#|//|/\*|--|<!--|\"\"\"|;)")
_PROGRAM_OUTPUT = re.compile(
    r"""\W{0,3}(?:\d{4}[-/]\d\d[-/]\d\d[T ,]\s?\d|\d\d:\d\d:\d\d|\w{3}\ +\d+\ \d\d:\d\d
      |(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASSED|FAILED)\b(?!:\ [A-Z][a-z]))
    |\S{1,200}:\d+:|\s+at\ \S+\ ?\(|\s+File\ "|Traceback\ \(|diff\ --git|npm\ (?:ERR|WARN)
    |import\ \S+$|from\ \S+\ import\ |(?:async\ )?(?:def|class|function|func|fn)\ \w+[(:]""",
    re.VERBOSE,
)
_DIGITS = re.compile(r"\d[\da-f]*")
_RUNS = re.compile(b"|".join(re.escape(bytes([kind])) + b"+" for kind in Kind))


@dataclass
class _Line:
    start: int
    text: str
    fenced: bool = False
    repeated: bool = False
    typed: bool = False
    alone: bool = False  # Between blank lines.

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class _Marks:
    """The kind of each character."""

    def __init__(self, length: int) -> None:
        self._kinds = bytearray(length)

    def set(self, start: int, end: int, kind: Kind) -> None:
        self._kinds[start:end] = bytes([kind]) * (end - start)

    def runs(self) -> list[Passage]:
        return [Passage(*run.span(), Kind(run[0][0])) for run in _RUNS.finditer(self._kinds)]


def passages(text: str) -> list[Passage]:
    """They cover the text, in order. What was typed comes a sentence at a time."""
    lines, marks = _lines(text), _Marks(len(text))
    found: list[Passage] = []
    for typed, group in groupby(lines, lambda line: line.typed):
        block = list(group)
        if typed or block[-1].end - block[0].start <= _SHORT_PASTE:
            marks.set(block[0].start, block[-1].end, Kind.REQUEST)
        else:
            found += [words for line in block if not line.repeated for words in _words_within(line)]
    shapes = Counter(_shape(text[start:end]) for start, end, _ in found)
    found = [each for each in found if shapes[_shape(text[each.start : each.end])] < _REPEATS]
    counts = Counter(each.kind for each in found)
    for start, end, kind in found:
        if counts[kind] <= _MANY:
            marks.set(start, end, kind if counts[kind] <= _FEW else min(kind, Kind.WORDS_IN_PASTE))
    _mark_long_prose(text, marks)
    return [
        passage
        for run in marks.runs()
        for passage in (_sentences(text, run) if run.kind == Kind.REQUEST else [run])
    ]


def _shape(text: str) -> str:
    return _DIGITS.sub("0", text.strip()[:_LONG_LINE])


def _lines(text: str) -> list[_Line]:
    lines, at = [], 0
    for each in split_lines(text):
        lines.append(_Line(at, each))
        at += len(each)
    _mark_fenced(lines)
    shapes = Counter(_shape(line.text) for line in lines)
    openings = Counter(_shape(line.text).partition(" ")[0] for line in lines)
    in_diff = follows_typed = False
    for line in lines:
        shape = _shape(line.text)
        in_diff = line.text.startswith("@@ ") or (in_diff and line.text[0] in "+- \\")
        line.fenced |= in_diff
        line.repeated = shapes[shape] >= _REPEATS and len(line.text) <= _LONG_LINE
        if not shape:
            line.typed = follows_typed
        elif not line.fenced:
            alike = line.repeated or openings[shape.partition(" ")[0]] >= 3 * _REPEATS
            line.typed = _looks_typed(line.text, follows_typed, alike)
        follows_typed = line.typed
    for before, line, after in zip(lines, lines[1:], lines[2:], strict=False):
        line.alone = before.text.isspace() and after.text.isspace()
    return lines


def _mark_fenced(lines: list[_Line]) -> None:
    """A fence may open after words on its line, or close before some. An unclosed one does not count."""
    opening, first = "", 0
    for number, line in enumerate(lines):
        if len(found := _FENCE.findall(line.text)) != 1:
            continue
        ((fence, language),) = found
        before, _, after = (part.strip() for part in line.text.partition(fence + language))
        if not opening or (language and fence == opening):  # A paste may begin or end inside a fence.
            opening, first = "" if before and after else fence, number + bool(before)
        elif fence.startswith(opening) and not language:
            for inner in lines[first : number + (not after)]:
                inner.fenced = True
            opening = ""


def _looks_typed(line: str, follows_typed: bool, has_lookalikes: bool) -> bool:
    bare = line.strip()
    if _PROGRAM_OUTPUT.match(line.rstrip()) or bare.endswith(("{", "}", "(", ");", '",')):
        return False
    if (bullet := _LIST_ITEM.match(line)) and (follows_typed or not _YAML_ITEM.match(line)):
        return (follows_typed and len(bare) <= _SENTENCE) or _is_prose(line[bullet.end() :], 0.4)
    if (_is_indented(line) or _COMMENT.match(line)) and not follows_typed:
        return False
    is_sentence = bool(_ENDS_SENTENCE.search(bare[-4:]))
    if not _is_prose(bare, 0.3 if is_sentence and len(bare) <= _LONG_LINE else 0.55):
        return False
    return not has_lookalikes or is_sentence or len(bare) > _LONG_LINE or bool(FIRM.search(bare))


def _is_prose(text: str, share: float) -> bool:
    """Whether that share of it is plain words. A long token weighs more, as does syntax in a long line."""
    words = others = 0.0
    syntax = 4 if len(text) > _LONG_LINE else 1
    for token in _INLINE_CODE.sub("code", text).split():
        if _WORD.fullmatch(token):
            words += 1
        elif not token.isascii() and 3 * (unspaced := len(_IS_UNSPACED.findall(token))) >= len(token):
            words += unspaced / 2
        else:
            others += max(syntax if _SYNTAX.search(token) else 1, len(token) / 30)
    return words > 0 and words >= share * (words + others)


def _words_within(line: _Line) -> Iterator[Passage]:
    """Sentences in a line that looks pasted. The user may have typed one before, after or into it."""
    text, end = line.text, 0
    is_fenced_code = line.fenced and (_COMMENT.match(text) or not _looks_typed(text, False, False))
    if line.alone and len(text) <= _SHORT_PASTE and not (is_fenced_code or _is_indented(text)):
        yield Passage(line.start, line.end, Kind.RULE if FIRM.search(text) else Kind.REQUEST)
        return
    for words in _WORDS.finditer(text):
        if words.end() <= end:
            continue
        start, limit = words.start(), min(len(text), words.end() + _SENTENCE // 2)
        stop = found.end() if (found := _END.search(text, words.end(), limit + 1)) else 0
        if stop > limit or '"' in text[words.end() : words.end() + 1] or not _is_prose(text[start:stop], 0.4):
            stop = 0
        is_firm = bool(FIRM.search(text[start : stop or words.end()]))
        is_sentence = bool(stop) and not words[0].islower()
        if is_firm or is_sentence:
            kind = _kind_within(line, start, is_firm, is_sentence)
            if len(text) <= _LONG_LINE:  # Kept whole, so that it reads as it did.
                yield Passage(line.start, line.end, kind)
                return
            end = stop or limit
            yield Passage(line.start + start, line.start + end, kind)


def _kind_within(line: _Line, start: int, is_firm: bool, is_sentence: bool) -> Kind:
    text, is_short = line.text, len(line.text) <= _LONG_LINE
    if text[start - 1 : start] == '"' or (is_short and _COMMENT.match(text)):
        return Kind.WORDS_IN_PASTE if is_firm else Kind.PASTED
    if is_short and _PROGRAM_OUTPUT.match(text):
        return Kind.MAYBE_RULE if is_firm else Kind.REQUEST
    if is_short and _is_indented(text):
        return Kind.MAYBE_RULE if is_firm and is_sentence else Kind.WORDS_IN_PASTE
    if line.fenced:
        return Kind.MAYBE_RULE if is_firm else Kind.WORDS_IN_PASTE
    return Kind.RULE if is_firm else Kind.REQUEST


def _is_indented(line: str) -> bool:
    return line.startswith(("  ", "\t"))


def _mark_long_prose(text: str, marks: _Marks) -> None:
    """A pasted page reads like typing. Its edges, its lists and its short paragraphs still count as typed."""
    typed = [run for run in marks.runs() if run.kind == Kind.REQUEST]
    if sum(run.end - run.start for run in typed) <= _LONG_PROSE:
        return
    for first, last in (paragraph for run in typed for paragraph in _paragraphs(text, run)):
        if last - first <= _LONG_LINE:
            continue
        for start, end, kind in _sentences(text, Passage(first, last, Kind.REQUEST)):
            at_edge = start < _SENTENCE or end > len(text) - _SENTENCE
            if kind != Kind.RULE and not (at_edge and end - start <= _LONG_LINE):
                marks.set(start, end, Kind.LONG_PROSE)


def _paragraphs(text: str, run: Passage) -> Iterator[tuple[int, int]]:
    """In text that is not wrapped, each line is one."""
    for start, end in _split(text, run, _PARAGRAPH):
        lines = list(_split(text, Passage(start, end, run.kind), _LINE))
        yield from lines if any(last - first > _LONG_LINE for first, last in lines) else [(start, end)]


def _split(text: str, run: Passage, boundary: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    ends = [found.end() for found in boundary.finditer(text, run.start, run.end)]
    return ((start, end) for start, end in pairwise([run.start, *ends, run.end]) if start < end)


def _sentences(text: str, run: Passage) -> Iterator[Passage]:
    heading = Kind.REQUEST  # "Rules:" holds for the list below it.
    listed = Kind.REQUEST
    for start, end in _split(text, run, _BOUNDARY):
        sentence = text[start:end]
        if _LIST_ITEM.match(sentence):
            listed = heading
        elif text[start - 1 : start] == "\n":
            heading = listed = Kind.REQUEST
        if len(sentence) > 2 * _SENTENCE:
            yield from _around_rules(sentence, start)
            continue
        kind = (
            Kind.RULE if FIRM.search(sentence) else Kind.MAYBE_RULE if MILD.search(sentence) else Kind.REQUEST
        )
        if sentence.rstrip().endswith((":", "\uff1a", ":**")) or sentence.startswith("#"):
            heading = kind
        is_question = sentence.rstrip().endswith(("?", "\uff1f"))
        yield Passage(start, end, max(listed, min(kind, Kind.MAYBE_RULE) if is_question else kind))


def _around_rules(text: str, offset: int) -> Iterator[Passage]:
    """In text with no full stops, a rule is its line, or else the words around the one that gives it away."""
    at = 0
    for found in FIRM.finditer(text):
        if found.start() < at:
            continue
        first = max(at, found.start() - _SENTENCE // 2)
        start = text.rfind("\n", first, found.start()) + 1 or first
        last = min(len(text), found.end() + _SENTENCE)
        end = text.find("\n", found.end(), last) + 1 or last
        if start > at:
            yield Passage(offset + at, offset + start, Kind.REQUEST)
        yield Passage(offset + start, offset + end, Kind.RULE)
        at = end
    if at < len(text):
        yield Passage(offset + at, offset + len(text), Kind.REQUEST)

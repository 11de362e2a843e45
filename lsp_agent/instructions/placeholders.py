"""Finds the placeholders in a skill's body. A `$1` may instead be a price, or belong to code."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

_PRICE = re.compile(r"[.,]\d|[ -](?:[mb]illion|per)\b|/(?:mo|month|yr|year|hr|hour|day|seat)\b(?![/.]\w)")
# Programs in which `$1` is a field, a group or a parameter.
_ONE_LINER = re.compile(
    r"""\b(?:[gmn]?awk|perl|ruby)"""
    r"""(?:[ \t]+(?:-[Ffv][ \t]*(?:'[^'\n]*'|"[^"\n]*"|[^\s'"])++|-[\w.-]++|\\\n)){0,20}+"""
    r"""[ \t]+'(?P<program>[^']{1,4000}+)'"""
    r"""|\b\w{0,2}sh -\w*c '(?P<script>[^']{1,4000}+)' (?:_|--|\w{0,2}sh)\s"""
    r"""|\{\s*printf?\b(?P<action>[^{}\n]{1,400}+)\}"""
)
_FUNCTION = re.compile(
    r"(?:\b[\w-]{1,80}+ ?\(\)|\bfunction [\w-]{1,80}+)\s?\{(?:(?P<short>[^\n]{1,400}; ?\})|[ \t]*(?:#.*)?$)"
    r"|^[ \t]*+(?P<end>\}$|```)",
    re.MULTILINE,
)
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*([\w+#]*)[^`\n]*$", re.MULTILINE)
_LANGUAGES = re.compile(
    r"awk|c#|csharp|go|java|javascript|[jt]sx?|kotlin|nginx|perl|php|py|python|ruby|rust|\w*sql|swift|typescript"
)


@dataclass(frozen=True)
class Placeholder:
    start: int
    end: int
    kind: Literal["all", "indexed", "named", "variable", "escape"]  # An escape is a backslash to leave out.
    index: int = 0
    name: str = ""


def placeholders(body: str, names: Sequence[str], variables: Iterable[str]) -> Iterator[Placeholder]:
    """In order. `names` are those of the arguments."""
    named = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    known = "|".join(map(re.escape, variables)) or "(?!)"
    pattern = (
        rf"(?P<escape>(?<!\\)\\(?=\$(?:\d|ARGUMENTS|(?:{named})\b)))\$"
        rf"|\$(?:ARGUMENTS\[(?P<index>\d{{1,3}})\]|(?P<all>ARGUMENTS)\b"
        rf"|(?<![A-Z]\$)(?P<number>\d|[1-9]\d)(?!\w)"  # Not `US$5`, or a spreadsheet's `$B$2`.
        rf"|(?P<name>{named})(?![\w\[])|\{{(?P<variable>{known})\}})"
    )
    found = list(re.finditer(pattern, body))
    code = _mask(body, _code(body))
    bare = {
        each.start(): int(each["number"])
        for each in found
        if each["number"] and not (code[each.start()] or _PRICE.match(body, each.end()))
    }
    # Arguments count up, and prices do not: `$5` is one only beside `$2`, `$3` and `$4`.
    numbers = {*bare.values(), *(int(each["index"]) for each in found if each["index"])}
    highest = next(number for number in count(2) if number not in numbers) - 1
    for each in found:
        start, end = each.span()
        if each["escape"]:
            yield Placeholder(start, start + 1, "escape")
        elif each["variable"]:
            yield Placeholder(start, end, "variable", name=each["variable"])
        elif each["name"]:
            yield Placeholder(start, end, "named", names.index(each["name"]))
        elif each["index"]:
            yield Placeholder(start, end, "indexed", int(each["index"]))
        elif each["all"]:
            yield Placeholder(start, end, "all")
        elif start in bare and bare[start] <= highest:
            yield Placeholder(start, end, "indexed", bare[start])


def with_variables(text: str, variables: Mapping[str, str]) -> str:
    """Fills in each `${NAME}` that is given, and nothing else."""
    return re.sub(r"\$\{([^{}]+)\}", lambda found: variables.get(found[1], found[0]), text)


def _code(body: str) -> Iterator[tuple[int, int]]:
    """One-liners, shell functions, and blocks that hold a whole script or are in a programming language."""
    yield from (each.span(each.lastgroup or 0) for each in _ONE_LINER.finditer(body))
    starts: list[int] = []
    for each in _FUNCTION.finditer(body):
        if each["short"]:
            yield each.span()
        elif not each["end"]:
            starts.append(each.start())
        elif each["end"] != "}":
            starts.clear()
        elif starts:
            yield starts.pop(), each.end()
    opening = None
    for fence in _FENCE.finditer(body):
        if not opening:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2]:
            if _LANGUAGES.fullmatch(opening[2].lower()) or body.startswith("\n#!", opening.end()):
                yield opening.end(), fence.start()
            opening = None


def _mask(body: str, spans: Iterable[tuple[int, int]]) -> bytearray:
    mask = bytearray(len(body))
    done = 0
    for start, end in sorted(spans):
        if end > (start := max(start, done)):
            mask[start:end], done = b"\1" * (end - start), end
    return mask

"""Find an `AI: do this` comment, in any language's syntax."""

import re
from collections.abc import Callable
from dataclasses import dataclass

LONGEST = 30
LONGEST_LINE = 2000
# Quotes and the like open a comment only at the start of a line. Elsewhere they more likely open a string.
ANYWHERE = (
    r"\{/\*|\{\{/\*|\{\{!-*|<!--|<%#|<%--|<\#|\{\#|\{-|\(\*+|/\*+!?|@\*|--\[\[|\#[=|]"
    r"|//+!?|--+|\#+|;+|%+|!+|⍝"
)
AT_START = r"""\"{3}|'{3}|["'*{\\]|\.\.|::|\*>|\.\\"|@?(?i:rem)\b|dnl\b|[Cc](?=\s)"""
OPENING = re.compile(rf"(?:^\s*(?P<first>{AT_START}|)|(?<![\"'`])(?P<later>{ANYWHERE}))\s*AI:(?P<text>.*)")
CLOSING = re.compile(r"""(\*+/\}{0,2}|-->|-*%>|\#[>}]|-\}|\*+\)|\*@|-*\}\}|[=|]\#|\]\]|\"{3}|'{3})\s*$""")
BLOCK = re.compile(r"""/\*|<!--|\{-|\(\*|\{\#|\[\[|\"{3}|'{3}""")


@dataclass(frozen=True)
class Comment:
    """Lines count from 0, and include the last."""

    text: str
    first_line: int
    last_line: int


def comment_at(line_at: Callable[[int], str], first: int, last: int) -> Comment | None:
    """The first comment that touches these lines."""
    for number in range(max(0, first - LONGEST), min(last, first + LONGEST) + 1):
        comment = _starting_at(line_at, number)
        if comment and comment.last_line >= first:
            return comment
    return None


def _starting_at(line_at: Callable[[int], str], first: int) -> Comment | None:
    line = line_at(first)[:LONGEST_LINE]
    if "AI:" not in line or not (found := OPENING.search(line)):
        return None
    leader = found["first"] or found["later"] or ""
    before = line[: found.start("later")] if found["later"] else ""
    if before.count('"') % 2 or (not leader and not BLOCK.search(line_at(first - 1))):
        return None
    in_block = not leader or leader == "*" or bool(BLOCK.search(leader))
    parts, last = [found["text"]], first
    while len(parts) < LONGEST and not before.strip():
        if leader in ("{", "\\") or (CLOSING.search(parts[-1]) and leader not in ("#", "//")):
            break
        following = line_at(last + 1).strip()
        if not following or "AI:" in following or not (in_block or following.startswith(leader)):
            break
        last += 1
        parts.append(re.sub(r"^\*(?!/)", "", following) if in_block else following.removeprefix(leader))
    if leader == "{":
        parts[-1] = parts[-1].rstrip().removesuffix("}")
    elif leader not in ("#", "//", "--"):
        parts[-1] = CLOSING.sub("", parts[-1])
    text = "\n".join(part.strip() for part in parts).strip()
    return Comment(text, first, last) if text else None

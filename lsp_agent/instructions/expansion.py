"""Fills in a skill's arguments and runs its !`commands`. An argument is always text, never shell syntax."""

import re
import shlex
from collections.abc import Awaitable, Callable
from pathlib import Path

from lsp_agent.system.errors import UserError

Run = Callable[[str], Awaitable[str]]

_PLACEHOLDER = re.compile(r"\$ARGUMENTS\[(\d{1,3})\]|\$ARGUMENTS\b|\$(\d{1,3})(?!\w)|\$\{CLAUDE_SKILL_DIR\}")
_COMMAND = re.compile(r"(?<![^\s(])!`([^`\n]+)`|^```![ \t]*\n([^`]+)^```", re.MULTILINE)
_PLAIN = re.compile(r"[\w@%+=:,./ -]*")
# Where quoting follows other rules, or the text is handed to a second interpreter.
_NESTED = re.compile(
    r"\$[({'\[]|<<|\(\(|\[\[|(?<!\S)#|\b(?:eval|let|ssh|watch|xargs|[gm]?awk|sed)\b"
    r"|\b(?:\w*sh|python[\d.]*|node|perl|ruby)\b.*?\s-\w*[ce]\b"
)


async def expand_body(body: str, arguments: str, folder: Path, run: Run) -> str:
    """Commands are found before anything is filled in, so an argument or an output cannot add one."""
    values = _Values(arguments.strip(), folder)
    commands = list(_COMMAND.finditer(body))
    filled = [_fill_command((found[1] or found[2]).strip(), values) for found in commands]
    pieces, position = [], 0
    for found, command in zip(commands, filled, strict=True):
        pieces += [
            _PLACEHOLDER.sub(values.text, body[position : found.start()]),
            (await run(command)).rstrip(),
        ]
        position = found.end()
    pieces.append(_PLACEHOLDER.sub(values.text, body[position:]))
    if values.arguments and not values.used:
        pieces.append(f"\n\nARGUMENTS: {values.arguments}")
    return "".join(pieces)


class _Values:
    def __init__(self, arguments: str, folder: Path) -> None:
        self.arguments = arguments
        self.used = False
        self._folder = folder
        # Quotes group words, but an apostrophe or a backslash in a word is only a character.
        self._words = [
            found[1] or found[2] or found[3] or ""
            for found in re.finditer(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""", arguments)
        ]

    def words(self, placeholder: re.Match[str]) -> list[str] | None:
        """None where no such argument was given: `$5` may be a price, or awk's."""
        if placeholder[0].startswith("${"):
            return [self._folder.as_posix()]
        index = placeholder[1] or placeholder[2]
        if index and int(index) >= len(self._words):
            return None
        self.used = True
        return [self._words[int(index)]] if index else self._words

    def text(self, placeholder: re.Match[str]) -> str:
        words = self.words(placeholder)
        if words is None:
            return placeholder[0]
        return self.arguments if placeholder[0] == "$ARGUMENTS" else words[0]


def _fill_command(command: str, values: _Values) -> str:
    nested = _NESTED.search(_PLACEHOLDER.sub("", command))

    def fill(placeholder: re.Match[str]) -> str:
        words = values.words(placeholder)
        quote = _open_quote(command[: placeholder.start()])
        if words is None or quote == "\\":
            return placeholder[0]
        if nested and not all(_PLAIN.fullmatch(word) for word in words):
            raise UserError(
                f"The skill's command `{command}` cannot take `{' '.join(words)[:80]}` safely. "
                "Use only letters, digits and @%+=:,./-_ in that argument."
            )
        if not quote:
            return shlex.join(words)
        text = values.text(placeholder)
        return text if _PLAIN.fullmatch(text) else f"{quote}{shlex.quote(text)}{quote}"

    return _PLACEHOLDER.sub(fill, command)


def _open_quote(before: str) -> str:
    """The quote that is open at the end of this shell text, or a backslash if what follows is escaped."""
    quote, escaped = "", False
    for character in before:
        if escaped:
            escaped = False
        elif character == "\\" and quote != "'":
            escaped = True
        elif character in "'\"" and quote in ("", character):
            quote = "" if quote else character
    # After a `$`, a quoted argument would become `$'…'`, in which backslashes can end the quote.
    return "\\" if escaped or before.endswith("$") else quote

"""Fills in a skill's arguments and runs its !`commands`. An argument is always text, never shell syntax."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Mapping, Sequence

from lsp_agent.instructions.placeholders import Placeholder, placeholders
from lsp_agent.system.errors import UserError

Run = Callable[[str], Awaitable[str]]

_COMMAND = re.compile(r"(?<![^\s(])!`([^`\n]+)`|^```![ \t]*\n([^`]+)^```", re.MULTILINE)
_PLAIN = re.compile(r"[\w@%+=:,./ -]*")
# Where quoting follows other rules, or the text is handed to a second interpreter.
_NESTED = re.compile(
    r"\$[({'\[]|<<|\(\(|\[\[|(?<!\S)#|\b(?:eval|let|ssh|watch|xargs|[gm]?awk|sed)\b"
    r"|\b(?:\w*sh|python[\d.]*|node|perl|ruby)\b.*?\s-\w*[ce]\b"
)


async def expand_body(
    body: str, arguments: str, variables: Mapping[str, str], run: Run, names: Sequence[str] = ()
) -> str:
    """Commands are found before anything is filled in, so an argument or an output cannot add one."""
    filler = _Filler(body, arguments.strip(), variables, names)
    commands = list(_COMMAND.finditer(body))
    filled = [filler.command(*found.span(found.lastindex or 0)).strip() for found in commands]
    pieces, position = [], 0
    for found, command in zip(commands, filled, strict=True):
        pieces += [filler.text(position, found.start()), (await run(command)).rstrip()]
        position = found.end()
    return "".join([*pieces, filler.text(position, len(body)), filler.unused_arguments()])


class _Filler:
    def __init__(self, body: str, arguments: str, variables: Mapping[str, str], names: Sequence[str]) -> None:
        self._body, self._arguments, self._variables = body, arguments, variables
        # Quotes group words, but an apostrophe or a backslash in a word is only a character.
        self._words = [
            found[1] or found[2] or found[3] or ""
            for found in re.finditer(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""", arguments)
        ]
        found = placeholders(body, names, variables)
        self._found = [each for each in found if each.index < len(self._words) or each.kind != "indexed"]

    def text(self, start: int, end: int) -> str:
        return self._fill(start, end, self._text_of)

    def command(self, start: int, end: int) -> str:
        command = self._body[start:end]
        nested = _NESTED.search(self._fill(start, end, lambda _: ""))

        def quoted(placeholder: Placeholder) -> str:
            if placeholder.kind == "escape":
                return ""
            words, text = self._words_of(placeholder), self._text_of(placeholder)
            if (quote := _open_quote(self._fill(start, placeholder.start, lambda _: ""))) == "\\":
                return self._body[placeholder.start : placeholder.end]
            if nested and not all(_PLAIN.fullmatch(word) for word in words):
                raise UserError(
                    f"The skill's command `{command.strip()}` cannot take `{' '.join(words)[:80]}` safely. "
                    "Use only letters, digits and @%+=:,./-_ in that argument."
                )
            if not quote:
                return shlex.join(words)
            return text if _PLAIN.fullmatch(text) else f"{quote}{shlex.quote(text)}{quote}"

        return self._fill(start, end, quoted)

    def unused_arguments(self) -> str:
        """What to add unless the body shows every one, so that none of the user's words is lost."""
        used = {each.index for each in self._found if each.kind in ("indexed", "named")}
        if used.issuperset(range(len(self._words))) or any(each.kind == "all" for each in self._found):
            return ""
        return f"\n\nARGUMENTS: {self._arguments}"

    def _fill(self, start: int, end: int, value: Callable[[Placeholder], str]) -> str:
        first, last = (bisect_left(self._found, at, key=lambda each: each.start) for at in (start, end))
        pieces = []
        for placeholder in self._found[first:last]:
            pieces += [self._body[start : placeholder.start], value(placeholder)]
            start = placeholder.end
        return "".join([*pieces, self._body[start:end]])

    def _words_of(self, placeholder: Placeholder) -> list[str]:
        match placeholder.kind:
            case "all":
                return self._words
            case "variable":
                return [self._variables[placeholder.name]]
            case "escape":
                return []
        return self._words[placeholder.index : placeholder.index + 1]

    def _text_of(self, placeholder: Placeholder) -> str:
        return self._arguments if placeholder.kind == "all" else "".join(self._words_of(placeholder))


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

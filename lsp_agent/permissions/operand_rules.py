"""Rules such as `Bash(ruff check <args>)`: the same command and options, on other files or names."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from lsp_agent.permissions.rules import ARGS, Rule
from lsp_agent.permissions.words import Word

# An option, a file of options, a wildcard that could match either, a switch's value, or an address.
_NO_OPERAND = re.compile(r"[-@*?[]|(?:true|false)\Z|.*://", re.DOTALL)
_PLAIN = re.compile(r"[\w./=,:+-]+")


def is_operand(word: Word) -> bool:
    return word.known and not _NO_OPERAND.match(word.text)


def operand_rule(job: Sequence[Word], arguments: Sequence[Word]) -> str | None:
    """None if the command has no operands, or has a word that a rule cannot spell."""
    tokens = [word.text for word in job]
    for operands, words in groupby(arguments, is_operand):
        tokens += [ARGS] if operands else [word.text for word in words]
    if ARGS not in tokens or not all(token == ARGS or _PLAIN.fullmatch(token) for token in tokens):
        return None
    return f"Bash({' '.join(tokens)})"


def fits_operands(rule: Rule, words: Sequence[Word], accepts: Callable[[Word], bool]) -> bool:
    """`<args>` takes one operand or more, or an option before it would take the next one as its value."""
    if ARGS not in (tokens := (rule.specifier or "").split()):
        return False
    rest, operands = list(words), []
    for token in tokens:
        if not rest:
            return False
        if token == ARGS and is_operand(rest[0]):
            while rest and is_operand(rest[0]):
                operands.append(rest.pop(0))
        elif rest[0].known and rest[0].text == token:
            rest.pop(0)
        else:
            return False
    return not rest and all(map(accepts, operands))

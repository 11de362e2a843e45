"""Reads a command's arguments against the options that are known to be harmless."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Arguments:
    options: list[tuple[str, str | None]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    separator: int | None = None  # How many operands came before `--`.
    mixed: bool = False  # An option follows an operand, where macOS's tools take it for a file.

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.options if name in names and value is not None]


def read_options(arguments: Sequence[str], known: str) -> Arguments:
    """In `known`, `-abc` are three switches, `-n=` takes a value, and `--color?` may have one attached.

    `-#` stands for a number, as in `head -5`. An option's abbreviation is unknown, as it could be another's.
    """
    takes: dict[str, str] = {}
    for entry in known.split():
        name, kind = entry.rstrip("=?"), entry[-1] if entry[-1] in "=?" else ""
        takes |= dict.fromkeys([name] if name.startswith("--") else [f"-{char}" for char in name[1:]], kind)
    found, rest = Arguments(), iter(arguments)
    for argument in rest:
        found.mixed |= bool(found.operands) and argument.startswith("-") and argument != "-"
        if argument == "--":
            found.separator = len(found.operands)
            found.operands += rest
        elif argument == "-" or not argument.startswith("-"):
            found.operands.append(argument)
        elif argument.startswith("--"):
            name, equals, value = argument.partition("=")
            if name not in takes or (equals and not takes[name]):
                found.unknown.append(argument)
            else:
                found.options.append(
                    (name, value if equals else next(rest, "") if takes[name] == "=" else None)
                )
        elif "-#" in takes and re.fullmatch(r"-\d+", argument):
            found.options.append((argument, None))
        else:
            for index, char in enumerate(argument[1:], start=2):
                name, value = f"-{char}", argument[index:]
                if name not in takes or char == "#":
                    found.unknown.append(name)
                elif takes[name]:
                    found.options.append((name, value or (next(rest, "") if takes[name] == "=" else None)))
                    break
                else:
                    found.options.append((name, None))
    return found

"""The conditions of a hookify rule: Python's regular expressions, on a command or on a file's path."""

from dataclasses import dataclass
from typing import Literal

SECONDS = 0.2


@dataclass(frozen=True)
class Condition:
    on: Literal["command", "path"]
    regex: str
    negated: bool = False

    def holds(self, text: str) -> bool:
        """One that takes too long holds, so that a slow pattern lifts no restriction."""
        import regex

        try:
            return bool(regex.search(self.regex, text, timeout=SECONDS, concurrent=True)) != self.negated
        except TimeoutError:
            return True

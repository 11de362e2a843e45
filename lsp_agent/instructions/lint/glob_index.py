"""Narrows a list of files to those that a glob can match, so that each glob need not try them all."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

_SPECIAL = re.compile(r"[*?\[\\!\s]|(?<=/)/|$")


def starting_with(ordered: Sequence[str], prefix: str) -> range:
    return range(bisect_left(ordered, prefix), bisect_left(ordered, f"{prefix}\U0010ffff"))


def fixed_start(pattern: str) -> str:
    """What every match of a gitignore pattern begins with. Without a slash, it matches at any depth."""
    if "/" not in pattern.rstrip().rstrip("/"):
        return ""
    return _SPECIAL.split(pattern.removeprefix("/"), maxsplit=1)[0].lstrip("/")


class GlobIndex:
    """A trigram index of the names of files and folders."""

    def __init__(self, files: Sequence[str], by_name: Mapping[str, Sequence[str]]) -> None:
        """`files` is sorted, and `by_name` has the paths of the files and folders of each name."""
        self._files, self._by_name = files, by_name
        self._names: dict[str, list[str]] = defaultdict(list)
        self._sizes = Counter(name for file in files for name in file.split("/"))
        self._costs: dict[str, int] = {}
        for name in by_name:
            for trigram in trigrams(f"/{name}/"):
                self._names[trigram].append(name)

    def candidates(self, pattern: str, limit: int) -> Iterable[str] | None:
        """The files that have the pattern's rarest trigram. None unless they are fewer than `limit`."""
        rarest = min(sorted(required_trigrams(pattern)), key=self._cost, default=None)
        return self._holding(rarest) if rarest and self._cost(rarest) < limit else None

    def _cost(self, trigram: str) -> int:
        if trigram not in self._costs:
            self._costs[trigram] = sum(self._sizes[name] for name in self._names.get(trigram, ()))
        return self._costs[trigram]

    def _holding(self, trigram: str) -> Iterator[str]:
        for name in self._names.get(trigram, ()):
            for path in self._by_name[name]:
                below = starting_with(self._files, f"{path}/")
                yield from (self._files[number] for number in below) if below else [path]


def required_trigrams(pattern: str) -> set[str]:
    """Those that every match has, once it is put between slashes."""
    plain = re.sub(r"\\.*|\[.*\]|[\[!\s]", "*", pattern)
    pieces = (piece for name in plain.split("/") for piece in re.split(r"[*?]", f"/{name}/"))
    return {each for piece in pieces for each in trigrams(piece)}


def trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}

"""What the model has seen of files: which version, and which lines of it are still unread."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

Spans = Sequence[tuple[int, int]]  # First and last lines, or cells of a notebook, in order.
ALL: Spans = ((1, sys.maxsize),)


def version(digest: str, unread: Spans) -> str:
    """As a `Seen` entry holds it: `DIGEST`, or `DIGEST 1-9 30-45`."""
    return " ".join([digest, *(f"{first}-{last}" for first, last in unread)])


def none_read(known: str) -> str:
    return version(known.partition(" ")[0], ALL)


def outside(spans: Spans, count: int) -> Spans:
    gaps, start = [], 1
    for first, last in [*spans, (count + 1, count + 1)]:
        if start < first:
            gaps.append((start, first - 1))
        start = max(start, last + 1)
    return gaps


class SeenFiles:
    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}  # The latest last.
        self.unread: dict[Path, Spans] = {}

    def add(self, versions: Mapping[str, str]) -> None:
        """Parts of one version add up."""
        for name, known in versions.items():
            path, (digest, *spans) = Path(name), known.split(" ")
            unread = [(int(first), int(last)) for first, last in (span.split("-") for span in spans)]
            if self.digests.pop(path, None) == digest:
                both = ((max(a, c), min(b, d)) for a, b in self.unread.get(path, ()) for c, d in unread)
                unread = [(first, last) for first, last in both if first <= last]
            self.digests[path], self.unread[path] = digest, unread

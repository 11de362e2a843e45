"""What git knows of the time when a page first named a path."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.workspace.git import ask

_BLAMED_LINE = re.compile(r"^([0-9a-f]{40,}) .*\n((?:[^\t].*\n)*)\t(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    id: str
    is_first: bool  # Git has none before it, as in a shallow clone, so its lines may be much older.


class History:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._blames: dict[Path, list[tuple[str, Commit]]] = {}

    def first_naming(self, page: Path, name: str) -> Commit | None:
        """The commit of the page's oldest line with that name. None if no such line is committed."""
        if page not in self._blames:
            self._blames[page] = self._blame(page)
        return next((commit for line, commit in self._blames[page] if name in line), None)

    def had_any(self, commit: Commit, paths: Iterable[Path]) -> bool:
        names = [path.relative_to(self._top).as_posix() for path in paths if path.is_relative_to(self._top)]
        return bool(names and ask(self._top, "--literal-pathspecs", "ls-tree", commit.id, "--", *names))

    def _blame(self, page: Path) -> list[tuple[str, Commit]]:
        """Oldest first. A text conversion or a look at the working tree could run the project's programs."""
        command = ("-c", "blame.showRoot=false", "blame", "--line-porcelain", "--no-textconv", "-w", "HEAD")
        output = ask(self._top, *command, "--", str(page)) or ""
        dated = []
        for commit, header, line in _BLAMED_LINE.findall(output.replace("\0", "")):  # UTF-16 has zero bytes.
            fields = dict(field.partition(" ")[::2] for field in header.split("\n"))
            dated.append((int(fields["committer-time"]), line, Commit(commit, "boundary" in fields)))
        return [(line, commit) for _, line, commit in sorted(dated, key=lambda each: each[0])]

"""What git knows of the time when a page first named a path."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from lsp_agent.workspace.git import ask

_BLAMED_LINE = re.compile(
    r"^(?P<commit>[0-9a-f]{40,}) (?:.*\n)*?committer-time (?P<time>\d+)\n(?:.*\n)*?\t(?P<line>.*)",
    re.MULTILINE,
)


class History:
    def __init__(self, top: Path) -> None:
        self._top = top
        self._blames: dict[Path, list[tuple[str, str]]] = {}

    @cached_property
    def is_new(self) -> bool:
        """The repository has had only one commit. A shallow clone has had more than it shows."""
        count = ask(self._top, "rev-list", "--count", "--max-count=2", "HEAD", "--")
        return count == "1" and ask(self._top, "rev-parse", "--is-shallow-repository") == "false"

    def first_naming(self, page: Path, name: str) -> str | None:
        """The commit of the page's oldest line with that name. None if no such line is committed."""
        if page not in self._blames:
            self._blames[page] = self._blame(page)
        return next((commit for line, commit in self._blames[page] if name in line), None)

    def had_any(self, commit: str, paths: Iterable[Path]) -> bool:
        names = [path.relative_to(self._top).as_posix() for path in paths if path.is_relative_to(self._top)]
        return bool(names and ask(self._top, "--literal-pathspecs", "ls-tree", commit, "--", *names))

    def _blame(self, page: Path) -> list[tuple[str, str]]:
        """Each line and its commit, oldest first."""
        # A text conversion, or a look at the working tree, could run the project's programs.
        output = ask(self._top, "blame", "--line-porcelain", "--no-textconv", "-w", "HEAD", "--", str(page))
        found = _BLAMED_LINE.finditer((output or "").replace("\0", ""))  # UTF-16 has zero bytes.
        return [(each["line"], each["commit"]) for each in sorted(found, key=lambda each: int(each["time"]))]

"""Where `HEAD` is."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import stamp
from lsp_agent.workspace.contents import Position
from lsp_agent.workspace.git import common_folder, git, git_folder, read_line, repository_root
from lsp_agent.workspace.repository import UNFINISHED, Status, merging_tree


class Heads:
    """Each repository's present commit. Git is asked only when its references have changed."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[Hashable, Position]] = {}

    async def of(self, file: Path) -> Position:
        """Empty outside a repository, and before its first commit."""
        return (await self.of_files([file]))[file.parent][1]

    async def of_files(self, files: Iterable[Path]) -> dict[Path, tuple[Path | None, Position]]:
        """For each one's folder: its repository, and that one's position."""
        tops = {folder: repository_root(folder) for folder in {file.parent for file in files}}
        heads = {top: await self._at(top) if top else Position() for top in set(tops.values())}
        return {folder: (top, heads[top]) for folder, top in tops.items()}

    async def _at(self, top: Path) -> Position:
        own, common = git_folder(top), common_folder(top)
        head, table = read_line(own / "HEAD"), "reftable/tables.list"
        files = [own / table, own / "AUTO_MERGE", *(own / name for name in UNFINISHED)]
        files += [common / name for name in (head.removeprefix("ref: "), "packed-refs", table)]
        state = (head, *map(stamp, files))
        if top not in self._known or self._known[top][0] != state:
            position = Position()
            with suppress(UserError):
                commit = (await git(top, ["rev-parse", "--quiet", "--verify", "HEAD"])).decode().strip()
                position = Status(commit, await merging_tree(top)).position
            self._known[top] = state, position
        return self._known[top][1]

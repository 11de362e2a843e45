"""Where `HEAD` is, and what arrived in the files because it moved."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import stamp
from lsp_agent.workspace.contents import Content, Position, Stored, encoded_like, same_bytes, text_of
from lsp_agent.workspace.diff import merge
from lsp_agent.workspace.edits import keep_line_ends, minimal_edits
from lsp_agent.workspace.git import common_folder, git, git_folder, read_line, records, repository_root
from lsp_agent.workspace.repository import UNFINISHED, Blob, Repository, Status, merging_tree

REFLOG_ENTRIES = 1000
OWN_COMMITS = ("commit:", "commit (amend)", "commit (initial)")  # Not those that conclude a merge.
Move = tuple[Blob | None, Blob | None]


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


class Arrivals:
    """What `HEAD` did during a command. A commit records files; any other move brings them."""

    def __init__(self) -> None:
        self.earlier: dict[str, Blob | None] = {}  # What the first commit has for each file that differs.
        self.moves: dict[str, list[Move]] = defaultdict(list)  # What was brought, in order.
        self.committed: set[str] = set()
        self.may_leave_files = False  # As `git reset` without `--hard` and `git stash drop` do.

    @classmethod
    async def between(cls, repository: Repository, before: Status, after: Status) -> "Arrivals":
        arrivals = cls()
        if (before.head, before.merging) == (after.head, after.merging):
            return arrivals
        differing = await repository.differing(before.head, after.head)
        arrivals.earlier = {name: blobs[0] for name, blobs in differing.items()}
        log = await _reflog(repository, before.head, after.head)
        # Without a reflog, there is no telling what moved it.
        actions = [action for _, action in log] or ([] if before.head == after.head else [""])
        arrivals.may_leave_files = any(not action or action.startswith("reset") for action in actions)
        places = [(commit, action.startswith(OWN_COMMITS)) for commit, action in log]
        places = [(before.position.id, False), *places, (after.position.id, False)]
        steps = [(old[0], *new) for old, new in pairwise(places) if old[0] != new[0]]
        for is_commit, group in groupby(steps, key=lambda step: step[2]):
            run = list(group)
            ends = run[0][0], run[-1][1]
            found = differing if ends == (before.head, after.head) else await repository.differing(*ends)
            if is_commit:
                arrivals.committed.update(found)
            else:
                for name, move in found.items():
                    arrivals.moves[name].append(move)
        return arrivals

    async def add_stashes(self, repository: Repository, stashes: Iterable[str]) -> None:
        """The user's stashed work is theirs, whoever pops it. A third parent holds the untracked files."""
        for stash in stashes:
            self.may_leave_files = True
            with suppress(UserError):
                for old, new in ((f"{stash}^1", stash), ("", f"{stash}^3")):
                    for name, move in (await repository.differing(old, new)).items():
                        self.moves[name].append(move)


async def _reflog(repository: Repository, old: str, new: str) -> list[tuple[str, str]]:
    """Each commit that `HEAD` has been at since `old`, and what took it there."""
    if not new or old == new:
        return []
    arguments = [
        "log",
        "-g",
        "-z",
        "--no-show-signature",
        "--format=%H %gs",
        f"-{REFLOG_ENTRIES}",
        "HEAD",
        "--",
    ]
    places = []
    for record in records(await git(repository.top, arguments)):
        commit, _, action = record.partition(" ")
        if commit == old:
            break
        places.append((commit, action))
        if action.startswith("commit (initial)") and not old:
            break
    else:
        return []  # The reflog is off, or does not go back that far.
    return places[::-1]


def starting_point(
    before: Content, after: Content, moves: Sequence[Move], contents: Mapping[Blob, bytes], unsure: bool
) -> Content:
    """What the file would hold had only `HEAD` moved. The command's own change goes from there to `after`."""
    state = before
    for move in moves:
        if any(blob and blob not in contents for blob in move):
            return before
        old, new = (Stored(contents[blob], _mode(blob, after or before)) if blob else None for blob in move)
        if _equal(state, old):
            state = new
        elif (merged := _merged(old, state, new)) is not None:
            state = encoded_like(state, merged)
        elif state is not before:
            state = new  # What is not the file's first content is in a commit.
    if _equal(state, after):
        return after
    return min((state, before), key=lambda start: _distance(start, after)) if unsure else state


def _mode(blob: Blob, file: Content) -> int:
    """Git knows only whether a file is a link, and whether it can be run."""
    made = Stored(b"", blob.mode)
    if isinstance(file, Stored) and file.is_link == made.is_link and not (file.mode ^ blob.mode) & 0o100:
        return file.mode
    return blob.mode


def _equal(one: Content, other: Content) -> bool:
    return one == other or same_bytes(one, other)


def _merged(base: Content, ours: Content, theirs: Content) -> str | None:
    old, mine, new = text_of(base), text_of(ours), text_of(theirs)
    if old is None or mine is None or new is None:
        return None
    return merge(keep_line_ends(mine, old), mine, keep_line_ends(mine, new))


def _distance(one: Content, other: Content) -> int:
    old, new = text_of(one), text_of(other)
    if old is None or new is None:
        return 0 if _equal(one, other) else 1 << 40
    return sum(span.end - span.start + len(span.text) for span in minimal_edits(old, new))

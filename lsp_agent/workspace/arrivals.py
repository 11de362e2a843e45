"""What git brought into the files during a command: by moving `HEAD`, from a stash, or by a squash."""

import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from itertools import groupby, pairwise

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import git, git_folder, records
from lsp_agent.workspace.repository import Blob, Repository, Status

REFLOG_ENTRIES = 1000
STASHES_TRIED = 20
OWN_COMMITS = ("commit:", "commit (amend)", "commit (initial)")  # Not those that conclude a merge.
WITHOUT_COMMIT = re.compile(
    r"\b(merge|pull|cherry-pick)(?=[^;&|\n]* (?:--squash|--no-commit|-n)\b)([^;&|\n]*)"
)
Move = tuple[Blob | None, Blob | None]


class Arrivals:
    """A commit records files; any other move of `HEAD` brings them."""

    def __init__(self, repository: Repository, before: Status, after: Status) -> None:
        self._repository, self._before, self._after = repository, before, after
        self.earlier: dict[str, Blob | None] = {}  # What the first commit has for each file that differs.
        self.moves: dict[str, list[Move]] = defaultdict(list)  # What was brought, in order.
        self.committed: set[str] = set()
        self.may_leave_files = False  # As `git reset` without `--hard` does.
        self.aborts_merge = bool(before.merging) and before.head == after.head and not after.merging
        # What may have been applied. Git keeps no record of that, so only the files can tell.
        self.offers: dict[str, list[Move]] = defaultdict(list)
        self.stashed: dict[str, str] = {}  # The files in a new stash, and which.
        self.renames: dict[str, str] = {}  # The old name of each file that had uncommitted work under it.

    async def follow_head(self) -> None:
        repository, before, after = self._repository, self._before, self._after
        if (before.head, before.merging) == (after.head, after.merging):
            return
        differing = await repository.differing(before.head, after.head)
        self.earlier = {name: blobs[0] for name, blobs in differing.items()}
        log = await self._reflog()
        # Without a reflog, there is no telling what moved it.
        actions = [action for _, action in log] or ([] if before.head == after.head else [""])
        self.may_leave_files = any(not action or action.startswith("reset") for action in actions)
        places = [(commit, action.startswith(OWN_COMMITS)) for commit, action in log]
        places = [(before.position.id, False), *places, (after.position.id, False)]
        steps = [(old[0], *new) for old, new in pairwise(places) if old[0] != new[0]]
        # The step that concludes a merge stands alone, since it commits the files as they were resolved.
        for (is_commit, _), group in groupby(steps, key=lambda step: (step[2], step[0] == before.merging)):
            run = list(group)
            ends = run[0][0], run[-1][1]
            found = differing if ends == (before.head, after.head) else await repository.differing(*ends)
            if is_commit:
                self.committed.update(found)
            else:
                for name, move in found.items():
                    self.moves[name].append(move)
        uncommitted = (before.loose.keys() & self.moves.keys()) - self.committed
        if gone := {name for name in uncommitted if not self.moves[name][-1][1]}:
            await self._follow_renames(gone)

    async def _follow_renames(self, gone: Collection[str]) -> None:
        renames = await self._repository.renamed(self._before.position.id, self._after.position.id)
        for new, old in renames.items():
            if old in gone and new in self.moves and new not in self._before.loose:
                self.renames[new] = old
                self.moves[new] = [(self.moves[old][-1][0], self.moves[new][-1][1])]

    async def find_offers(self, command: str) -> None:
        """For an ordinary command, git is asked nothing."""
        before, after = self._before.stashes, self._after.stashes
        named = before[-STASHES_TRIED:] if "stash" in command else []
        for stash in before:
            if stash in named or stash not in after:
                self._offer(await self._in_stash(stash))
        for stash in after:
            if stash not in before:
                self.stashed |= dict.fromkeys(await self._in_stash(stash), stash)
        for verb, arguments in WITHOUT_COMMIT.findall(command):
            with suppress(UserError):
                await self._offer_commits(verb, arguments)

    def _offer(self, moves: dict[str, Move]) -> None:
        for name, move in moves.items():
            if name in self._after.loose or name in self.committed:  # Or nothing was applied to it.
                self.offers[name].append(move)

    async def _in_stash(self, stash: str) -> dict[str, Move]:
        found: dict[str, Move] = {}
        with suppress(UserError):
            found |= await self._repository.differing(f"{stash}^1", stash)
            found |= await self._repository.differing("", f"{stash}^3")  # Untracked files, if it has any.
        return found

    async def _offer_commits(self, verb: str, arguments: str) -> None:
        top = self._repository.top
        words = [word.strip("\"'()") for word in arguments.split() if not word.startswith("-")]
        names = ["FETCH_HEAD"] if verb == "pull" else words or ["@{upstream}"]
        asked = "".join(f"{name}^{{commit}}\n" for name in names).encode(errors="replace")
        found = (await git(top, ["cat-file", "--batch-check=%(objectname)"], asked)).decode(errors="replace")
        commits = [line for line in found.splitlines() if " " not in line]
        if verb == "merge":  # The message lasts until the commit, and does not depend on how it was named.
            with suppress(FileNotFoundError):
                message = read_bytes(git_folder(top) / "SQUASH_MSG", TEXT_LIMIT).decode(errors="replace")
                commits += re.findall(r"^commit (\w+)$", message, re.MULTILINE)[:1]
        own = {commit for commit, action in await self._reflog() if action.startswith(OWN_COMMITS)}
        for commit in dict.fromkeys(commit for commit in commits if commit not in own):
            base = f"{commit}^"
            if verb != "cherry-pick":
                base = (await git(top, ["merge-base", self._after.head, commit])).decode().strip()
            self._offer(await self._repository.differing(base, commit))

    async def _reflog(self) -> list[tuple[str, str]]:
        """Each commit that `HEAD` has been at meanwhile, and what took it there."""
        old, new = self._before.head, self._after.head
        count = self._repository.moves_between(self._before, self._after)
        if not new or (old == new and not count):
            return []
        limit = f"-{count or REFLOG_ENTRIES}"
        arguments = ["log", "-g", "-z", "--no-show-signature", "--format=%H %gs", limit, "HEAD", "--"]
        places = []
        for record in records(await git(self._repository.top, arguments)):
            commit, _, action = record.partition(" ")
            if commit == old and not count:  # `HEAD` may have been back there since, so this is second best.
                break
            places.append((commit, action))
            if len(places) == count or (action.startswith("commit (initial)") and not old):
                break
        else:
            return []  # The reflog is off, or does not go back that far.
        return places[::-1]

"""The breaches that an agent's changes have made, for as long as they are in the files."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.checks.breaches import Breach, Comparison, compare, matches_in, reading, without_moved
from lsp_agent.checks.check import Check
from lsp_agent.checks.matcher import LONG_TEXT, Matcher
from lsp_agent.checks.protection import Protection
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.comparison import IGNORED
from lsp_agent.workspace.contents import Content, FileChange, Stored, alike, readable_on_disk, text_of
from lsp_agent.workspace.git import git

_MAX_PREPARED = 500_000  # A longer one would hold up the edits of other files.


@dataclass(eq=False)
class OpenBreach:
    breach: Breach
    maybe_users: bool = False
    told: set[str] = field(default_factory=set)  # The agents that have heard of it.
    # The rest is for `forbid_edit`.
    original: Content = None  # What the file held.
    lost: bool = False  # That is not known.
    versions: list[Content] = field(default_factory=list)  # What the agent alone has made of it.
    shared: bool = False  # It holds none of those: somebody else has written to it since.
    stashed: bool = False  # The original is in a stash.

    @property
    def doubtful(self) -> bool:
        """The user's work may be in it, so nobody is told to take it back."""
        return self.maybe_users or self.shared

    def is_agents(self, content: Content) -> bool:
        return any(alike(version, content) for version in self.versions)


class Ledger:
    def __init__(self, checkpoints: Checkpoints, matcher: Matcher) -> None:
        self._workspace, self._store, self._matcher = checkpoints.workspace, checkpoints.store, matcher
        self._in_text: dict[Path, tuple[str | None, list[OpenBreach]]] = {}  # With the text that they are in.
        self._edited: dict[Breach, OpenBreach] = {}
        # Breaches that went, and that git can bring back unrecorded: from a stash, or with a branch.
        self._restored: dict[Breach, OpenBreach] = {}
        self._before_fix: dict[Path, tuple[str | None, list[OpenBreach]]] = {}
        self._on_disk: set[Path] = set()  # Last changed beneath an unsaved buffer, which hides the change.
        self._removed: list[Breach] = []  # Old breaches that were taken out, and may return elsewhere.
        self._first: dict[Path, str | None] = {}  # The content of each changed file before its first change.
        self._preparing = asyncio.Lock()
        self._latest: tuple[object, Comparison] | None = None
        self.unchecked: dict[tuple[Check, Path], str] = {}  # With why.

    @property
    def open(self) -> list[OpenBreach]:
        return [*self._edited.values(), *(each for _, own in self._in_text.values() for each in own)]

    def edited(self, check: Check, path: Path) -> OpenBreach | None:
        return self._edited.get(Breach(check, path))

    def close(self, breaches: Collection[OpenBreach]) -> None:
        closed = set(breaches)
        self._edited = {key: each for key, each in self._edited.items() if each not in closed}
        for _, own in self._in_text.values():
            own[:] = [each for each in own if each not in closed]
        self._in_text = {path: known for path, known in self._in_text.items() if known[1]}

    def hand_over(self, old: Collection[Check], new: Check) -> None:
        """For a check that takes the place of others that do the same."""

        def moved(breach: Breach) -> Breach:
            return replace(breach, check=new) if breach.check in old else breach

        for each in self.open:
            each.breach = moved(each.breach)
        self._edited = {each.breach: each for each in self._edited.values()}
        self._removed = list(map(moved, self._removed))

    async def prepare(self, checks: Sequence[Check], path: Path) -> None:
        """Matches a long file while the model reads it, so that an edit waits for only the new version."""
        if self._preparing.locked() or not any(c.kind == "forbid_code" for c in reading(checks, path)):
            return
        async with self._preparing:
            text = await self._present(path) or ""
            if LONG_TEXT < len(text) < _MAX_PREPARED:
                await matches_in(self._matcher, reading(checks, path), path, text)

    async def foresee(self, checks: Sequence[Check], changes: Sequence[TextChange]) -> list[Breach]:
        """What these changes would add."""
        found = [await self._comparison(checks, c.path, c.before, c.after) for c in changes]
        added = [breach for each in found for breach in each.added]
        removed = [*self._removed, *(breach for each in found for breach in each.removed)]
        return without_moved(added, removed)[0] if added else []

    async def record(self, checks: Sequence[Check], changes: Sequence[FileChange]) -> list[OpenBreach]:
        """Takes in changes that have been made. Returns the breaches that they opened."""
        opened, added, doubtful = [], list[OpenBreach](), set[Path]()
        hidden = await self._newly_ignored(changes)
        for change in changes:
            path = Path(change.path)
            doubtful |= {path} if change.maybe_users or change.unsure else set()
            opened += await self._protected([c for c in checks if c.kind == "forbid_edit"], change)
            if change.moved_from:
                new = await self._moved(checks, Path(change.moved_from), path)
            elif path in hidden:
                await self._follow(path, text := await self._present(path))
                new = (await self._compare(checks, path, None, text)).added
            elif change.lost or change.ignored:
                continue
            else:
                self._first.setdefault(path, change.before)
                new = await self._changed(checks, change)
            added += (own := list(map(OpenBreach, new)))
            self._in_text.get(path, (None, []))[1].extend(own)
        # An earlier copy has become a move if its original is gone now.
        breaches, self._removed = without_moved([each.breach for each in self.open], self._removed)
        fresh = set(breaches)
        self.close([each for each in self.open if each.breach not in fresh])
        present = set(self.open)
        opened += [each for each in added if each in present]
        for each in opened:
            each.maybe_users = each.breach.path in doubtful
        return opened

    async def refresh(self) -> None:
        """Closes those that are gone from the files, whoever removed them, and opens those that are back."""
        for breach, each in (self._restored | self._edited).items():
            content = await self._held(breach.path)
            each.shared = not each.is_agents(content)
            if not each.lost and alike(each.original, content):
                self._edited.pop(breach, None)
                self._restored[breach] = each
                each.told.clear()
            elif not each.shared and breach in self._restored:
                self._edited[breach] = self._restored.pop(breach)
        for path in {*self._before_fix, *(path for path, (_, own) in self._in_text.items() if own)}:
            await self._follow(path, await self._present(path))

    async def _newly_ignored(self, changes: Sequence[FileChange]) -> set[Path]:
        """New files that these same changes hide from git. A whole folder is taken for build output."""
        new = [Path(c.path) for c in changes if c.lost == IGNORED and not c.before]
        hidden: set[Path] = set()
        for change in (c for c in changes if new and Path(c.path).name == ".gitignore" and not c.lost):
            from pathspec import GitIgnoreSpec

            folder = Path(change.path).parent
            names = {p: p.relative_to(folder) for p in new if folder in p.parents and p.is_file()}
            texts = [text_of(await self._content(id)) or "" for id in (change.before, change.after)]
            with suppress(ValueError):
                was, now = (GitIgnoreSpec.from_lines(text.splitlines()).match_file for text in texts)
                hidden |= {path for path, name in names.items() if now(name) and not was(name)}
        return hidden

    async def _protected(self, checks: Sequence[Check], change: FileChange) -> list[OpenBreach]:
        opened = []
        for path in (Path(name) for name in (change.moved_from, change.path) if name):
            for check in checks:
                breach = Breach(check, path)
                if not check.covers(path):
                    continue
                if known := self._edited.get(breach):
                    await self._add_version(known, change)
                    continue
                if await asyncio.to_thread(_is_by_product, check, change):
                    continue
                self._edited[breach] = each = OpenBreach(breach, lost=bool(change.lost and not change.before))
                each.stashed = bool(change.stash)
                self._restored.pop(breach, None)
                if str(path) == change.moved_from:
                    each.original = await asyncio.to_thread(readable_on_disk, Path(change.path))
                else:
                    each.original = await self._content(change.before)
                await self._add_version(each, change)
                opened.append(each)
        return opened

    async def _add_version(self, edited: OpenBreach, change: FileChange) -> None:
        if change.lost or change.moved_from:  # These come without contents.
            edited.versions.append(await self._held(edited.breach.path))
        elif not edited.versions or edited.is_agents(await self._content(change.before)):
            edited.versions.append(await self._content(change.after))

    async def _changed(self, checks: Sequence[Check], change: FileChange) -> list[Breach]:
        if not (checks := reading(checks, path := Path(change.path))):
            return []
        before, after = [text_of(await self._content(id)) for id in (change.before, change.after)]
        (self._on_disk.add if change.beneath else self._on_disk.discard)(path)
        await self._follow(path, before)
        found = await self._compare(checks, path, before, after)
        own = self._in_text.get(path, (None, []))[1]
        fixed = {each.breach for each in own}
        self._removed += [breach for breach in found.removed if breach not in fixed]
        added = found.added
        if added and change.stash:  # A stash brings back the committed code, which is old.
            uncommitted = await self._comparison(checks, path, await _committed(change.stash, path), after)
            added = [breach for breach in added if breach in uncommitted.added]
        if path in self._before_fix and alike(self._before_fix[path][0], after):
            del self._before_fix[path]
        self._in_text[path] = after if own or added else None, self._followed(path, before, own, found)
        return added

    async def _moved(self, checks: Sequence[Check], source: Path, target: Path) -> list[Breach]:
        """A file that was written where a check does not look is checked when it arrives where it does."""
        text, own = self._in_text.pop(source, (None, []))
        for each in own:
            each.breach = replace(each.breach, path=target)
        self._in_text[target] = text, [each for each in own if reading([each.breach.check], target)]
        if source not in self._first:
            return []
        first = self._first[target] = self._first.pop(source)
        if not (further := [check for check in reading(checks, target) if not reading([check], source)]):
            return []
        await self._follow(target, now := await self._present(target))
        return (await self._compare(further, target, text_of(await self._content(first)), now)).added

    async def _follow(self, path: Path, text: str | None) -> None:
        known, own = self._in_text.get(path, (None, []))
        if path in self._before_fix and alike(self._before_fix[path][0], text):
            own = self._before_fix.pop(path)[1]
        elif own and known != text:
            checks = list(dict.fromkeys(each.breach.check for each in own))
            own = self._followed(path, known, own, await self._compare(checks, path, known, text))
        self._in_text[path] = text, own

    def _followed(
        self, path: Path, before: str | None, breaches: Sequence[OpenBreach], found: Comparison
    ) -> list[OpenBreach]:
        kept = [each for each in breaches if each.breach in found.kept]
        if len(kept) < len(breaches):
            self._before_fix[path] = before, [replace(each, told=set()) for each in breaches]
        for each in kept:
            each.breach = found.kept[each.breach]
        return kept

    async def _compare(
        self, checks: Sequence[Check], path: Path, before: str | None, after: str | None
    ) -> Comparison:
        found = await self._comparison(checks, path, before, after)
        self.unchecked |= {(check, path): reason for check, reason in found.unchecked.items()}
        return found

    async def _comparison(
        self, checks: Sequence[Check], path: Path, before: str | None, after: str | None
    ) -> Comparison:
        """An edit is compared before it is made, and again after."""
        key = (checks := reading(checks, path)), path, before, after
        if not self._latest or self._latest[0] != key:
            self._latest = key, await compare(self._matcher, checks, path, before, after)
        return self._latest[1]

    async def _present(self, path: Path) -> str | None:
        if path in self._on_disk:
            return text_of(await asyncio.to_thread(readable_on_disk, path))
        with suppress(UserError):
            return await self._workspace.read(path)
        return None

    async def _held(self, path: Path) -> Content:
        unsaved = self._workspace.unsaved().get(path)
        return await asyncio.to_thread(readable_on_disk, path) if unsaved is None else unsaved

    async def _content(self, id: str | None) -> Content:
        return await asyncio.to_thread(self._store.get, id) if id else None


async def _committed(stash: str, path: Path) -> str | None:
    """The file's text in the commit that the stash was made on."""
    with suppress(UserError):
        return text_of(Stored(await git(path.parent, ["cat-file", "blob", f"{stash}^1:./{path.name}"]), 0))
    return None


def _is_by_product(check: Check, change: FileChange) -> bool:
    """Such as the cache that appears in a protected folder when its code runs."""
    if not (change.ignored or change.lost == IGNORED):
        return False
    path = Path(change.path)
    is_new_inside = not change.before and check.covers_all_in(str(path.parent))
    return is_new_inside or "__pycache__" in path.parts or Protection(check).is_copy(path)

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
from lsp_agent.workspace.contents import Content, FileChange, alike, readable_on_disk, text_of

_MAX_PREPARED = 500_000  # A longer one would hold up the edits of other files.


@dataclass(eq=False)
class OpenBreach:
    breach: Breach
    doubtful: bool = False  # The user may have made it, so nobody is told to take it back.
    original: Content = None  # For `forbid_edit`: what the file held.
    lost: bool = False  # That is not known.
    told: set[str] = field(default_factory=set)  # The agents that have heard of it.


class Ledger:
    def __init__(self, checkpoints: Checkpoints, matcher: Matcher) -> None:
        self._workspace, self._store, self._matcher = checkpoints.workspace, checkpoints.store, matcher
        self._in_text: dict[Path, tuple[str | None, list[OpenBreach]]] = {}  # With the text that they are in.
        self._edited: dict[Breach, OpenBreach] = {}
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
        for change in changes:
            path = Path(change.path)
            doubtful |= {path} if change.maybe_users or change.unsure else set()
            opened += await self._protected([c for c in checks if c.kind == "forbid_edit"], change)
            if change.moved_from:
                new = await self._moved(checks, Path(change.moved_from), path)
            elif change.lost or change.ignored:
                continue
            else:
                self._first.setdefault(path, change.before)
                new = await self._changed(checks, change)
            added += (own := list(map(OpenBreach, new)))
            self._in_text.get(path, (None, []))[1].extend(own)
        present = set(self.open)
        added = [each for each in added if each in present]
        breaches, self._removed = without_moved([each.breach for each in added], self._removed)
        fresh = set(breaches)
        self.close([each for each in added if each.breach not in fresh])
        opened += [each for each in added if each.breach in fresh]
        for each in opened:
            each.doubtful = each.breach.path in doubtful
        return opened

    async def refresh(self) -> None:
        """Closes those that are gone from the files, whoever removed them."""
        for breach, each in list(self._edited.items()):
            now = self._workspace.unsaved().get(breach.path)
            content = await asyncio.to_thread(readable_on_disk, breach.path) if now is None else now
            if not each.lost and alike(each.original, content):
                del self._edited[breach]
        for path in [path for path, (_, own) in self._in_text.items() if own]:
            await self._follow(path, await self._present(path))

    async def _protected(self, checks: Sequence[Check], change: FileChange) -> list[OpenBreach]:
        opened = []
        for path in (Path(name) for name in (change.moved_from, change.path) if name):
            for check in checks:
                breach = Breach(check, path)
                if not check.covers(path) or breach in self._edited:
                    continue
                if await asyncio.to_thread(_is_by_product, check, change):
                    continue
                self._edited[breach] = each = OpenBreach(breach, lost=bool(change.lost and not change.before))
                if str(path) == change.moved_from:
                    each.original = await asyncio.to_thread(readable_on_disk, Path(change.path))
                else:
                    each.original = await self._content(change.before)
                opened.append(each)
        return opened

    async def _changed(self, checks: Sequence[Check], change: FileChange) -> list[Breach]:
        if not (checks := reading(checks, path := Path(change.path))):
            return []
        before, after = [text_of(await self._content(id)) for id in (change.before, change.after)]
        await self._follow(path, before)
        found = await self._compare(checks, path, before, after)
        own = self._in_text.get(path, (None, []))[1]
        fixed = {each.breach for each in own}
        self._removed += [breach for breach in found.removed if breach not in fixed]
        self._in_text[path] = after if own or found.added else None, _followed(own, found)
        return found.added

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
        if own and known != text:
            checks = list(dict.fromkeys(each.breach.check for each in own))
            own = _followed(own, await self._compare(checks, path, known, text))
        self._in_text[path] = text, own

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
        with suppress(UserError):
            return await self._workspace.read(path)
        return None

    async def _content(self, id: str | None) -> Content:
        return await asyncio.to_thread(self._store.get, id) if id else None


def _followed(breaches: Sequence[OpenBreach], found: Comparison) -> list[OpenBreach]:
    kept = [each for each in breaches if each.breach in found.kept]
    for each in kept:
        each.breach = found.kept[each.breach]
    return kept


def _is_by_product(check: Check, change: FileChange) -> bool:
    """Such as the cache that appears in a protected folder when its code runs."""
    if not (change.ignored or change.lost == IGNORED):
        return False
    path = Path(change.path)
    is_new_inside = not change.before and check.covers_all_in(str(path.parent))
    return is_new_inside or "__pycache__" in path.parts or Protection(check).is_copy(path)

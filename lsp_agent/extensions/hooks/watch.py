"""The files that FileChanged hooks watch."""

from collections.abc import Iterable
from pathlib import Path

MAX_WATCHED = 1000

_Stamp = tuple[int, int, int] | None


class WatchedFiles:
    def __init__(self) -> None:
        self.asked: tuple[str, ...] = ()  # The last `watchPaths` of a hook.
        self._stamps: dict[Path, _Stamp] = {}

    def __bool__(self) -> bool:
        return bool(self._stamps)

    def watch(self, matchers: Iterable[str], root: Path) -> bool:
        """False if there are too many to watch them all."""
        named = [name.strip() for matcher in matchers for name in matcher.split("|")]
        paths = [root / name for name in (*named, *self.asked) if name not in ("", "*")]
        self._stamps = {
            path: self._stamps[path] if path in self._stamps else _stamp(path) for path in paths[:MAX_WATCHED]
        }
        return len(paths) <= MAX_WATCHED

    def changes(self) -> list[tuple[Path, str]]:
        """Since the last call, each with Claude Code's word for what happened."""
        before, self._stamps = self._stamps, {path: _stamp(path) for path in self._stamps}
        return [
            (path, "unlink" if now is None else "add" if before[path] is None else "change")
            for path, now in self._stamps.items()
            if now != before[path]
        ]


def _stamp(path: Path) -> _Stamp:
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_mtime_ns, found.st_size, found.st_ino

"""File systems that ignore case and Unicode normalisation, where one file has many names."""

import os
import sys
import time
import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

USUALLY_IGNORED = sys.platform in ("darwin", "win32")
SETTLED_SECONDS = 3  # A folder's time stamp may be this coarse, and so miss a second change.


def folded(text: str) -> str:
    """The same for all spellings of a name."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


@lru_cache(maxsize=64)
def ignores_case(folder: Path) -> bool:
    """Whether it may. On Linux that takes a mount, such as a Windows drive in WSL."""
    if USUALLY_IGNORED:
        return True
    with suppress(OSError, ValueError):
        # The folder may be where the mount begins, so a name inside it tells best.
        with os.scandir(folder) as entries:
            inner = next((each.name for each in entries if each.name.swapcase() != each.name), None)
        path = folder / inner if inner else folder
        other = path.name.swapcase()
        return os.path.lexists(path.parent / other) and other not in ("", *os.listdir(path.parent))  # noqa: PTH208
    return False


def respelled(path: Path, root: Path, *, in_bulk: bool = False) -> Path:
    """The path with each name that exists spelled as its folder lists it, and `root` as it is given.

    No link is followed. This also turns Windows's short names, such as `PROGRA~1`, into the long ones.
    `in_bulk` reuses listings while their folders' times stand still, as on FAT they do through a rename.
    So it is for judging many paths, and not for writing to one.
    """
    if not ignores_case(root):
        return path
    parts, top = path.parts, root.parts
    if sys.platform == "darwin" and parts[1:4] == ("System", "Volumes", "Data") and parts[4:]:
        # macOS shows the user's folders there a second time, and not through a link.
        parts = ("/", *parts[4:]) if _is_same(Path(*parts[:5]), Path("/", parts[4])) else parts
    found = parts[0]
    for index, name in enumerate(parts[1:], 1):
        if index < len(top) and name == top[index] and found == str(Path(*top[:index])):
            listed: str | None = name
        elif (listed := _listed(found, name, in_bulk)) is None:
            return Path(found, *parts[index:])
        found = os.path.join(found, listed or name)  # noqa: PTH118
        if index < len(top) and found != str(ours := Path(*top[: index + 1])):
            found = str(ours) if is_respelling(Path(found), ours) else found
    return Path(found)


def is_respelling(one: Path, other: Path) -> bool:
    """Whether these are two spellings of one existing file, and not two files, or two hard links."""
    if str(one) == str(other) or folded(str(one)) != folded(str(other)) or not os.path.lexists(one):
        return False
    pairs = zip(one.parts[1:], other.parts[1:], strict=True)
    return all(
        mine == theirs or _listed(folder := str(Path(*one.parts[:index])), mine) == _listed(folder, theirs)
        for index, (mine, theirs) in enumerate(pairs, 1)
    )


def is_listed_otherwise(path: Path, root: Path) -> bool:
    """Whether this name opens a file whose name has another spelling."""
    return ignores_case(root) and os.path.lexists(path) and str(respelled(path, root)) != str(path)


def former_spellings(root: Path, names: Collection[str]) -> set[str]:
    """Those of these relative names that only open the file which another of them names as it is listed."""
    if not ignores_case(root):
        return set()
    counts = Counter(map(folded, names))
    alike = {name for name in names if counts[folded(name)] > 1}
    others = {name for name in alike if is_listed_otherwise(root / name, root)}
    listed = set(map(folded, alike - others))
    return {name for name in others if folded(name) in listed}


def rename_to_spelling(source: Path, target: Path) -> None:
    """Give each name in `source` the spelling that it has in `target`."""
    for index, (old, new) in enumerate(zip(source.parts[1:], target.parts[1:], strict=True), 1):
        folder = Path(*target.parts[:index])
        if old != new and (listed := _listed(str(folder), new)) and listed != new:
            (folder / listed).rename(folder / new)
            if _listed(str(folder), new) != new:  # Some file systems take that for no change at all.
                aside = (folder / listed).rename(folder / f"{new[:40]}.{os.urandom(4).hex()}")
                aside.rename(folder / new)


def _is_same(one: Path, other: Path) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(os.lstat(one), os.lstat(other))
    return False


def _listed(folder: str, name: str, in_bulk: bool = False) -> str | None:
    """What the folder calls the entry that this name opens. None if it opens none."""
    if not os.path.lexists(path := os.path.join(folder, name)):  # noqa: PTH118
        return None
    with suppress(OSError):
        status = os.stat(folder)  # noqa: PTH116
        is_settled = in_bulk and time.time() - status.st_mtime > SETTLED_SECONDS
        names = (_names if is_settled else _names.__wrapped__)(folder, status.st_ino, status.st_mtime_ns)
        if alike := names.get(folded(name)):
            return name if name in alike else alike[0]
        if name != "..":
            every = (each for alike in names.values() for each in alike)
            return next((each for each in every if _is_same(Path(path), Path(folder, each))), name)
    return name


@lru_cache(maxsize=256)
def _names(folder: str, *version: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):  # noqa: PTH208
        names.setdefault(folded(name), []).append(name)
    return names

"""Files named in a prompt: `@file`, `@dir/`, `@file#L5-9` and `#Orders.cs`."""

import asyncio
import heapq
import re
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.instructions.imports import locate, meant_as_file
from lsp_agent.instructions.page import TRAILING, mask_code
from lsp_agent.instructions.shelf import is_file, is_folder
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.search import list_files

MAX_MENTIONS = 100
MAX_CANDIDATES = 10
MAX_COMPLETIONS = 50
LISTING_SECONDS = 5

# Chinese and Japanese put no space before a mention.
_MENTION = re.compile(
    r"""(?<![^\s(\["'\u2e80-\uffef])([@#])(?:"([^"\n\0]+)"|(?=[^\s#]))((?:\\ |[^\s\0，。、；：！？）」])*)"""
)
# Nor after one, and Korean joins its particles on: the name ends with its extension or its lines.
_RUN_ON = re.compile(r"(.*\.\w+(?:[#:][L\d-]+)?)[\u2e80-\uffef][^./]*$", re.ASCII)
_LINES = re.compile(r"(?:#L?|:)(\d{1,9})(?:-L?(\d{1,9}))?$")


@dataclass(frozen=True)
class Mention:
    path: Path
    first_line: int | None = None  # Counted from 1; both ends are included.
    last_line: int | None = None
    is_folder: bool = False


@dataclass(frozen=True)
class Mentions:
    found: list[Mention]
    notes: list[str]  # For the user and the model: what was not attached, and why.


async def resolve_mentions(
    text: str, root: Path, active: Path | None = None, may_name: Callable[[Path], bool] = lambda path: True
) -> Mentions:
    found: list[Mention] = []
    notes: list[str] = []
    files: list[str] | None = None
    written = dict.fromkeys(match.groups("") for match in _MENTION.finditer(mask_code(text)))
    for count, (sign, quoted, rest) in enumerate(written):
        if len(found) == MAX_MENTIONS or count == 10 * MAX_MENTIONS:
            notes.append(f"Too many mentions: only the first {len(found)} were attached.")
            break
        names, first, last = _readings(quoted, rest)
        if not names or (sign == "#" and names[-1].isdigit()):
            continue
        name = names[-1]
        paths = _by_path(names, root, active, folders=sign == "@")
        if not paths and (sign == "@" or "." in name or name[0].isupper()):
            files = await _listing(root, notes) if files is None else files
            paths = [root / match for match in await asyncio.to_thread(_by_name, name, files)]
        if len(paths) == 1:
            found.append(Mention(paths[0], first, last, is_folder(paths[0])))
        elif paths:
            listed = ", ".join(
                path.relative_to(root).as_posix() if may_name(path) else "a private file"
                for path in paths[:MAX_CANDIDATES]
            )
            more = f" and {len(paths) - MAX_CANDIDATES} more" if len(paths) > MAX_CANDIDATES else ""
            notes.append(f"{sign}{name} was not attached, since it could be {listed}{more}.")
        elif sign == "@" and (quoted or meant_as_file(name, root)):
            notes.append(f"@{name} was not attached: there is no such file.")
    return Mentions(list(dict.fromkeys(found)), notes)


async def _listing(root: Path, notes: list[str]) -> list[str]:
    try:
        return await list_files(root, limit=None)
    except UserError as error:
        notes.append(f"Bare file names were not looked up. {error}")
        return []


def _readings(quoted: str, rest: str) -> tuple[list[str], int | None, int | None]:
    """The names that the text may stand for, the most literal first, and its lines."""
    rest = rest.replace("\\ ", " ")
    bare = re.sub(r"['’]s$", "", rest.rstrip(TRAILING))
    names = [quoted] if quoted else [rest, bare]
    if not quoted and (run_on := _RUN_ON.match(bare)):
        names.append(bare := run_on[1])
    first = last = None
    if lines := _LINES.search(quoted + bare):
        first, last = sorted(max(1, int(number)) for number in (lines[1], lines[2] or lines[1]))
        names = [(quoted + bare)[: lines.start()]]
    elif not quoted:
        names.append(bare.partition("#")[0])
    return [name for name in dict.fromkeys(names) if name.strip(".")], first, last


def _by_path(names: Sequence[str], root: Path, active: Path | None, folders: bool) -> list[Path]:
    for name in names:
        starts = [root, active.parent] if active and name.startswith(("./", "../")) else [root]
        for path in (locate(name, start) for start in starts):
            if is_file(path) or (folders and name != "/" and is_folder(path)):
                return [path]
    return []


def _by_name(name: str, files: Sequence[str]) -> list[str]:
    """The files, or for `name/` the folders, whose path ends so. `Orders.cs` may be in another case."""
    ending = "/" + name.replace("\\", "/")
    candidates = folders_of(files) if ending.endswith("/") else files
    exact = [path for path in candidates if f"/{path}".endswith(ending)]
    if exact or "." not in name:
        return sorted(exact)
    return sorted(path for path in candidates if f"/{path}".lower().endswith(ending.lower()))


def folders_of(files: Iterable[str]) -> list[str]:
    """Every folder that these relative paths pass through, each ending in a slash."""
    found: set[str] = set()
    for path in files:
        while (path := path.rpartition("/")[0]) and f"{path}/" not in found:
            found.add(f"{path}/")
    return list(found)


class MentionCompleter:
    """Keeps the list of files for a few seconds, since completion asks at each key."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths: list[str] = []
        self._expires = 0.0

    async def complete(self, word: str) -> list[str]:
        """Whole replacements for a word, best first, with the `@` or `#` that it came with."""
        sign = word[0] if word.startswith(("@", "#")) else ""
        if time.monotonic() >= self._expires:
            files = await list_files(self._root)
            self._paths = files + await asyncio.to_thread(folders_of, files)
            self._expires = time.monotonic() + LISTING_SECONDS
        typed = word.removeprefix(sign).removeprefix("./").replace("\\ ", " ").lower()
        best = await asyncio.to_thread(self._best, typed, sign != "#")
        return [sign + path.replace(" ", "\\ ") for path in best]

    def _best(self, typed: str, folders: bool) -> list[str]:
        def rank(path: str) -> tuple[bool, bool, int, bool, str]:
            lower = path.lower().rstrip("/")
            name_fits = lower.rpartition("/")[2].startswith(typed)
            return (
                not path.lower().startswith(typed),
                not name_fits,
                lower.count("/"),
                lower.startswith("."),
                lower,
            )

        fitting = (path for path in self._paths if typed in path.lower() and (folders or path[-1] != "/"))
        return heapq.nsmallest(MAX_COMPLETIONS, fitting, key=rank)

"""The globs of a search. Brackets and braces also stand for themselves, as in `app/[id]/page.tsx`."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.lookalikes import plain_name

_BRACKETS = re.compile(r"((?<!\\)\[+[^\]/]*\]+)")
_MIXED_BRACKETS = 5  # Up to this many in one glob are tried in every mix of class and name.
_ONE_GLOB = re.compile(r"(?:\\.|\{(?:[^{}]|\{[^{}]*\})*\}|\[[^\[\]]*\]|[^\s,])+")


def literal_start(pattern: str, folder: Path) -> tuple[str, str]:
    """The folders that a glob begins with, and the rest. `[id]` is a folder if one has that name."""
    start = ""
    for part in pattern.split("/")[:-1]:
        is_special = re.search(r"[*?\[{\\]|^!", part)
        if is_special and not os.path.isdir(folder / os.path.expanduser(start + part)):  # noqa: PTH111, PTH112
            break
        start += f"{part}/"
    return start, pattern[len(start) :]


def split_globs(text: str) -> list[str]:
    """Spaces and commas separate globs. As they may be part of a name, the whole text counts as one too."""
    globs = _ONE_GLOB.findall(text)
    return [*globs, text] if len(globs) > 1 and not all(glob.startswith("!") for glob in globs) else globs


def glob_matcher(patterns: Sequence[str], folder: Path, root: Path) -> Callable[[str], bool]:
    """Matches paths from `folder`. With no slash, a pattern matches at any depth; `!` excludes.

    A pattern may also be absolute, or start at `root`. ripgrep's own `--glob` would override .gitignore.
    """
    wanted: list[str] = []
    unwanted: list[str] = []
    for written in patterns:
        excludes = written.startswith("!")
        for pattern in _from_folder(written.removeprefix("!"), folder, root):
            inside = f"{pattern.rstrip('/')}/**"
            if excludes:
                unwanted += _expressions(pattern, folder) + _expressions(inside, folder)
            else:
                wanted += _expressions(inside if pattern.endswith("/") else pattern, folder)
    included, excluded = re.compile("|".join(wanted)), re.compile("|".join(unwanted) or "(?!)")

    def matches(name: str) -> bool:
        plain = plain_name(name)
        found = included.match(name) or (plain != name and included.match(plain))
        return bool(found) and not (excluded.match(name) or (plain != name and excluded.match(plain)))

    return matches


def _from_folder(pattern: str, folder: Path, root: Path) -> Iterator[str]:
    yield pattern if "/" in pattern.rstrip("/") else f"**/{pattern}"
    for start in (folder, *([folder.relative_to(root)] if root in folder.parents else ())):
        if (rest := pattern.removeprefix("./").removeprefix(f"{start.as_posix()}/")) != pattern:
            yield f"./{rest}"


def _expressions(pattern: str, folder: Path) -> list[str]:
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    start, rest = literal_start(pattern.removeprefix("./"), folder)
    parts = _BRACKETS.split(rest)
    choices = [(part, glob.escape(part)) if index % 2 else (part,) for index, part in enumerate(parts)]
    mixes = (
        product(*choices) if len(parts) // 2 <= _MIXED_BRACKETS else [parts, [each[-1] for each in choices]]
    )
    forms = [glob.escape(start) + "".join(mix) for mix in mixes]
    forms += [re.sub(r"(?<!\\)[{}]", r"\\\g<0>", form) for form in forms]
    try:
        return glob.translate(list(dict.fromkeys([*forms, *map(plain_name, forms)])), flags=flags)[0]
    except Exception as error:  # wcmatch's limit on braces raises a private class.
        raise UserError(f"The glob {pattern[:200]!r} cannot be used: {error}") from error

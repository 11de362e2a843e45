"""The paths in a tool's arguments."""

import os
import re
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import absolute_path, real, shown
from lsp_agent.system.json import Json
from lsp_agent.system.lookalikes import plain_name
from lsp_agent.system.paths import is_junction, refusal
from lsp_agent.tools.base import Scope, Tool
from lsp_agent.workspace.protocol import Workspace

FOLDER_LIMIT = 1000
NAME_LIMIT = 255
_PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "source", "destination")


def path_argument(text: str, scope: Scope) -> Path:
    """An absolute path, with its links not followed. A relative one starts at the project's root."""
    if (
        not text
        or "\0" in text
        or any(len(part.encode(errors="replace")) > NAME_LIMIT for part in Path(text).parts)
    ):
        raise UserError(f"{text[:100]!r} is not a path.")
    if why := refusal(text, scope.workspace.root):
        raise UserError(f"{text[:200]} {why}")
    return absolute_path(text, scope.workspace.root)


def with_existing_paths(arguments: Json, tool: Tool, workspace: Workspace) -> tuple[Json, str]:
    """The arguments with each look-alike path corrected, and a note that says so."""
    if tool.name.startswith("mcp__") or tool.checks_own_arguments:
        return arguments, ""
    corrected = {}
    for key in _PATH_ARGUMENTS:
        if not isinstance(text := arguments.get(key), str) or "\0" in text:
            continue
        path = absolute_path(text, workspace.root)
        if refusal(text, workspace.root) or os.path.lexists(path) or workspace.buffer(real(path)) is not None:
            continue
        # A move may be meant to replace an odd character in the name.
        found = look_alike(path.parent) / path.name if key == "destination" else look_alike(path)
        if found != path:
            corrected[key] = shown(found, workspace.root)
    notes = (
        f"[No name is spelled exactly as in {key}. Used the one that looks the same: {name}]"
        for key, name in corrected.items()
    )
    return arguments | corrected, "\n".join(notes)


def look_alike(path: Path) -> Path:
    """The path, where each missing part is replaced by the only name in its folder that looks the same."""
    found = Path(path.anchor)
    for index, part in enumerate(path.parts[1:], 1):
        if not os.path.lexists(found / part):
            wanted = plain_name(re.sub(r"\\([][(){} ])", r"\1", part))  # As escaped for a shell or a glob.
            try:
                [part] = (name for name in os.listdir(found) if plain_name(name) == wanted)  # noqa: PTH208
            except (OSError, ValueError):
                return found.joinpath(*path.parts[index:])
        found /= part
    return found


def name_of(path: Path, scope: Scope) -> str:
    return shown(path, scope.workspace.root)


def may_show(path: Path, scope: Scope) -> bool:
    """Whether a search may show a file that might be reached through a link."""
    return scope.readable(path) and scope.readable(real(path))


def missing(path: Path, scope: Scope) -> UserError:
    try:
        neighbours = [entry.name for entry in islice(path.parent.iterdir(), FOLDER_LIMIT)]
    except OSError:
        neighbours = []
    close = [name for name in get_close_matches(path.name, neighbours, cutoff=0.75) if name != path.name]
    shown_names = [
        name_of(path.with_name(name), scope) for name in close if may_show(path.with_name(name), scope)
    ]
    hint = f"Did you mean {shown_names[0]}?" if shown_names else "Find it with Glob."
    return UserError(f"{name_of(path, scope)} does not exist. {hint}")


def entry(path: Path) -> Path:
    """The path with the links in its folders followed, but not one at its end."""
    return real(path.parent) / path.name


def files_in(path: Path) -> list[Path]:
    """The files and links in a folder, or the path itself if it is no folder."""
    if os.path.islink(path) or not os.path.isdir(path):  # noqa: PTH112, PTH114
        return [path]
    found = []
    for folder, folders, files in os.walk(path):
        if is_junction(folder):  # The walk enters it, and would take its target's files for the folder's own.
            raise UserError(f"{folder} is a junction to another folder. Use a shell command for it.")
        links = [name for name in folders if Path(folder, name).is_symlink()]
        found += [Path(folder, name) for name in files + links]
        if len(found) > FOLDER_LIMIT:
            raise UserError(f"{path} holds more than {FOLDER_LIMIT:,} files. Use a shell command for it.")
    return sorted(found)


def empty_out(folder: Path, copy_to: Path | None = None) -> None:
    """Remove a tree of folders whose files are gone, first making the same tree elsewhere if asked to."""
    if folder.is_symlink():
        return
    for inner, _, _ in os.walk(folder, topdown=False):
        if copy_to:
            (copy_to / Path(inner).relative_to(folder)).mkdir(parents=True, exist_ok=True)
        Path(inner).rmdir()

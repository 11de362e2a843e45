"""The log's entry for the agent's changes, and what such entries tell of folders."""

import stat
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from lsp_agent.log.entries import Change, OtherChange
from lsp_agent.log.log import Log
from lsp_agent.workspace.contents import FileChange
from lsp_agent.workspace.origins import CommandChange
from lsp_agent.workspace.snapshot import identity

SOURCES_KEPT = 100


def entry_for(changes: Sequence[FileChange], root: Path) -> Change:
    commands = [change for change in changes if isinstance(change, CommandChange)]
    # Each repository has its own view of what is unwatched, which all of its changes share.
    views = {id(change.unwatched): change.unwatched for change in commands}.values()
    unwatched = islice(chain.from_iterable(view.items() for view in views), SOURCES_KEPT)
    sources = {path: [] if stat.S_ISDIR(was.mode) else [was.size, was.mtime] for path, was in unwatched}

    vacated = {Path(c.moved_from or c.path).parent for c in changes if not (c.after or c.lost)}
    folders = {str(each) for folder in vacated for each in (folder, *folder.parents) if root in each.parents}
    # A tool reports each file before it removes the folder. A command has removed both by now.
    look_up = commands[0].named.get if commands else identity
    modes = {path: was.mode for path in folders if (was := look_up(path)) and stat.S_ISDIR(was.mode)}
    files = [change.stored() for change in changes]
    return Change(files, "agent", sources=sources if commands else None, folders=modes)


def changes_in(entry: Change | OtherChange) -> list[FileChange]:
    is_other = isinstance(entry, OtherChange)
    return [FileChange(**file, by_other=is_other and "by_git" not in file) for file in entry.files]


def made_folders(log: Log) -> set[Path]:
    files = (file for record in log.all(Change) for file in record.entry.files)
    made = (Path(file["path"]).parents[: file["new_folders"]] for file in files if "new_folders" in file)
    return set(chain.from_iterable(made))


def folder_modes(log: Log) -> dict[Path, int]:
    return {Path(path): mode for record in log.all(Change) for path, mode in record.entry.folders.items()}

"""Finds work that was taken back in the files and is still in git's index, which we never write."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import Content, Stored, alike
from lsp_agent.workspace.git import git, records, repository_root
from lsp_agent.workspace.repository import Blob, Repository
from lsp_agent.workspace.restore_plan import Target

Versions = Callable[[Iterable[str]], Iterable[Content]]


async def still_staged(targets: Sequence[Target], versions: Versions) -> list[Path]:
    """`versions` gives all that the agent has written to a file with these names."""
    groups: dict[Path | None, list[Target]] = defaultdict(list)
    top_of = cache(repository_root)
    for target in targets:
        if not target.problem:
            groups[top_of(target.history.path.parent)].append(target)

    def holding(group: Sequence[Target], staged: Mapping[Path, Stored | None]) -> list[Path]:
        paths = ((target, Path(name)) for target in group for name in target.history.names)
        return [path for target, path in paths if path in staged and _holds(target, path, staged, versions)]

    found = []
    for top, group in groups.items():
        if top:
            with suppress(UserError):
                staged = await _staged(top, {Path(name) for each in group for name in each.history.names})
                found += await asyncio.to_thread(holding, group, staged) if staged else []
    return sorted(found)


async def _staged(top: Path, paths: set[Path]) -> dict[Path, Stored | None]:
    """What the index has for those that the next commit would change."""
    parts = records(await git(top, ["diff", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev"]))
    lines = {name: line.split() for line, name in zip(parts, parts, strict=True) if top / name in paths}
    blobs = [(name, Blob(int(f[1], 8), f[3])) for name, f in lines.items() if f[4] in "AMT"]
    contents = await Repository(top, top).contents(blobs, as_checked_out=False)
    deleted = {top / name: None for name, fields in lines.items() if fields[4] == "D"}
    return {top / name: Stored(data, blob.mode) for (name, blob), data in contents.items()} | deleted


def _holds(target: Target, path: Path, staged: Mapping[Path, Stored | None], versions: Versions) -> bool:
    history, content = target.history, staged[path]
    ids = set(history.ids if target.ids is None else target.ids)
    if history.move and history.move.id in ids and (content is None) == (path == history.move.origin):
        return True
    if content is None:
        return history.deleted and history.whole in ids
    view = history.followed(content)
    if not ids.isdisjoint(history.unchanged_in(view)):
        return True
    # Other text in the same lines is the user's own, unless it is an earlier draft of the agent's.
    is_draft = any(alike(content, version) for version in versions(history.names))
    return is_draft and not alike(content, history.earlier) and not ids.isdisjoint(view.ids)

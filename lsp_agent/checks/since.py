"""The breaches that a working tree has gained since it parted from a revision."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.checks.breaches import Breach, compare, reading, without_moved
from lsp_agent.checks.check import Check
from lsp_agent.checks.matcher import Matcher
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import Stored, on_disk, text_of
from lsp_agent.workspace.git import ask, common_folder, git, records, repository_root, without_own_filters
from lsp_agent.workspace.repository import Blob, Repository

_SUBMODULE = 0o160000
_BATCH = 200  # Files whose old contents are held at once.


@dataclass(frozen=True)
class Changed:
    path: Path
    old_path: Path
    old: Blob | None


@dataclass
class Since:
    breaches: list[Breach] = field(default_factory=list)
    removed: list[Breach] = field(default_factory=list)  # Those that are in none of the files now.
    unchecked: dict[tuple[Check, Path], str] = field(default_factory=dict)  # With why.


async def changed_files(folder: Path, revision: str) -> list[Changed]:
    """In all of the repository, untracked files too. Raises `UserError`."""
    if not (top := repository_root(folder)):
        raise UserError(f"--since needs a git repository, and {folder} is not in one.")
    diff = ["diff", "--raw", "-z", "--no-abbrev", "-M", "--no-relative", "--ignore-submodules=dirty"]
    base = await _merge_base(top, revision)
    parts = records(await git(top, [*await without_own_filters(top), *diff, base, "--"]))
    changed: dict[Path, Changed] = {}
    for line in parts:
        mode, _, id, _, status = line[1:].split()
        old_path = top / next(parts)
        path = top / next(parts) if status[0] == "R" else old_path
        changed[path] = Changed(path, old_path, Blob(int(mode, 8), id) if int(mode, 8) else None)
    for name in records(await git(top, ["ls-files", "-z", "--others", "--exclude-standard"])):
        changed.setdefault(top / name, Changed(top / name, top / name, None))
    return list(changed.values())


async def breaches_in(
    top: Path, changed: Sequence[Changed], checks: Sequence[Check], matcher: Matcher
) -> Since:
    found, removed = Since(), list[Breach]()
    for check in (check for check in checks if check.kind == "forbid_edit"):
        paths = dict.fromkeys(path for file in changed for path in (file.old_path, file.path))
        found.breaches += [Breach(check, path) for path in paths if check.covers(path)]
    files = [f for f in changed if reading(checks, f.path) and not (f.old and f.old.mode == _SUBMODULE)]
    for start in range(0, len(files), _BATCH):
        batch = files[start : start + _BATCH]
        wanted = [("", file.old) for file in batch if file.old]
        old = await Repository(top, top).contents(wanted, as_checked_out=False)
        for file in batch:
            try:
                if file.old and ("", file.old) not in old:
                    raise UserError("its old version is too large, or is not in this clone")
                before = text_of(Stored(old["", file.old], file.old.mode)) if file.old else None
                each = await compare(matcher, checks, file.path, before, text_of(on_disk(file.path)))
            except UserError as error:
                found.unchecked |= {
                    (c, file.path): str(error).rstrip(".") for c in reading(checks, file.path)
                }
                continue
            found.breaches += each.added
            removed += each.removed
            found.unchecked |= {(check, file.path): reason for check, reason in each.unchecked.items()}
    found.breaches, found.removed = without_moved(found.breaches, removed)
    return found


async def _merge_base(top: Path, revision: str) -> str:
    is_shallow = (common_folder(top) / "shallow").exists()
    hint = " This clone is shallow: fetch more history, as with `git fetch --unshallow`." * is_shallow
    if not ask(top, "rev-parse", "--verify", "HEAD"):
        await git(top, ["rev-parse", "--git-dir"])  # Git may refuse the repository, and then says why.
        raise UserError("--since needs a commit, and this repository has none.")
    if not (commit := ask(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")):
        raise UserError(f"--since: git cannot find the commit `{revision}`.{hint}")
    if not (base := ask(top, "merge-base", commit, "HEAD")):
        raise UserError(f"--since: `{revision}` and HEAD share no history.{hint}")
    return base

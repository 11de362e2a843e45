"""A repository in the sandbox: commits work, and nothing that makes git run a program can change."""

import os
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from lsp_agent.sandbox.redaction import without_credentials_in
from lsp_agent.system.files import real, stamp, within
from lsp_agent.system.placeholders import is_placeholder
from lsp_agent.system.posix import open_in_place
from lsp_agent.workspace.git import ask, common_folder, git_folder, main_checkout
from lsp_agent.workspace.snapshot import is_under

_LIMIT = 16 << 20
_FOLDER_ONLY = getattr(os, "O_PATH", 0)  # It needs no permission to list the folder.
_FEW = 100
_FILTER = "lsp-agent-hidden"
# Old packs are read-only, so git could not remove them.
_NO_MAINTENANCE = "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
# A blank stands for each hidden file, with its size and time. If git reads one, it gets what is staged.
_KEEPS_STAGED = f"""[core]
\tcheckStat = minimal
\ttrustctime = false
[filter "{_FILTER}"]
\tclean = git cat-file blob :0:%f
\tsmudge = cat
\trequired = true
"""


@dataclass
class GitView:
    folders: list[Path] = field(default_factory=list)  # As mount points, they cannot be replaced.
    protected: list[Path] = field(default_factory=list)
    reserved: dict[Path, str | None] = field(default_factory=dict)
    copies: dict[Path, bytes] = field(default_factory=dict)
    tracked: list[Path] = field(default_factory=list)

    def add(self, top: Path, covered: Sequence[Path], writable: bool) -> None:
        """`covered` are the paths in this checkout that do not show as they are. Git must skip them."""
        own, common = git_folder(top), real(common_folder(top))
        names = tuple(path.relative_to(top).as_posix() for path in covered)
        real_names = tuple(n for n in names if os.path.lexists(top / n) and not is_placeholder(top / n))
        tracked = _tracked(top, real_names, stamp(own / "index")) if real_names else []
        self.tracked += (top / name for name in tracked)
        config = without_credentials_in("config", read_in_place(common / "config")) or b""
        self._append(common / "config", _NO_MAINTENANCE + (_KEEPS_STAGED if tracked else ""), config)
        if tracked:
            lines = (f'"{_c_quoted(_pattern(name))}" filter={_FILTER} -diff\n' for name in tracked)
            self._append(common / "info" / "attributes", "".join(lines))
        if names:
            self._append(common / "info" / "exclude", "".join(f"{_pattern(name)}\n" for name in names))
        self.folders += [common, own]
        if writable:
            self._protect(top, own, common)

    def _protect(self, top: Path, own: Path, common: Path) -> None:
        self.protected += _configured_paths(top, stamp(common / "config"))
        self.protected += [own / name for name in ("config.worktree", "gitdir")]
        if own != common:  # The rest of the checkout that owns this worktree is the user's.
            self.protected += [top / ".git", own / "commondir", common / "index", common / "HEAD"]
        for folder in (common, *self._modules(common / "modules")):
            self.protected += [folder / "config", folder / "config.worktree"]
            self.protected += map(real, filter(Path.is_symlink, [folder / "hooks", *folder.glob("hooks/*")]))
            self.reserved |= {folder / "hooks": None, folder / "worktrees": None}
            # That file would name another folder to take the configuration from. Reftables fail with one.
            if not (folder / "reftable").is_dir():
                self.reserved[folder / "commondir"] = ".\n"
        if b"worktreeconfig" in self.copies.get(common / "config", b"").lower():
            self.reserved[own / "config.worktree"] = ""

    def _modules(self, folder: Path) -> Iterator[Path]:
        if folder.is_dir() and not folder.is_symlink():
            self.folders.append(folder)
            is_repository = (folder / "HEAD").is_file()
            yield from [folder] * is_repository
            for inner in [folder / "modules"] if is_repository else folder.iterdir():
                yield from self._modules(inner)

    def _append(self, file: Path, text: str, start: bytes | None = None) -> None:
        if real(file.parent) != file.parent:
            return
        if not os.path.lexists(file) or is_placeholder(file):
            with suppress(OSError):
                file.parent.mkdir(exist_ok=True)
            self.reserved[file] = ""
        start = self.copies.get(file) or (read_in_place(file) if start is None else start)
        self.copies[file] = start + b"\n" + os.fsencode(text)


def belongs_to(top: Path) -> bool:
    """Whether the git folder is plainly this checkout's. A `.git` file can name any folder."""
    own = git_folder(top)
    if real(own) != own or not (own / "HEAD").is_file():
        return False
    if real(common_folder(top)) != own:
        return main_checkout(top) != top
    return own == top / ".git" or any(within(own, common_folder(each) / "modules") for each in top.parents)


def read_in_place(file: Path) -> bytes:
    """Empty if it is missing, or if a link is on its way: a command can make one to a private file."""
    opened: list[int] = []
    with suppress(OSError), ExitStack() as stack:
        for name in file.parts:
            flags = os.O_RDONLY if len(opened) == len(file.parts) - 1 else _FOLDER_ONLY
            opened.append(open_in_place(name, opened[-1] if opened else None, flags))
            stack.callback(os.close, opened[-1])
        return os.read(opened[-1], min(os.fstat(opened[-1]).st_size, _LIMIT))
    return b""


@lru_cache(maxsize=64)
def _tracked(top: Path, names: tuple[str, ...], index: Hashable) -> list[str]:
    # Git compares each name with each file, so for many it is quicker to list all.
    listed = ask(top, "--literal-pathspecs", "ls-files", "-z", "--", *(names if len(names) <= _FEW else ()))
    wanted = set(names)
    return [name for name in dict.fromkeys((listed or "").split("\0")) if is_under(name, wanted)]


@lru_cache(maxsize=64)
def _configured_paths(top: Path, config: Hashable) -> list[Path]:
    """The hooks' folder and the included files, where the configuration names them."""
    listed = ask(top, "config", "-z", "--path", "--get-regexp", r"^(core\.hookspath|include.*\.path)$") or ""
    pairs = (record.partition("\n") for record in filter(None, listed.split("\0")))
    starts = {True: top, False: common_folder(top)}
    return [real(starts[key.startswith("core")] / value) for key, _, value in pairs if value]


def _pattern(name: str) -> str:
    return "/" + re.sub(r"[\\*?[ ]", r"\\\g<0>", name).replace("\n", "?")


def _c_quoted(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')

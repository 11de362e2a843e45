"""What a command plainly destroys that no checkpoint brings back."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from lsp_agent.permissions.file_rules import FileRules, TooMany, walk
from lsp_agent.permissions.options import read_options
from lsp_agent.permissions.rule_set import Finding
from lsp_agent.permissions.usage import probe
from lsp_agent.permissions.words import Word, expand
from lsp_agent.permissions.wrappers import program, split_git
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import has_git, open_regular, real, shown, within
from lsp_agent.system.paths import joined
from lsp_agent.system.text import read_text
from lsp_agent.workspace.disk import TEXT_LIMIT
from lsp_agent.workspace.git import GIT, repository_root
from lsp_agent.workspace.snapshot import is_cache

_GIT_LOSSES = {
    r"clean(?!.* (-\w*n|--dry-run)).* (-\w*[xX]|-\w*f\w*f)": "removes ignored files or repositories",
    r"stash( -\S+)* (drop|clear)\b": "drops a stash",
    r"(branch|tag|update-ref)( .*)? (-[a-zA-Z]*[dD]|--d)": "deletes a branch or a tag",
    r"branch( .*)? (-[a-zA-Z]*[fMC]|--forc)": "overwrites a branch",
    r"reflog (expire|delete|drop)|gc .*--prune=|prune( |$)|lfs prune|filter-(branch|repo)": "loses history",
    r"(worktree remove|submodule deinit)( .*)? (-f|--force)": "removes a checkout with its changes",
}
_REBUILT = re.compile(
    r"""node_modules|bower_components|\.?venv|site-packages|_?build|dist|out|target|obj|bin|vendor|Pods
    | cmake-build-.*|CMakeFiles|CMakeCache\.txt|DerivedData|\.?coverage(\..*)?|htmlcov|\.nyc_output|_site
    | \.(next|nuxt|output|svelte-kit|turbo|vite|angular|gradle|tox|nox|eggs|build|dart_tool|DS_Store)
    | \.?(.*[._-])?cache""",
    re.VERBOSE,
)
_COMPILED = re.compile(r".*\.(o|a|d|so|dylib|dll|exe|class|jar|whl|pyo|gc(da|no)|tsbuildinfo|js\.map)")
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_NAME_TESTS = ("-name", "-iname", "-path", "-ipath")


def loss(words: list[Word], folder: Path, command: str, files: FileRules) -> Finding | None:
    """`words` are one simple command of the whole `command`."""
    if program(words) == "git":
        text = " ".join(word.text for word in split_git(words)[1])
        what = next((what for pattern, what in _GIT_LOSSES.items() if re.match(pattern, text)), None)
        return (
            Finding("ask", f"`git {text[:100]}` {what}, which cannot be undone.", firm=True) if what else None
        )
    try:
        path = next(_lost(words, folder, command, files), None)
    except TooMany:
        return Finding("ask", "The command removes more files than can be checked.", firm=True)
    if path is None:
        return None
    reason = f"The command destroys {shown(path, files.root)}, which a checkpoint may not bring back."
    return Finding("ask", reason, firm=True, needs_outside=not files.readable(path))


def is_too_large(path: Path) -> bool:
    """For a checkpoint."""
    with suppress(OSError, ValueError):
        return path.lstat().st_size > TEXT_LIMIT
    return False


def _lost(words: list[Word], folder: Path, command: str, files: FileRules) -> Iterator[Path]:
    name = program(words)
    deletes_found = name == "find" and any(w.text == "-delete" or program([w]) == "rm" for w in words)
    if name not in ("rm", "unlink", "shred", "mv") and not deletes_found:
        return
    texts = [match.text for word in words[1:] for match in expand(word, folder)]
    names: Sequence[str] = ["*"]
    if deletes_found:
        count = next(at for at, text in enumerate([*texts, "-"]) if text.startswith(("-", "(", "!")))
        targets = [joined(folder, text) for text in texts[:count] or ["."]]
        if not {"!", "-not", "-prune"} & set(texts):
            names = [after for test, after in pairwise(texts) if test in _NAME_TESTS] or names
    elif name == "mv":
        found = read_options(texts, "-Tn -t= --target-directory=")
        *sources, target = [*found.operands, *found.values("-t", "--target-directory")] or [""]
        place = joined(folder, target)
        into = [joined(place, Path(source).name) for source in sources]
        targets = [] if found.has("-n") else into if os.path.isdir(place) else [place]  # noqa: PTH112
    else:
        targets = [joined(folder, text) for text in read_options(texts, "").operands]
    yield from _uncovered(targets, names, files)
    if not all(word.known for word in words):  # The rest of the command may say which files it is given.
        yield from _uncovered(
            [folder], re.findall(r"""[^\s"'`;&|<>()=$]*\w[^\s"'`;&|<>()=]*""", command), files
        )


def _uncovered(targets: list[Path], names: Sequence[str], files: FileRules) -> Iterator[Path]:
    """The files there that checkpoints do not hold, if one of the `names` fits them or a folder of theirs."""
    root, by_top = files.root, dict[Path | None, list[Path]]()
    for target in (
        Path(os.path.normpath(real(each.parent) / each.name)) for each in targets if "\0" not in str(each)
    ):
        if os.path.lexists(target) and not os.path.islink(target) and files.inside(target):  # noqa: PTH114
            by_top.setdefault(repository_root(target), []).append(target)
    patterns = [f"*/{name.removeprefix('./').strip('/').lower()}/*" for name in names]
    for top, paths in by_top.items():
        for entry in _not_in_checkpoints([path for path in paths if not _is_rebuilt(path, root)], top, root):
            is_folder = os.path.isdir(entry) and entry.name != ".git"  # noqa: PTH112
            below = walk(entry, lambda name: bool(_REBUILT.fullmatch(name))) if is_folder else [entry]
            for path in () if _is_rebuilt(entry, root) else below:
                is_named = any(fnmatchcase(f"/{shown(path, root).lower()}/", each) for each in patterns)
                is_data = path.name == ".git" or (os.path.isfile(path) and not os.path.islink(path))  # noqa: PTH113, PTH114
                if is_named and is_data and not (_is_rebuilt(path, root) or _is_compiled(path)):
                    yield path


def _not_in_checkpoints(paths: list[Path], top: Path | None, root: Path) -> Iterator[Path]:
    """Files and whole folders."""
    yield from (path / ".git" for path in paths if has_git(path))
    yield from (path for path in paths if not within(path, root))
    if not (paths := [path for path in paths if within(path, root)]):
        return
    if top is None:
        from pathspec import GitIgnoreSpec

        rules = ""
        with suppress(OSError, UserError):
            rules = read_text(root / ".gitignore", TEXT_LIMIT)
        ignored = GitIgnoreSpec.from_lines(rules.splitlines()).match_file
        below = (
            each
            for path in paths
            for each in (path, *walk(path, lambda name: bool(_REBUILT.fullmatch(name))))
        )
        yield from (p for p in below if p.name == ".git" or is_too_large(p) or ignored(p.relative_to(root)))
        return
    listing = [*GIT, "--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard"]
    folders, others = [p for p in paths if p.is_dir()], [p for p in paths if not p.is_dir()]
    for some, options in ((others, []), (folders, ["--directory"])):
        for name in probe([*listing, "--ignored", *options, "--", *some], top) if some else ():
            # Git may name an ignored folder above the path.
            yield from [path for path in some if within(path, top / name)] or [top / name]
    for name in probe([*listing, "--", *paths], top) if folders or any(map(is_too_large, others)) else ():
        if name.endswith("/") or is_too_large(top / name):  # Only a repository is listed as a folder.
            yield top / name / ".git" if name.endswith("/") else top / name


def _is_rebuilt(path: Path, root: Path) -> bool:
    names = path.relative_to(root).parts if within(path, root) else [path.name]
    return any(_REBUILT.fullmatch(name) or is_cache(name) for name in names)


def _is_compiled(path: Path) -> bool:
    if _COMPILED.fullmatch(path.name):
        return True
    with suppress(OSError, UserError), open_regular(path) as file:
        return file.read(4) in _PROGRAM_STARTS
    return False

"""The git commands that only read, and which files each would show."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path

from lsp_agent.permissions.file_rules import TooMany, walk
from lsp_agent.permissions.options import Arguments, read_options
from lsp_agent.permissions.usage import Usage, probe
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import split_git
from lsp_agent.system.files import has_git
from lsp_agent.system.paths import joined

_SUMMARIES = "-s --stat? --shortstat --numstat --name-only --name-status --summary --no-patch --quiet"
_PATCHES = "-pu -U? --patch --unified? --word-diff? --color-words --check"
_LOOKS = """-bwzW --color? --no-color --no-ext-diff --exit-code --ignore-all-space --ignore-space-change
    --oneline --graph --decorate? --no-decorate --abbrev-commit --abbrev? --pretty? --format? --date="""
_SELECTING = """-#iR -M? -nSG= --cached --staged --merge-base --diff-filter= --no-renames --find-renames?
    --all --branches? --tags? --remotes? --max-count= --skip= --since= --until= --after= --before=
    --author= --committer= --grep= --merges --no-merges --first-parent --reverse --follow --left-right"""
_HISTORY = f"{_SUMMARIES} {_PATCHES} {_LOOKS} {_SELECTING}"
_FREE = {
    "diff": _HISTORY,
    "log": _HISTORY,
    "show": _HISTORY,
    "status": "-sbz -u? --short --branch --porcelain? --untracked-files? --ignored?",
    "blame": "-elsw -L= --porcelain --line-porcelain --date=",
    "branch": "-alrv --all --list --remotes --verbose --show-current --no-color --sort=",
    "ls-files": "-cdmosz --cached --deleted --modified --others --stage --exclude-standard",
    "rev-parse": "-q --abbrev-ref --short? --verify --show-toplevel --git-dir --is-inside-work-tree",
    "merge-base": "--is-ancestor",
}
_GREP = "-#cEFhHiIlLnoPqvw -ABCem="
_RUNS_PROGRAMS = re.compile(
    r"(local|worktree)\t(core\.fsmonitor=(?!true$|false$)|core\.worktree=(?!.*\.\./)|diff\.external|gpg\..*program"
    r"|diff\..*\.(command|textconv)=|filter\.(?!lfs\.\w+=(git-lfs [\w %-]+|true)$))",
    re.IGNORECASE,
)
_MAY_SHOW_CONTENT = re.compile(r"-[Lcm]|--(bi|cc|col|dd|diff-m|fu|pat|pick|rem|un|wo)")
# These run outside the sandbox, perhaps in a repository that was made inside. `git diff` can run a hook.
_SETTINGS = (
    "core.fsmonitor=false",
    f"core.hooksPath={os.devnull}",
    "log.showSignature=false",
    "diff.relative=false",
)
_GIT = ["git", *(each for setting in _SETTINGS for each in ("-c", setting))]


def git_usage(words: Sequence[Word], cwd: Path) -> Usage:
    before, after = ([word.text for word in group] for group in split_git(words))
    own = read_options(before, "-P -C= --no-pager --no-optional-locks")
    cwd = reduce(joined, own.values("-C"), cwd)
    name, arguments = (after[0], after[1:]) if after else ("", [])
    if name == "stash":
        return _stash_usage(arguments, cwd)
    found = read_options(arguments, _FREE.get(name, _GREP if name == "grep" else ""))
    usage = Usage(lists=[cwd])
    if name not in _FREE:
        usage.fault = "is not a read-only command"
    elif unknown := own.unknown + found.unknown:
        usage.fault = f"has the option {unknown[0]}, which is not known to be read-only"
    elif name == "branch" and found.operands and not found.has("--list"):
        usage.fault = "makes a branch"
    elif any("%G" in value for value in found.values("--format", "--pretty")):
        usage.fault = "runs gpg"
    if name == "mv":
        usage.changes = [joined(cwd, text) for text in found.operands]
    shows_files = name in ("diff", "log", "show", "blame", "grep", "cat-file", "archive")
    if usage.fault and not shows_files:
        return usage
    top = _top(cwd)
    if top is None or _config_runs_programs(cwd):
        usage.fault = (
            "is not in an ordinary repository" if top is None else "runs programs that .git/config names"
        )
        usage.shows = [joined(cwd, text) for text in found.operands if name == "diff"]
        usage.shows_below = _unknown() if shows_files and top else ()
        return usage
    has_paths = _add_operands(usage, name, found, cwd, top)
    usage.changes = [joined(cwd, text) for text in read_options(arguments, "--output=").values("--output")]
    if name in ("grep", "archive"):
        usage.shows_below = _searched(found, cwd)
        if name == "grep" and _searches_only_the_work_tree(found, cwd):
            usage.shows_stored = _assumed_unchanged(cwd)
    elif name == "ls-files":
        usage.lists_below = _tracked([], cwd)
    elif not has_paths:
        usage.fault, usage.shows_below = "shows an object whose path is not known", _unknown()
    elif name in ("diff", "log", "show") and _shows_content(name, found):
        usage.reads_files = True
        usage.shows_below = _in_patch(name, found, cwd, top)
    return usage


def differing_files(arguments: Sequence[str], cwd: Path) -> list[Path]:
    """Those that `git diff` names, given these commits and paths. Raises `TooMany`."""
    if (top := _top(cwd)) is None or _config_runs_programs(cwd):
        return []
    listing = [*_GIT, "diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--ignore-submodules"]
    return [top / name for name in probe([*listing, *arguments], cwd)]


def _top(cwd: Path) -> Path | None:
    """The work tree's top. None too in a bare repository, which a clone can bring along with its config."""
    start = Path(os.path.realpath(cwd))
    for folder in (start, *start.parents):
        if has_git(folder) and os.path.exists(folder / ".git"):  # noqa: PTH110
            return folder
        if os.path.lexists(folder / "HEAD"):
            return None
    return None


def _config_runs_programs(cwd: Path) -> bool:
    try:
        return any(map(_RUNS_PROGRAMS.match, probe(["git", "config", "--list", "--show-scope"], cwd)))
    except TooMany:
        return True


def _add_operands(usage: Usage, name: str, found: Arguments, cwd: Path, top: Path) -> bool:
    """Says whether all that the operands name has a path that a rule could match."""
    has_paths = True
    revisions = found.operands[: found.separator]
    for text in found.operands:
        if text in revisions and (in_tree := re.fullmatch(r"(?::[0-3]|(?:[^:{]|\{[^}]*\})*+):(.*)", text)):
            path = in_tree[1]
            usage.shows.append(cwd / path if path.startswith(("./", "../")) else top / path)
            has_paths &= name in ("show", "cat-file") and not path.startswith("/")
        elif name in ("blame", "diff") and (name == "blame" or not _shows_only_names(found)):
            usage.shows.append(joined(cwd, text))
        else:
            usage.lists.append(joined(cwd, text))
    if name in ("diff", "show", "log", "cat-file"):
        names = [
            part.lstrip("^") for text in revisions if ":" not in text for part in re.split(r"\.\.\.?", text)
        ]
        peeled = "".join(f"{name}^{{}}\n" for name in names if name).encode(errors="replace")
        try:
            kinds = probe([*_GIT, "cat-file", "--batch-check=%(objecttype)"], cwd, peeled) if peeled else []
        except TooMany:
            kinds = ["blob"]
        has_paths &= "blob" not in kinds and "tree" not in kinds
    return has_paths


def _shows_only_names(found: Arguments) -> bool:
    summarised = any(not read_options([name], _SUMMARIES).unknown for name, _ in found.options)
    return summarised and not _asks_for_content(found)


def _asks_for_content(found: Arguments) -> bool:
    asks = any(not read_options([name], f"{_PATCHES} -WSG").unknown for name, _ in found.options)
    return asks or any(map(_MAY_SHOW_CONTENT.match, found.unknown))


def _shows_content(name: str, found: Arguments) -> bool:
    return _asks_for_content(found) if name == "log" else not _shows_only_names(found)


def _in_patch(name: str, found: Arguments, cwd: Path, top: Path) -> Iterator[Path]:
    """Ask git itself, with the options that select commits and files and none of the others."""
    selecting = []
    for option, value in found.options:
        written = option if value is None else f"{option}={value}" if option[1] == "-" else option + value
        if value == "":
            raise TooMany
        selecting += [] if read_options([written], _SELECTING).unknown else [written]
    count = len(found.operands) if found.separator is None else found.separator
    revisions = [text for text in found.operands[:count] if name != "show" or not re.match(r"[^{]*:", text)]
    if name == "show" and count and not revisions:
        return
    paths = [] if found.separator is None else ["--", *found.operands[count:]]
    quiet = [
        "--name-status",
        "-z",
        "--no-ext-diff",
        "--no-textconv",
        "--ignore-submodules=dirty" if name == "diff" else "--format=",
    ]
    for text in probe([*_GIT, name, *quiet, *selecting, *revisions, *paths], cwd):
        if not re.fullmatch(r"[ACDMRTUX]+\d*", text) or os.path.lexists(top / text):
            yield top / text
    if found.unknown:  # It may select more.
        raise TooMany


def _stash_usage(arguments: Sequence[str], cwd: Path) -> Usage:
    usage = Usage("is not a read-only command", lists=[cwd])
    found, top = read_options(arguments, _HISTORY), _top(cwd)
    if top and found.operands[:1] in (["show"], ["list"]) and _asks_for_content(found):
        usage.shows_below = _unknown() if _config_runs_programs(cwd) else _stashed(top)
    return usage


def _stashed(top: Path) -> Iterator[Path]:
    """The files of every stash. Untracked ones are in its third parent, which has no parent itself."""
    listing = [*_GIT, "log", "--name-only", "-z", "--format="]
    stashes = [line.split() for line in probe([*_GIT, "stash", "list", "--format=%H %P"], top)]
    if commits := [commit for stash in stashes for commit in (stash[0], *stash[3:])]:
        yield from (top / name for name in probe([*listing, "--no-walk", "-m", "--root", *commits], top))


def _searched(found: Arguments, cwd: Path) -> Iterator[Path]:
    """The files that `git grep` or `git archive` reaches. Its first operand is a pattern or a commit."""
    if found.separator is not None:
        paths = found.operands[found.separator :]
    else:
        paths = [] if found.unknown else found.operands[0 if found.has("-e") else 1 :]
        paths = paths if all(os.path.lexists(joined(cwd, text)) for text in paths) else []
    if any(option.startswith(("--no-i", "--un")) for option in found.unknown):  # --no-index, --untracked
        for start in [joined(cwd, text) for text in paths] or [cwd]:
            yield from (start, *walk(start, lambda name: name == ".git"))
    yield from _tracked(paths, cwd)


def _searches_only_the_work_tree(found: Arguments, cwd: Path) -> bool:
    after_pattern = found.operands[0 if found.has("-e") else 1 : found.separator]
    are_paths = found.separator is None and all(os.path.lexists(joined(cwd, text)) for text in after_pattern)
    return not found.unknown and (are_paths or not after_pattern)


def _assumed_unchanged(cwd: Path) -> Iterator[Path]:
    """`git grep` takes these from the index."""
    listed = probe([*_GIT, "ls-files", "-z", "-v", "--", ":/"], cwd)
    yield from (cwd / line[2:] for line in listed if line[0].islower())


def _tracked(paths: Sequence[str], cwd: Path) -> Iterator[Path]:
    yield from (cwd / name for name in probe([*_GIT, "ls-files", "-z", "--", *paths], cwd))


def _unknown() -> Iterator[Path]:
    """Files that cannot be listed."""
    yield from ()
    raise TooMany

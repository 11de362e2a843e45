"""The commands that are free because they only read, and what other well-known commands do to files."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from lsp_agent.permissions.file_rules import walk
from lsp_agent.permissions.options import Arguments, read_options
from lsp_agent.permissions.read_only_git import git_usage
from lsp_agent.permissions.usage import Usage, probe
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import program
from lsp_agent.system.paths import joined

_NO_FILES = {"echo", "pwd", "true", "false", ":", "which", "basename", "dirname", "tr", "uname", "whoami"}
_SHOWING = {
    "cat": "-AbeEnstTv --number",
    "head": "-#qv -nc= --lines= --bytes=",
    "tail": "-#qv -nc= --lines= --bytes=",
    "wc": "-clmwL --lines --words --bytes --chars",
    "nl": "-bw=",
    "cut": "-s -bcdf= --delimiter= --fields=",
    "sort": "-bdfghnrsuV -kt= --reverse --unique --numeric-sort",
    "uniq": "-cdiu --count",
    "diff": "-abBiqsuwy -U= --brief --unified? --color?",
    "sed": "-nE",
}
_LISTING = {
    "ls": "-1aAdFghilnopRrsSt --all --almost-all --color? --group-directories-first --human-readable",
    "stat": "-c= --format=",
    "du": "-achkms -d= --max-depth=",
    "test": "-defLnrswxz",
    "cd": "",
}
_SEARCH = """-cFHiIlnoqsvwx -ABCem= --regexp= --count --files-with-matches --files-without-match
    --fixed-strings --ignore-case --invert-match --line-number --line-regexp --max-count= --only-matching
    --quiet --word-regexp --with-filename --no-filename --context= --after-context= --before-context="""
_GREP = f"{_SEARCH} -#abEGhLPr --extended-regexp --recursive --color? --include= --exclude= --exclude-dir="
_RG_FILES = "-u. -gtTd= --hidden --no-ignore --glob= --iglob= --type= --type-not= --max-depth="
_RG = f"{_SEARCH} {_RG_FILES} -NPSU -M= --files --smart-case --multiline --no-heading --color="
_FIND_SWITCHES = "-print -print0 -prune -empty -not -o -or -a -and -ls -quit -depth -executable ! ( )"
_FIND_TESTS = "-name -iname -path -ipath -regex -iregex -type -maxdepth -mindepth -size -mtime -mmin -perm"

_READERS = {
    *("awk", "base32", "base64", "bat", "cmp", "column", "comm", "egrep", "expand", "fgrep", "fmt", "fold"),
    *("gawk", "hexdump", "iconv", "join", "jq", "less", "more", "od", "paste", "pr", "rev", "shuf", "source"),
    *("strings", "tac", "xxd", "yq", "."),
    *("bzcat", "bzgrep", "bzip2", "gunzip", "gzip", "unzip", "xz", "xzcat", "xzgrep", "zcat", "zgrep"),
    *("zless", "zstd", "zstdcat"),
}
_COPIERS = {"cp", "install", "ln", "rsync", "scp", "tar", "zip"}
_CHANGERS = {"chmod", "chown", "mkdir", "mv", "rm", "rmdir", "shred", "tee", "touch", "truncate", "unlink"}
KNOWN = {*_NO_FILES, *_SHOWING, *_LISTING, *_READERS, *_COPIERS, *_CHANGERS, "find"}


def usage_of(words: Sequence[Word], cwd: Path, piped: bool = False) -> Usage:
    """The words' wildcards are already expanded. With `piped`, its standard input is a pipe."""
    name, arguments = program(words), [word.text for word in words[1:]]
    if name in _NO_FILES or name == "printf":
        plain = all(word.printable for word in words) and (name == "echo" or all(w.known for w in words))
        # `printf -v` and `%n` set variables.
        sets = name == "printf" and any(
            re.search(r"^-|%[^a-zA-Z%]*[hjlLtz]*n", text) for text in arguments[:1]
        )
        usage = Usage(None if plain and not sets else "may print more than it seems")
        usage.lists = [
            joined(cwd, word.text) for word in words[1:] if word.text != word.source and _is_glob(word)
        ]
    elif name == "git":
        usage = git_usage(words, cwd)
    elif name in ("grep", "egrep", "fgrep", "rg"):
        usage = _search(name, arguments, cwd, piped)
    elif name == "find":
        usage = _find(arguments, cwd)
    elif name in _SHOWING:
        usage = _show(name, arguments, cwd)
    elif name in _LISTING:
        usage = _list(name, arguments, cwd)
    else:
        return _other(name, arguments, cwd)
    if words[0].text != name:
        usage.fault = "is run from another folder"
    elif name != "echo" and not all(word.known for word in words):
        usage.fault = usage.fault or "has an argument that is only known when it runs"
    return usage


def _is_glob(word: Word) -> bool:
    return bool(re.search(r"[*?[]", re.sub(r"""\\.|'[^']*'|"[^"]*"|\$\?""", "", word.source)))


def _fault(found: Arguments) -> str | None:
    return f"has the option {found.unknown[0]}, which is not known to be read-only" if found.unknown else None


def _show(name: str, arguments: list[str], cwd: Path) -> Usage:
    found = read_options(arguments, _SHOWING[name])
    usage = Usage(_fault(found), shows=[joined(cwd, text) for text in found.operands], reads_files=True)
    if found.mixed:
        usage.fault = usage.fault or "has an option after a file"
    if name == "sed":
        if not (found.operands and re.fullmatch(r"((\d+|\$)(,(\+?\d+|\$))?p;?)+", found.operands[0])):
            usage.fault = "does more than print lines by number"
        usage.shows = usage.shows[1:]
        if any(option.startswith(("-i", "--in-place")) for option in found.unknown):
            usage.changes = usage.shows
    elif name == "uniq" and len(found.operands) > 1:
        usage.fault, usage.changes = "writes its second file", usage.shows[-1:]
    elif name == "sort" and any(option.startswith(("-o", "--o")) for option in found.unknown):
        output = read_options(arguments, _SHOWING[name] + " -o= --output=").values("-o", "--output")
        usage.changes = [joined(cwd, text) for text in output]
    elif name == "diff" and (folders := [path for path in usage.shows if os.path.isdir(path)]):  # noqa: PTH112
        usage.fault = "compares folders"
        usage.shows_below = (path for folder in folders for path in walk(folder))
    return usage


def _list(name: str, arguments: list[str], cwd: Path) -> Usage:
    found = read_options(arguments, _LISTING[name])
    paths = [joined(cwd, text) for text in found.operands] or [cwd]
    usage = Usage(_fault(found), lists=paths)
    if name == "cd" and (len(found.operands) != 1 or found.operands == ["-"] or os.environ.get("CDPATH")):
        usage.fault = "goes to a folder that it does not name"
    if (name == "ls" and found.has("-R")) or (name == "du" and found.has("-a")):
        usage.lists_below = (path for folder in paths for path in walk(folder, _is_git))
    return usage


def _is_git(folder: str) -> bool:
    return folder == ".git"


def _search(name: str, arguments: list[str], cwd: Path, piped: bool) -> Usage:
    found = read_options(arguments, _RG if name == "rg" else _GREP)
    # With an option that is not known, such as `-f FILE`, the first operand may be a file as well.
    has_pattern = found.has("-e", "--regexp", "--files") or any(
        o.startswith(("-f", "--f")) for o in found.unknown
    )
    operands = found.operands if has_pattern else found.operands[1:]
    if found.unknown:  # Or one may be its value, or the pattern. With no path left, the folder is searched.
        operands = [text for text in operands if os.path.lexists(joined(cwd, text))]
    usage = Usage(_fault(found), shows=[joined(cwd, text) for text in operands], reads_files=True)
    if name == "rg":
        if found.has("--files"):
            usage.lists, usage.shows, usage.lists_below = (
                usage.shows,
                [],
                _ripgrep_files(found, operands, cwd),
            )
        elif operands or found.unknown or not piped:  # Given a pipe and no path, it searches the pipe.
            usage.shows_below = _ripgrep_files(found, operands, cwd)
    elif found.has("-r", "--recursive") or any(
        o.startswith(("-R", "-d", "--d", "--rec")) for o in found.unknown
    ):
        usage.shows = usage.shows or [cwd]
        usage.shows_below = _grep_files(found, usage.shows)
    return usage


def _grep_files(found: Arguments, folders: Sequence[Path]) -> Iterator[Path]:
    def fits(name: str, option: str) -> bool:
        return any(fnmatchcase(name, glob) for glob in found.values(option) if not re.search(r"[\[\\]", glob))

    included = found.values("--include")
    # Mixed with --exclude, the order of the options decides; then every file counts as searched.
    only_included = included and not found.has("--exclude") and not re.search(r"[\[\\/]", "".join(included))
    follows_links = bool(found.unknown)
    for folder in folders:
        for path in walk(
            folder, lambda name: _is_git(name) or fits(name, "--exclude-dir"), links=follows_links
        ):
            left_out = not fits(path.name, "--include") if only_included else fits(path.name, "--exclude")
            if left_out and (only_included or not included):
                continue
            if os.path.isfile(path) and (follows_links or not os.path.islink(path)):  # noqa: PTH113, PTH114
                yield path


def _ripgrep_files(found: Arguments, operands: Sequence[str], cwd: Path) -> Iterator[Path]:
    from lsp_agent.workspace.search import ripgrep

    selecting: list[str] = []
    for name, value in found.options:
        option = [name] if value is None else [name, value]
        selecting += [] if read_options(option, _RG_FILES).unknown else option
    widest = ["-uu", "--follow"] if found.unknown else []
    command = [str(ripgrep()), "--files", "--null", *widest, *selecting, "--", *(operands or ["."])]
    yield from (cwd / name for name in probe(command, cwd))


def _find(arguments: list[str], cwd: Path) -> Usage:
    count = next((i for i, text in enumerate(arguments) if text.startswith(("-", "(", "!"))), len(arguments))
    folders = [joined(cwd, text) for text in arguments[:count]] or [cwd]
    usage = Usage(lists=folders, lists_below=(path for folder in folders for path in walk(folder, _is_git)))
    rest = iter(arguments[count:])
    for text in rest:
        if text in _FIND_TESTS.split():
            next(rest, None)
        elif text not in _FIND_SWITCHES.split():
            usage.fault = usage.fault or f"has {text}, which is not known to be read-only"
    return usage


def _other(name: str, arguments: list[str], cwd: Path) -> Usage:
    operands = [text for text in arguments if not text.startswith("-")]
    paths = [joined(cwd, text) for text in operands]
    usage = Usage("is not a read-only command", reads_files=name in _READERS | _COPIERS)
    if name in _READERS:
        usage.shows = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113
    elif name in _COPIERS:
        archives = name in ("tar", "zip")
        usage.shows, usage.changes = (paths, []) if archives else (paths[:-1], paths[-1:])
        if usage.changes and os.path.isdir(paths[-1]):  # noqa: PTH112
            usage.changes = [paths[-1] / path.name for path in usage.shows]
        usage.shows_below = (path for folder in usage.shows for path in walk(folder, _is_git))
    elif name in _CHANGERS:
        usage.changes = paths
    else:
        values = [re.sub(r"^(?:-*[\w-]+=)?@?", "", text) for text in arguments]
        usage.mentions = [joined(cwd, text) for text in values if os.path.isfile(joined(cwd, text))]  # noqa: PTH113
    return usage

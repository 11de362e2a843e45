"""What a command's text says about its result: whether it prints data, and what exit code 1 means."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lsp_agent.permissions.file_rules import TooMany
from lsp_agent.permissions.shell import MAX_DEPTH, parse, syntax_tree
from lsp_agent.permissions.words import Word, expand
from lsp_agent.permissions.wrappers import hidden_commands, hidden_scripts, program, split_git, unwrapped
from lsp_agent.system.files import real
from lsp_agent.system.paths import joined

if TYPE_CHECKING:
    from tree_sitter import Node

_ANSWERS = {
    **dict.fromkeys(("grep", "egrep", "fgrep", "zgrep", "rg", "git grep", "pgrep"), "no match"),
    **dict.fromkeys(("diff", "cmp", "git diff"), "that there are differences"),
    **dict.fromkeys(("test", "git check-ignore"), "false"),
    "which": "not found",
}
_QUIET = {"", "cd", "echo", "printf", "pwd", "true"}
# These never look at the text of a file in the working tree.
_LISTERS = {
    *("ls", "find", "fd", "tree", "du", "stat", "seq", "which", "test", "ps", "pgrep", "env", "printenv"),
    *("git log", "git show", "git branch", "git tag", "git ls-files", "git ls-tree", "git rev-parse"),
    *("git remote", "git reflog", "git shortlog", "git rev-list", "git cat-file", "git check-ignore"),
}
_FILTERS = {
    *("cat", "head", "tail", "sed", "sort", "uniq", "cut", "tr", "wc", "nl", "tac", "paste", "column"),
    *("comm", "join", "od", "xxd", "hexdump", "strings", "base64", "zcat", "bat", "less", "more"),
}
_SEARCHERS = {"rg", "git grep", "git diff", "git status", "git blame"}  # With no operand, they see all files.
_LOOKERS = {*_LISTERS, *_FILTERS, *_SEARCHERS, *_ANSWERS}
_PRINTERS = {*_LOOKERS, "awk", "jq", "yq", "curl", "gh", "man", "sqlite3", "psql", "mysql", "git stash"}
_SEQUENCES = ("program", "list", "redirected_statement")


def prints_data(command: str) -> Literal["only", "partly", "no"]:
    """Whether it prints text that was asked for as such, like a file or a listing, and not a log of work."""
    root = syntax_tree(command)
    printing = (words for words in (_printing(root, 0) if root else ()) if _name(words) not in _QUIET)
    found = {_is_printer(words) for words in printing}
    return "no" if True not in found else "partly" if False in found else "only"


def answer_of(command: str, output: str) -> str:
    """What exit code 1 means, if it is an answer such as grep's "no match". Empty if it may be a failure."""
    script, root = parse(command), syntax_tree(command)
    if script.doubt or script.forks or not root:
        return ""
    names = [_name(unwrapped(part.words)) for part in script.parts]
    deciding = list(_deciding(root))
    speakers = "|".join(re.escape(name.split()[0]) for name in (*names, "bash", "fatal", "error") if name)
    if re.search(rf"^(?:\S*/)?(?:{speakers})(?:\.exe)?: ", output, re.MULTILINE):
        return ""
    if not {*deciding} <= _LOOKERS | _QUIET:
        return ""
    if not {*names} <= _LOOKERS | _QUIET and output.strip() not in ("", "0"):
        return ""  # A program that feeds a pipe may have said why it failed.
    hides_errors = re.search(r"[2&]>(?!&1)|>.*2>&1", command)
    if hides_errors and (script.inputs or script.outputs or not {*names} <= {*_ANSWERS, "echo"}):
        return ""
    answers = dict.fromkeys(name for name in deciding if name in _ANSWERS)
    return ". ".join(f"For `{name}`, that means {_ANSWERS[name]}" for name in answers)


def may_read(command: str, root: Path, files: list[Path]) -> list[Path]:
    """Those of the files whose text may matter to the command."""
    script, folder = parse(command), root
    places = [joined(root, word.text) for word in script.inputs]
    for part in script.parts:
        words = unwrapped(part.words)
        if (name := _name(words)) == "cd":
            folder = joined(folder, words[-1].text)
        elif name not in _QUIET | _LISTERS:
            if name not in _LOOKERS or not all(word.known for word in words):
                return files
            named = _operands(words[len(name.split()) :], folder)
            recurses = name in _SEARCHERS or any(re.match(r"-\w*[rR]|--recur", word.text) for word in words)
            places += named or [folder] * (recurses and not part.piped)
    places = [real(place) for place in places]
    return [file for file in files if script.doubt or any(map(real(file).is_relative_to, places))]


def folder_entered(command: str, root: Path) -> Path | None:
    """Where its `cd` commands lead, if it has any."""
    targets = [part.words[-1].text for part in parse(command).parts if program(part.words) == "cd"]
    return reduce(joined, targets, root) if targets else None


def _operands(words: list[Word], folder: Path) -> list[Path]:
    with suppress(TooMany, OSError, ValueError):
        paths = (joined(folder, match.text) for word in words for match in expand(word, folder) if match.text)
        return [path for path in paths if path.exists()]
    return [folder]


def _name(words: list[Word]) -> str:
    if (name := program(words)) == "git":
        return " ".join([name, *(word.text for word in split_git(words)[1][:1])])
    return name


def _words(node: Node) -> list[Word]:
    parts = parse((node.text or b"").decode(errors="replace")).parts
    return unwrapped(parts[0].words) if parts else []


def _is_printer(words: list[Word]) -> bool:
    if any(word.text in ("--help", "--list", "--collect-only", "--json") for word in words):
        return True
    inner = [part.words for script in hidden_scripts(words) for part in parse(script).parts[-1:]]
    return any(
        _name(each) in _PRINTERS - {"env", "test"} for each in (words, *hidden_commands(words), *inner)
    )


def _printing(node: Node, depth: int) -> Iterator[list[Word]]:
    """The simple commands whose output is shown. At a pipe's end, `cat` and `tee` only pass it on."""
    children = node.named_children
    if node.type == "command":
        yield _words(node)
    elif node.type == "pipeline" and depth < MAX_DEPTH:
        stages = [list(_printing(child, depth + 1)) for child in children]
        while len(stages) > 1 and [program(words) for words in stages[-1]] in (["cat"], ["tee"]):
            stages.pop()
        yield from stages[-1]
    elif not node.type.endswith("_substitution") and depth < MAX_DEPTH:
        for child in children:
            yield from _printing(child, depth + 1)


def _deciding(node: Node) -> Iterator[str]:
    """The programs whose exit code may become the command's. Other syntax gives its own name."""
    if node.type in ("command", "test_command"):
        yield _name(_words(node))
    elif node.type == "pipeline":
        yield from _deciding(node.named_children[-1])
    elif node.type in _SEQUENCES:
        for child in node.named_children:
            yield from _deciding(child)
    elif node.type not in ("file_redirect", "herestring_redirect", "comment"):
        yield node.type

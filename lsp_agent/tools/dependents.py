"""The errors that edits caused in other files, which use a name that was changed or removed."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.languages import language_of, suffixes_of
from lsp_agent.system.text import split_lines
from lsp_agent.tools.new_errors import FILES_CHECKED, error_line, error_list, file_list, problems_in
from lsp_agent.tools.symbols import parsed
from lsp_agent.workspace.protocol import Workspace
from lsp_agent.workspace.search import relative_name, run_ripgrep, walk_flags

NAMES_SEARCHED = 100
NAMES_SHOWN = 5
_WORD = re.compile(r"[^\W\d]\w+")
_IMPORT = re.compile(r"^(?:from|import|export|pub use)\b.*", re.MULTILINE)
_CONSTRUCTORS = ("__init__", "__new__", "constructor", "initialize", "init")
_FOLDER_MODULES = ("__init__", "index", "mod", "init")
_NOT_CODE = ("markdown", "json", "yaml", "html", "css")
_FAMILIES = ({"typescript", "tsx", "javascript"}, {"c", "cpp"}, {"java", "kotlin", "scala"})


async def check_dependents(
    edits: Sequence[TextChange], workspace: Workspace, readable: Callable[[Path], bool]
) -> str:
    """A note for the model. Empty if the editor checks nothing, or no other file uses what changed."""
    languages, root = workspace.languages, workspace.root
    if not languages or not languages.can_check:
        return ""
    first = {edit.path: edit.before for edit in reversed(edits)}
    last = {edit.path: edit.after for edit in edits}
    users: dict[Path, set[str]] = {}
    importers: set[Path] = set()
    for path in [path for path in last if path.is_relative_to(root)][:FILES_CHECKED]:
        if not (names := await _changed_names(path, first[path], last[path])):
            continue
        try:
            found = await _mentions(names | {_module(path)}, path, workspace)
        except UserError:
            return f"The files that use {shown(path, root)} were not checked: the search failed."
        for user, words in found.items():
            if user != path and words & names and readable(user):
                users.setdefault(user, set()).update(words & names)
                importers |= {user} if _module(path) in words else set()
    if not users:
        return ""
    order = sorted(users, key=lambda user: (user not in importers, user))
    answers = await asyncio.gather(*(problems_in(user, languages, True) for user in order[:FILES_CHECKED]))
    errors, checked = [], []
    for user, problems in zip(order, answers, strict=False):
        if problems is None:
            continue
        try:
            lines = split_lines(await workspace.read(user) or "") if problems else []
        except UserError:
            continue
        checked.append(user)
        # They were not checked before the edits. An error far from any use is taken to be an old one.
        errors += [
            error_line(user, problem, root)
            for problem in problems
            if users[user].intersection(_WORD.findall(f"{problem.message} {_statement(lines, problem.line)}"))
        ]
    used = sorted(set().union(*users.values()))
    subject = ", ".join(used[:NAMES_SHOWN]) + ", …" * (len(used) > NAMES_SHOWN)
    parts = [error_list(f"Errors where other files use {subject}", errors)]
    if checked and not errors:
        parts.append(f"\nNo errors where these files use {subject}: {file_list(checked, root)}.")
    if unchecked := [user for user in order if user not in checked]:
        parts.append(f"\nNot checked, though they may use {subject}: {file_list(unchecked, root)}.")
    return "".join(parts).strip()


def _statement(lines: Sequence[str], line: int) -> str:
    """That line, with those before it if it continues a call."""
    start = line - 1
    while start > max(0, line - 20) and "".join(lines[start - 1 : start]).rstrip().endswith(("(", ",", "{")):
        start -= 1
    return "".join(lines[start:line])


def _module(path: Path) -> str:
    return path.parent.name if path.stem in _FOLDER_MODULES else path.stem


async def _changed_names(path: Path, before: str | None, after: str | None) -> set[str]:
    if before is None or before == after or not path.suffix or language_of(path) in _NOT_CODE:
        return set()
    if after is None:
        return {_module(path)}
    old, new = await asyncio.gather(parsed(path, before), parsed(path, after))
    gone = set(_WORD.findall(before)) - set(_WORD.findall(after))
    if old is None or new is None:
        return gone
    names = gone.intersection(_WORD.findall("\n".join(_IMPORT.findall(before))))  # Others may import these.
    was, now = ({(each.names, each.signature) for each in symbols} for symbols in (old, new))
    for parts, _ in was - now:
        names.add(parts[-2] if len(parts) > 1 and parts[-1] in _CONSTRUCTORS else parts[-1])
    # A new field breaks the code that makes the whole.
    known = {each.names for each in old}
    added = (each.names for each in new if each.is_value and each.names not in known)
    return names | {parts[-2] for parts in added if parts[:-1] in known}


async def _mentions(words: set[str], source: Path, workspace: Workspace) -> dict[Path, set[str]]:
    """Which of the words each file in a related language holds."""
    root, language = workspace.root, language_of(source)
    family = next((each for each in _FAMILIES if language in each), {language} if language else set())
    patterns = [f"--regexp={word}" for word in sorted(words)[:NAMES_SEARCHED]]
    suffixes = suffixes_of(family) or [source.suffix]
    kinds = [*(f"--type-add=related:*{suffix}" for suffix in suffixes), "--type=related"]
    flags = ["--fixed-strings", "--word-regexp", "--only-matching", "--with-filename", "--no-line-number"]
    done = await run_ripgrep(root, [*walk_flags(root), *flags, *kinds, *patterns, "."])
    found: dict[Path, set[str]] = {}
    for row in set(os.fsdecode(done.data).split("\n")):
        name, is_match, word = row.partition("\0")
        if is_match:
            found.setdefault(root / relative_name(name), set()).add(word)
    for path, text in workspace.unsaved().items():
        if path.suffix in suffixes:
            found[path] = words.intersection(_WORD.findall(text))
    return found

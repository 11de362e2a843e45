"""Which files a shell command is likely to write. It is a guess, for telling overlapping commands apart."""

import ast
import glob
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from lsp_agent.permissions.file_rules import TooMany
from lsp_agent.permissions.read_only import usage_of
from lsp_agent.permissions.shell import parse
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import hidden_scripts, program, unwrapped
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, real
from lsp_agent.system.paths import joined
from lsp_agent.system.text import decode
from lsp_agent.workspace.attribution import Evidence

SCRIPT_BYTES = 32 << 10
SCRIPT_DEPTH = 2
NAMES_KEPT = 5000
_NO_FILES = {"sleep", "wait", "read", "exit", "break", "continue", "set", "export", "seq", "date", "mkdir"}
_NO_FILES |= {"echo", "printf", "test", "cat", "tail", "grep", "ls", "kill", "ps", "pgrep"}
_SHELL = re.compile(r"(ba|z|da)?sh|source|\.")
_INTERPRETER = re.compile(rf"{_SHELL.pattern}|python[\d.]*|node|ruby|perl|php|lua|deno|bun|tsx")
_RUNNER = r"((uv|poetry|pipenv|pdm|hatch)\ run\ |(bundle|pnpm)\ exec\ |(npx|bunx|uvx)\ |python[\d.]*\ -m\ )*"
_CHECK = re.compile(
    rf"""{_RUNNER}
    (pytest|unittest|tox|nox|mypy|pyright|flake8|pylint|ruff\ check|jest|vitest|mocha|eslint|rspec|phpunit
    |ctest|shellcheck|http\.server|uvicorn|node\ --test|tsc\ --noEmit
    |(npm|pnpm|yarn|bun|deno|cargo|go|dotnet|mvn|gradlew?|make|just|mix|swift)\ (run\ )?
     (tests?|lint|check|typecheck|clippy|vet|dev|start|serve)
    )(\ |$)""",
    re.VERBOSE,
)
_FIXING = re.compile(r" (--fix|--write|--[\w-]*(update|snapshot|bless)|-u\b)")
_FORMATTER = re.compile(
    rf"""{_RUNNER}
    (black|isort|yapf|prettier|gofmt|goimports|rustfmt|clang-format|stylua|shfmt
    |\S+\ (run\ )?(fmt|format)|.*\ --(fix|write)
    )(\ |$)(?!(.*\ )?--(check|diff|dry-run))""",
    re.VERBOSE,
)
_IN_PLACE = re.compile(r"git |(perl|ruby|sed) (.* )?-(\w{0,3}i|-in-place)")
_GIT_QUERY = re.compile(
    r"git (--no-pager )?(status|diff|log|show|blame|grep|ls-files|rev-parse|branch|fetch)( |$)(?!.*--output)"
)
_PLAIN_MODULES = {"os", "sys", "time", "pathlib", "datetime", "json", "re", "math", "signal", "socket"}
_WRITING = re.compile(
    "open|write|remove|link|rename|replace|move|copy|rmdir|mk|touch|chmod|truncate|system|spawn|exec|eval|__import"
)
_NAME = re.compile(r"""[^\s"'`;&|<>(){},=:\\\0]+""")


class _Names:
    """Paths and globs."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: set[str] = set()
        self._patterns: set[str] = set()
        self.has_root = False

    def __contains__(self, path: Path) -> bool:
        return str(path) in self._names or any(map(path.match, self._patterns))

    def add(self, names: Iterable[str], folder: Path) -> None:
        root = str(self._root)
        for name in dict.fromkeys(names):
            if len(self._names) < NAMES_KEPT:
                with suppress(OSError, ValueError):
                    path = os.path.normpath(joined(folder, name))
                    self._names |= {path, str(real(Path(path)))}
                    if (inner := path.removeprefix(root)) != path and re.search(r"[*?[]", inner):
                        self._patterns.add(glob.escape(root) + inner)
                    self.has_root |= Path(path) in (self._root, *self._root.parents)


class WriteTargets:
    """The command is parsed at the first question, since most commands never overlap with another."""

    def __init__(self, command: str, root: Path) -> None:
        self._unread = [command]
        self._root = root
        self._anywhere = Evidence.NONE
        self._written, self._mentioned = _Names(root), _Names(root)

    def evidence(self, path: Path) -> Evidence:
        """Blocks."""
        while self._unread:
            self._add_shell(self._unread.pop(), self._root, 0)
        if path in self._written:
            return Evidence.NAMED
        # To name the whole project says no more than to name nothing.
        folders = [folder for folder in path.parents if self._root in folder.parents]
        if any(folder in self._written for folder in folders):
            return Evidence.FOLDER
        if any(each in self._mentioned for each in (path, *folders)):
            return max(self._anywhere, Evidence.MENTIONED)
        return max(self._anywhere, Evidence.POSSIBLE if self._written.has_root else Evidence.NONE)

    def _add_shell(self, command: str, folder: Path, depth: int) -> None:
        script, folders = parse(command), [folder]
        if not script.parts and script.doubt:
            self._add_program(command, folder, self._mentioned)
        for part in script.parts:
            words = unwrapped(part.words)
            if program(words) == "cd":
                folders.append(joined(folders[-1], words[-1].text))
            elif words:
                self._add_part(words, folders[-1], depth, command)
        for each in folders:
            self._written.add((word.text for word in script.outputs), each)
            if not all(word.known for word in script.outputs):
                self._add_program(command, each, self._mentioned)

    def _add_part(self, words: list[Word], folder: Path, depth: int, command: str) -> None:
        name, arguments = program(words), [word.text for word in words[1:]]
        text = " ".join([name, *arguments])
        if name in _NO_FILES or _GIT_QUERY.match(text):
            return
        if _CHECK.match(text) and not _FIXING.search(text):
            self._anywhere = max(self._anywhere, Evidence.UNLIKELY)
            return
        if depth < SCRIPT_DEPTH and (inner := hidden_scripts(words)):
            self._add_shell(inner[0], folder, depth + 1)
            return
        usage = None
        with suppress(TooMany, ValueError):
            usage = usage_of(words, folder, piped=True) if name != "git" else None
            if usage and not usage.fault:
                return
            if usage and usage.changes and all(word.known for word in words):
                self._written.add(map(str, usage.changes), folder)
                return
        source = _script_of(words)
        code = _small_text(joined(folder, source)) if source else None
        is_shell = code is not None and (_SHELL.fullmatch(name) or re.match(r"#!.*\b(ba|z|da)?sh\b", code))
        if code is not None and is_shell and depth < SCRIPT_DEPTH and "$" not in code:
            self._add_shell(code, folder, depth + 1)
            return
        if name.startswith("python") and _only_waits(arguments[-1] if arguments[:-1] == ["-c"] else code):
            self._anywhere = max(self._anywhere, Evidence.UNLIKELY)
            return
        # Its program may be in a here-document, and its files in a variable.
        is_indirect = not all(word.known for word in words) or ("<<" in command and not source)
        own = [argument for argument in arguments if argument != source]
        formats = _FORMATTER.match(text)
        writes = formats or _IN_PLACE.match(text) or (usage and usage.changes)
        names = self._written if writes else self._mentioned
        names.add(own, folder)
        self._add_program("\n".join([*own, code or "", command if is_indirect else ""]), folder, names)
        if formats:
            self._anywhere = Evidence.FORMATS

    def _add_program(self, text: str, folder: Path, names: _Names) -> None:
        """One that could write anywhere."""
        self._anywhere = max(self._anywhere, Evidence.POSSIBLE)
        # In code, a bare word such as `tests` is seldom the folder, nor `*` a pattern.
        names.add((name for name in _NAME.findall(text) if re.search(r"\w[./]|[./]\w", name)), folder)
        names.add(re.findall(r"""["']([\w -]+)["']""", text), folder)


def _script_of(words: Sequence[Word]) -> str | None:
    """The file of code that a command runs, if it plainly runs one."""
    if not _INTERPRETER.fullmatch(program(words)):
        return words[0].text if "/" in words[0].text else None
    for word in words[1:]:
        if re.fullmatch(r"-|-\w*[cemE]", word.text):
            break
        if not word.text.startswith("-"):
            return word.text
    return None


def _only_waits(code: str | None) -> bool:
    """Whether this Python code uses nothing that writes a file or runs a program."""
    try:
        nodes = list(ast.walk(ast.parse(code or "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    names = [getattr(node, field, None) or "" for node in nodes for field in ("id", "attr", "name")]
    is_plain = all(module.partition(".")[0] in _PLAIN_MODULES for module in modules)
    return len(nodes) > 1 and is_plain and not any(map(_WRITING.search, names))


def _small_text(path: Path) -> str | None:
    with suppress(UserError, OSError, ValueError):
        return decode(read_bytes(path, SCRIPT_BYTES)).text
    return None

"""The simple commands that a shell command may run, also through the scripts that it writes or starts."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.permissions.shell import MAX_COMMAND_CHARS, Part, is_preamble, parse, rough_parts, syntax_tree
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import (
    command_spellings,
    hidden_commands,
    hidden_scripts,
    program,
    runs_its_input,
    spellings,
    unwrapped,
)
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, within
from lsp_agent.system.paths import joined
from lsp_agent.system.text import read_text

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_SCRIPTS = 50
MAX_DEPTH = 8
_MAX_FOLDERS = 8
_MAX_NESTING = 10  # Of substitutions, each of which is parsed again with the command around it.
_ROUTE = 500
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "source", ".")
_PRINTERS = ("echo", "printf")
_OTHER_SHEBANG = re.compile(r"#!(?!.*\b(ba|z|da|k)?sh\b)")
_INSTALLED = {"node_modules", ".venv", "venv"}


@dataclass(frozen=True)
class Run:
    spellings: tuple[str, ...]
    text: str
    file: Path | None  # The script that holds it.
    line: int | None


@dataclass(frozen=True)
class _Command:
    words: list[Word]
    spellings: tuple[str, ...]
    text: str
    line: int


@dataclass(frozen=True)
class _Data:
    """Text that is printed or fed to a command. It is a script only if a shell gets it."""

    text: str
    route: str  # The pipes and redirects that it goes through.
    line: int


def runs_of(command: str, root: Path) -> list[Run]:
    walk = _Walk(root)
    walk.text(command.encode(errors="replace").decode(), None, None, 0)
    return [Run((command.strip(),), command, None, None), *walk.runs]


class _Walk:
    def __init__(self, root: Path) -> None:
        self.runs: list[Run] = []
        self._root = root
        self._folders = [root]  # Those that the shell may be in.
        self._seen: set[object] = set()
        self._data: list[tuple[_Data, Path | None]] = []

    def text(self, text: str, file: Path | None, first: int | None, depth: int) -> None:
        if depth > MAX_DEPTH:
            self.runs += [Run(each.spellings, each.text, file, first) for each in _roughly(text)]
            return
        commands, data = _read(text)
        self._data += [(each, file) for each in data]
        for command in commands:
            words, line = command.words, None if first is None else first + command.line
            self.runs.append(Run(command.spellings, command.text, file, line))
            scripts = hidden_scripts(words)
            if program(words) in _SHELLS and (runs_its_input(words) or "-s" in (w.text for w in words)):
                fed = [each for each in data if each.line == command.line and program(words) in each.route]
                scripts += [each.text for each in fed]
                source = text.split("\n")[command.line]
                for name in re.findall(r"(?:\bcat +|(?<!<)< *)([\w./-]+)", source):
                    self._file(name, depth)
            for script in scripts:
                if (script, file) not in self._seen:
                    self._seen.add((script, file))
                    self.text(script, file, line, depth + 1)
            if words and not scripts:
                self._started_by(words, depth)

    def _started_by(self, words: list[Word], depth: int) -> None:
        name = "." if words[0].text == "." else program(words)
        texts = [word.text for word in words[1:]]
        operands = [text for text in texts if not text.startswith(("-", "+")) and text != "pipefail"]
        if name in ("cd", "pushd") and operands:
            self._enter([Path(os.path.normpath(joined(folder, operands[0]))) for folder in self._folders])
        elif name in _SHELLS:
            if operands and "-n" not in texts[: texts.index(operands[0])]:
                self._file(operands[0], depth)
        elif name in ("npm", "pnpm", "yarn", "bun") and operands:
            if operands[0] in ("run", "run-script") and operands[1:]:
                self._package_script(operands[1], depth)
            elif name != "npm" or operands[0] in ("test", "start", "stop", "restart"):
                self._package_script(operands[0], depth)
        elif "/" in words[0].text:
            self._file(words[0].text, depth)

    def _enter(self, folders: list[Path]) -> None:
        known = [folder for folder in folders if os.path.isdir(folder)]  # noqa: PTH112
        self._folders = list(dict.fromkeys([*known, *self._folders]))[:_MAX_FOLDERS]

    def _file(self, written: str, depth: int) -> None:
        written = re.sub(r"^.*[$`][^/]*/", "", written)  # `$(dirname "$0")/x.sh` is most likely near.
        target = re.compile(rf"(>|\btee\b)[^;&|<]*(?<![\w.-]){re.escape(Path(written).name)}(?![\w.-])")
        for data, file in list(self._data):
            if data not in self._seen and target.search(data.route):
                self._seen.add(data)
                if not _OTHER_SHEBANG.match(data.text):
                    self.text(data.text, file, None, depth + 1)
        for path, text in self._texts(written):
            if "\0" not in text and not _OTHER_SHEBANG.match(text) and self._is_new(path):
                self._enter([path.parent] if "dirname" in text else [])
                self.text(text.replace("\r\n", "\n"), path, 0, depth + 1)

    def _package_script(self, name: str, depth: int) -> None:
        for path, text in self._texts("package.json"):
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                scripts = json.loads(text)["scripts"]
                if name in scripts and self._is_new((path, name)):
                    for key in filter(scripts.get, (f"pre{name}", name, f"post{name}")):
                        self.text(str(scripts[key]), path, None, depth + 1)
            return

    def _is_new(self, script: object) -> bool:
        is_new = script not in self._seen and len(self._seen) < MAX_SCRIPTS
        self._seen.add(script)
        return is_new

    def _texts(self, written: str) -> Iterator[tuple[Path, str]]:
        """An installed program's own commands are not the agent's, so only the project's scripts are read."""
        for path in dict.fromkeys(
            Path(os.path.normpath(joined(folder, written))) for folder in self._folders
        ):
            is_own = within(path, self._root) or within(path, Path(tempfile.gettempdir()))
            if is_own and not _INSTALLED & {*path.parts} - {*self._root.parts}:
                with suppress(OSError, UserError, ValueError):
                    yield real(path), read_text(path, MAX_COMMAND_CHARS)


@lru_cache(maxsize=128)
def _read(text: str) -> tuple[list[_Command], list[_Data]]:
    """Each command is parsed by itself, so that one which is not understood makes no guess of the others."""
    root, source = syntax_tree(text), text.encode()
    commands = _roughly(text) if not root or root.has_error else []
    data: list[_Data] = []
    waiting = [(root, 0)] if root else []
    while waiting:
        node, depth = waiting.pop()
        line = node.start_point.row
        if depth > _MAX_NESTING:
            commands += _roughly(_source(node))
            continue
        if node.type in ("command", "declaration_command", "unset_command"):
            commands += (own := _simple(_with_redirects(node, source), line))
            after = source[node.end_byte : node.end_byte + _ROUTE].decode(errors="replace")
            route = re.split(r"[;\n]|&&|\|\|", after)[0]
            data += [_Data(_printed(c.words), route, line) for c in own if program(c.words) in _PRINTERS]
            depth += 1
        elif node.type in ("heredoc_redirect", "herestring_redirect"):
            route = source.split(b"\n", line + 1)[line].decode(errors="replace")
            body = _source(node).partition("\n")[2].rpartition("\n")[0]
            data.append(_Data(body or _source(node).lstrip("< ").strip("'\""), route, line))
            if not re.match(r"""\d*<<-?\s*['"\\]""", _source(node)):  # The grammar misses backticks here.
                commands += _roughly("\n".join(re.findall(r"(?<!\\)`([^`]*)`", body)))
        waiting += [(child, depth) for child in reversed(node.named_children)]
    return commands, data


def _simple(text: str, line: int) -> list[_Command]:
    """Without the commands in its substitutions, which are nodes of their own."""
    script = parse(text)
    commands = [command for part in script.parts[:1] for command in _commands(part, line)]
    words = commands[0].words if commands else []
    is_plain = words and words[0].known and ("\\" not in text or program(words) in _PRINTERS)
    if script.doubt and not is_plain:
        commands += [command for part in rough_parts(text) for command in _commands(part, line)]
    return commands


def _printed(words: list[Word]) -> str:
    texts = [word.text.replace("\\n", "\n") for word in words[1:] if not word.text.startswith("-")]
    return (" " if program(words) == "echo" else "\n").join(texts)


def _source(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _with_redirects(command: Node, source: bytes) -> str:
    """The grammar hangs the arguments that follow a redirect on that redirect."""
    node = command
    while node.parent and node.parent.end_byte == command.end_byte:
        node = node.parent
    end = command.end_byte
    while (after := node.next_sibling) and after.type == "file_redirect":
        node, end = after, after.end_byte
    return source[command.start_byte : end].decode(errors="replace")


def _roughly(text: str) -> list[_Command]:
    lines = enumerate(text.replace("\\\n", "").split("\n"))
    parts = ((part, at) for at, line in lines if line.lstrip()[:1] != "#" for part in rough_parts(line))
    return [command for part, at in parts for command in _commands(part, at)]


def _commands(part: Part, line: int) -> Iterator[_Command]:
    words = unwrapped(part.words)
    while words and is_preamble(words[0].text):  # The grammar does not know `coproc`, or `time { … }`.
        words = unwrapped(words[1:])
    whole = spellings([*part.assignments, *part.words])
    yield _Command(words, tuple({*whole, *command_spellings(words)}), str(part), line)
    for hidden in hidden_commands(words):
        yield _Command(hidden, tuple({*command_spellings(hidden)}), str(part), line)

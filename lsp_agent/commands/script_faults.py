"""Why a hook's or the status line's command cannot start, found without running it. Silent when unsure."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from lsp_agent.system.files import shown
from lsp_agent.system.paths import WINDOWS
from lsp_agent.system.programs import find_program

_SHELL_WORD = re.compile(
    r"\.|builtin|case|cd|command|declare|echo|eval|exec|exit|export|false|for|function|hash|if|let|printf"
    r"|pushd|pwd|read|set|shopt|source|test|time|trap|true|type|ulimit|umask|unset|until|wait|while"
)
_INTERPRETER = re.compile(r"(ba|z)?sh|python[\d.]*|uv|node|npx|tsx|bunx?|deno|ruby|perl")
_SCRIPT = re.compile(r"[^-\s].*\.(sh|py|[cm]?[jt]s|rb|pl)")
_PLAIN = re.compile(r"[^$`*?!;:|&<>()\[\]{}=\\]+")
_OPERATOR = re.compile(r"[|&<>()]+")


def script_fault(
    command: str, args: Sequence[str] | None, variables: Mapping[str, str], project: Path
) -> str:
    """With `args`, no shell is involved."""
    variables = {**os.environ, "CLAUDE_PROJECT_DIR": str(project), **variables}
    words = [
        os.path.expanduser(re.sub(r"\$\{?(\w+)\}?", lambda found: variables.get(found[1], found[0]), word))  # noqa: PTH111
        for word in (_first_command(command) if args is None else [command, *args])
    ]
    if WINDOWS or not (words and _PLAIN.fullmatch(program := words[0])):
        return ""
    if "/" in program:
        if not os.access(path := project / program, os.X_OK):
            return (
                f"{shown(path, project)} {'is not executable' if os.path.lexists(path) else 'does not exist'}"
            )
    elif not (_SHELL_WORD.fullmatch(program) or find_program(program, variables.get("PATH"))):
        return f"{program} is not on PATH"
    # An option may change the folder, or make the rest a program's text.
    before_options = takewhile(lambda word: not word.startswith("-"), words[1:3])
    script = next(filter(_SCRIPT.fullmatch, before_options), "")
    is_run = _INTERPRETER.fullmatch(Path(program).name) and "/" in script and _PLAIN.fullmatch(script)
    if is_run and not os.path.lexists(project / script):
        return f"{shown(project / script, project)} does not exist"
    return ""


def _first_command(command: str) -> list[str]:
    """None of its words if another command may stand in for it."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return []
    if "\n" in command.strip() or {"||", ";", "()"}.intersection(words):
        return []
    return list(takewhile(lambda word: not _OPERATOR.fullmatch(word), words))

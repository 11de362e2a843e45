"""The rule that "always" proposes for a command: wide enough to be of use, and no wider than is safe."""

import re
from collections.abc import Sequence

from lsp_agent.permissions.rules import literal
from lsp_agent.permissions.shell import sources
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import hidden_commands, program

MAX_EXACT_CHARS = 300

# With any arguments, each of these could destroy, send or show anything.
_EXACT_ONLY = """. awk cat cd chmod chown cp curl cut dd diff echo eval export find grep head kill killall ln
    ls mv nc pkill printf rg rm rmdir rsync scp sed shred sort source ssh su tail tar tee truncate wc wget"""
_RISKY_GIT = {
    "clean",
    "reset",
    "checkout",
    "restore",
    "push",
    "config",
    "rm",
    "branch",
    "diff",
    "show",
    "log",
}
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*|py|node|ruby|perl|php|lua|(ba|z|da|k)?sh|pwsh|Rscript|java")
_WITH_SUBCOMMANDS = """apt apt-get aws az brew bun bundle cargo composer conda deno docker dotnet gcloud gem
    gh git go gradle gradlew hatch helm just kubectl make mix mvn npm npx pdm pip pip3 pipenv pipx pnpm
    podman poetry rails rake ruff swift systemctl terraform uv uvx yarn"""
_RUNS_NEXT = {"run", "exec", "dlx", "x", "compose", "tool", "pip"}


def exact_rule(command: str) -> str | None:
    command = command.strip()
    is_short = 0 < len(command) <= MAX_EXACT_CHARS and command.isprintable()
    return f"Bash({literal(command)})" if is_short else None


def suggest(assignments: Sequence[Word], words: Sequence[Word]) -> str | None:
    count = _telling_words(list(words))
    if count is None or not all(word.known and word.pattern is None for word in words[:count]):
        return exact_rule(" ".join(sources([*assignments, *words])))
    rule = exact_rule(" ".join(sources([*assignments, *words[:count]])))
    return rule and f"{rule[:-1]} *)"


def _telling_words(words: list[Word], depth: int = 0) -> int | None:
    """How many words say which job this is. None where only the whole command is safe to allow."""
    name, texts = program(words), [word.text for word in words]
    if not words or depth > 3 or name in _EXACT_ONLY.split() or any(hidden_commands(words)):
        return None
    if _INTERPRETER.fullmatch(name):
        if texts[1:2] == ["-m"] and (rest := _telling_words(words[2:], depth + 1)):
            return 2 + rest
        return 2 if texts[1:] and not texts[1].startswith("-") else None
    if name not in _WITH_SUBCOMMANDS.split():
        return 1
    if not texts[1:] or texts[1].startswith("-") or (name == "git" and texts[1] in _RISKY_GIT):
        return None
    if (texts[1] in _RUNS_NEXT and name not in ("cargo", "go", "dotnet")) or name in (
        "gh",
        "aws",
        "az",
        "gcloud",
    ):
        rest = None if texts[2:3] and texts[2].startswith("-") else _telling_words(words[2:], depth + 1)
        return rest and 2 + rest
    return 2

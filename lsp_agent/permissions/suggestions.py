"""The rule that "always" proposes for a command. It allows no kind of effect that the command lacks.

One more argument can turn a look into a change (`git stash list`, `git stash clear`) or run a program
(`git grep -O`). So a rule is for the exact command, unless its job is listed here.
"""

import re
from collections.abc import Sequence

from lsp_agent.permissions.options import read_options
from lsp_agent.permissions.rules import Rule, literal
from lsp_agent.permissions.shell import sources
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import FIND_ACTIONS, program

MAX_EXACT_CHARS = 300

_PYTHON = r"(?:python|pypy)[\d.]*|py"
_RUNNER = rf"(?:{_PYTHON}) -m|(?:uv|poetry|pipenv|pdm) run|(?:bundle|pnpm) exec|npx|bunx"
_JOB = re.compile(
    rf"""
    # These run the project's own code, which can already do anything.
      (?:(?:{_RUNNER.replace(" ", "[ ]")})[ ])* (?:pytest|unittest|jest|vitest|mocha|rspec|phpunit)
    | (?:npm|pnpm|yarn|bun)[ ](?:test|run[ ](?:test|build)(?:[:_-][\w:-]+)?)
    | (?:cargo|dotnet|swift)[ ](?:test|build) | (?:go|mix)[ ]test
    # These do one thing, whatever they are given.
    | mkdir | touch | sleep | seq | type | command[ ]-[vV] | docker[ ](?:ps|images|logs)
    | git[ ]add | git[ ]commit[ ]-a?m
    """,
    re.VERBOSE,
)
_LONGEST_JOB = 6  # Words.
# With one of these, the command that was shown does less than its job.
_HOLDS_BACK = re.compile(
    r"-[hV]|--?(?:help|version|list.*)|--(?:co|collect-?only|dry-run|no-run|fixtures|markers|show-?config)|list",
    re.IGNORECASE,
)
_RUNS_INPUT = re.compile(rf"{_PYTHON}|node|ruby|perl|php|lua|(?:ba|z|da|k)?sh|pwsh")


def exact_rule(command: str) -> str | None:
    command = command.strip()
    is_short = 0 < len(command) <= MAX_EXACT_CHARS and command.isprintable()
    return f"Bash({literal(command)})" if is_short else None


def job_rule(assignments: Sequence[Word], words: Sequence[Word]) -> str | None:
    """A rule with a wildcard, for a job that is the same with any arguments."""
    texts = [program(words), *(word.text for word in words[1:])]
    counts = range(1, min(len(words), _LONGEST_JOB) + 1)
    count = next((count for count in counts if _JOB.fullmatch(" ".join(texts[:count]))), 0)
    job = [*assignments, *words[:count]]
    if not count or not all(word.known and word.pattern is None for word in job):
        return None
    if any(_HOLDS_BACK.fullmatch(text) or (text, texts[0]) == ("-n", "git") for text in texts[count:]):
        return None
    rule = exact_rule(" ".join(sources(job)))
    return None if not rule or _does_more_than_commit(words) else f"{rule[:-1]} *)"


def part_rule(assignments: Sequence[Word], words: Sequence[Word]) -> str | None:
    """The exact rule, unless another part of a later command could make the same words do something else."""
    shown = [*assignments, *words]
    if any(not word.known and re.search(r"\$\{?[a-z_]", word.source) for word in shown):
        return None
    return None if _runs_input(words) else exact_rule(" ".join(sources(shown)))


def needs_exact_rule(rule: Rule, words: Sequence[Word]) -> bool:
    """Whether the command does more than this rule's wildcard stands for."""
    if rule.is_exact:
        return False
    if program(words) == "find":
        return any(word.text in FIND_ACTIONS or not word.known for word in words)
    return rule.specifier in ("git commit -m *", "git commit -am *") and _does_more_than_commit(words)


def _does_more_than_commit(words: Sequence[Word]) -> bool:
    """As `--amend` and `--no-verify` do."""
    texts = [word.text for word in words]
    if (program(words), *texts[1:2]) != ("git", "commit"):
        return False
    return bool(read_options(texts[2:], "-aqs -m= --all --quiet --signoff --message=").unknown)


def _runs_input(words: Sequence[Word]) -> bool:
    """Whether it is an interpreter that was given no program, such as `sh` or `python -`."""
    texts = [word.text for word in words[1:]]
    names = [program(words), *texts]
    last = max((at for at, name in enumerate(names) if _RUNS_INPUT.fullmatch(name)), default=None)
    if last is None or (last and names[0] not in ("sudo", "env", "exec", "uv", "poetry", "docker", "ssh")):
        return False
    given = [text for text in texts[last:] if not text.startswith("-")]
    asks_only = any(re.fullmatch(r"--version|--help|-V", text) for text in texts[last:])
    return not asks_only and (not given or bool({"-", "-s"} & set(texts[last:])))

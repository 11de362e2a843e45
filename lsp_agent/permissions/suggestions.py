"""The rule that "always" proposes for a command. It allows no kind of effect that the command lacks.

One more argument can turn a look into a change (`git stash list`, `git stash clear`) or run a program
(`git grep -O`). So a rule is for the exact command, unless its job is listed here.
"""

import re
from collections.abc import Sequence

from lsp_agent.permissions.operand_rules import operand_rule
from lsp_agent.permissions.options import read_options
from lsp_agent.permissions.rules import Rule, literal
from lsp_agent.permissions.shell import sources
from lsp_agent.permissions.words import Word
from lsp_agent.permissions.wrappers import FIND_ACTIONS, program

MAX_EXACT_CHARS = 300

_PYTHON = r"(?:python|pypy)[\d.]*|py"
_RUNNER = rf"(?:{_PYTHON}) -m|(?:uv|poetry|pipenv|pdm) run|(?:bundle|pnpm) exec|npx|bunx"
_THROUGH_RUNNER = rf"(?:(?:{_RUNNER.replace(' ', '[ ]')})[ ])*"
_JOB = re.compile(
    rf"""
    # These run the project's own code, which can already do anything.
      {_THROUGH_RUNNER} (?: pytest|unittest|jest|vitest|mocha|rspec|phpunit | (?:playwright|rails)[ ]test
                        | (?:(?:{_PYTHON})[ ])?manage\.py[ ]test )
    | (?:npm|pnpm|yarn|bun)[ ](?:test|run[ ](?:test|build)(?:[:_-][\w:-]+)?)
    | (?:cargo|dotnet|swift)[ ](?:test|build) | (?:go|mix|deno|dart|flutter|php[ ]artisan)[ ]test
    # These do one thing, whatever they are given.
    | mkdir | touch | sleep | seq | type | command[ ]-[vV] | docker[ ](?:ps|images|logs)
    | git[ ]add | git[ ]commit[ ]-a?m
    """,
    re.VERBOSE,
)
# What these do depends on their options alone.
_JOB_WITH_SAME_OPTIONS = re.compile(
    rf"""
      {_THROUGH_RUNNER} (?: mypy|pyright|pylint|flake8|black|isort|eslint|prettier|stylelint|tsc|rubocop
                        | (?:ruff|biome)[ ](?:check|format|lint) | pip3?[ ]show )
    | shellcheck | gofmt | rustfmt | clang-format | go[ ](?:build|vet|fmt|doc) | cargo[ ](?:check|clippy)
    | (?:npm|pnpm|yarn|bun)[ ](?:ls|why) | tree | file | docker[ ]compose[ ](?:logs|ps)
    | git[ ](?:grep|ls-tree|rev-list|shortlog|describe|check-ignore|switch|checkout[ ]-b|stash[ ]show)
    | gh[ ](?:(?:pr|issue|run)[ ](?:view|list)|pr[ ](?:diff|checks))
    """,
    re.VERBOSE,
)
_LONGEST_JOB = 6  # Words.
# With one of these, the command that was shown does less than its job.
_HOLDS_BACK = re.compile(
    r"-[hV]|--?(?:help|version|list.*)|--(?:co|collect-?only|dry-run|no-run|fixtures|markers|show-?config)|list",
    re.IGNORECASE,
)
_COMMIT_OPTIONS = "-aqsS -m= --all --quiet --signoff --message= --allow-empty --author= --trailer= --no-edit"
_RUNS_INPUT = re.compile(rf"{_PYTHON}|node|ruby|perl|php|lua|(?:ba|z|da|k)?sh|pwsh")


def exact_rule(command: str) -> str | None:
    command = command.strip()
    is_short = 0 < len(command) <= MAX_EXACT_CHARS and command.isprintable()
    return f"Bash({literal(command)})" if is_short else None


def job_rule(assignments: Sequence[Word], words: Sequence[Word]) -> str | None:
    """A rule with a wildcard, for a job that is the same with any arguments."""
    count = _job_length(_JOB, words)
    job, arguments = [*assignments, *words[:count]], [word.text for word in words[count:]]
    if not count or not all(word.known and word.pattern is None for word in job):
        return None
    if any(_HOLDS_BACK.fullmatch(text) or (text, program(words)) == ("-n", "git") for text in arguments):
        return None
    rule = exact_rule(" ".join(sources(job)))
    return None if not rule or _does_more_than_commit(words) else f"{rule[:-1]} *)"


def same_options_rule(words: Sequence[Word]) -> str | None:
    """A rule with `<args>`. The value of `--config` can stand for any option."""
    count = _job_length(_JOB_WITH_SAME_OPTIONS, words)
    if not count or any(word.text == "--config" for word in words):
        return None
    return operand_rule(words[:count], words[count:])


def _job_length(jobs: re.Pattern[str], words: Sequence[Word]) -> int:
    """How many of the first words name one of these jobs, or 0."""
    texts = [program(words), *(word.text for word in words[1:_LONGEST_JOB])]
    return next((count for count in range(1, len(texts) + 1) if jobs.fullmatch(" ".join(texts[:count]))), 0)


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
    return bool(read_options(texts[2:], _COMMIT_OPTIONS).unknown)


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

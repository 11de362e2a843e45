"""Reads the command line and starts the front end that it names. Each imports only what it needs."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent import __version__
from lsp_agent.system.errors import UserError

_USAGE = """\
lsp-agent serve                     the language server, on standard input and output
       lsp-agent -p [PROMPT] [options]     run without questions, and print the answer
       lsp-agent PROMPT [options]          the same, asking for approvals on the terminal
       lsp-agent context [FILE] [--json]   what fills the window, and the instructions for FILE
       lsp-agent check [PATH...] [--json]  lint the instruction files and the checks
       lsp-agent check --since REV         list the new breaches of the project's checks
       lsp-agent doctor                    check the installation"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # `re` says this of users' patterns, such as the path `[[...slug]]`, and it is not for them to act on.
    warnings.filterwarnings("ignore", "Possible (nested )?set", FutureWarning)
    arguments = sys.argv[1:]
    subcommand = _SUBCOMMANDS.get(arguments[0]) if arguments else None
    try:
        sys.exit(subcommand(arguments[1:]) if subcommand else _run(arguments))
    except UserError as error:
        sys.exit(f"lsp-agent: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser(name: str, usage: str | None = None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(f"lsp-agent {name}".strip(), usage, allow_abbrev=False)


def _serve(arguments: Sequence[str]) -> int:
    parser = _parser("serve")
    parser.add_argument("--stdio", action="store_true", help="accepted: there is no other transport")
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    parser.parse_args(arguments)
    from lsp_agent.lsp.server import serve

    return serve()


def _context(arguments: Sequence[str]) -> int:
    parser = _parser("context")
    parser.add_argument("file", nargs="?", type=Path, help="as if this file were active")
    parser.add_argument("--json", action="store_true")
    _add_conversation_options(parser)
    given = parser.parse_args(arguments)
    from lsp_agent.headless import context
    from lsp_agent.settings.source import Flags

    return context.run(given.file, given.json, Flags(model=given.model), given.resume)


def _check(arguments: Sequence[str]) -> int:
    parser = _parser("check")
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--since", metavar="REV", help="list the breaches of checks that are new since REV")
    given = parser.parse_intermixed_args(arguments)
    from lsp_agent.headless import check

    return check.run(given.paths, given.json, given.since)


def _doctor(arguments: Sequence[str]) -> int:
    _parser("doctor").parse_args(arguments)
    from lsp_agent.headless import doctor

    return doctor.run()


_SUBCOMMANDS: dict[str, Callable[[Sequence[str]], int]] = {
    "serve": _serve,
    "context": _context,
    "check": _check,
    "doctor": _doctor,
}


def _add_conversation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="an alias (opus, sonnet, haiku), an id, or local:NAME")
    add("-c", "--continue", dest="resume", action="store_const", const=True, help="the latest conversation")
    add("-r", "--resume", nargs="?", const="", metavar="ID", help="by id or name; alone, list them")


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (value := kind(text)) < 1e15:
            raise ValueError(text)
        return value

    return positive_number


def _run_parser() -> argparse.ArgumentParser:
    parser = _parser("", _USAGE)
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help="a prompt or a slash command; piped input joins it")
    add("-p", "--print", "--headless", dest="headless", action="store_true", help="never ask: refuse instead")
    add("--output-format", choices=("text", "json", "stream-json"), default="text")
    add("--input-format", choices=("text", "stream-json"), default="text")
    add("--verbose", action="store_true", help="show progress on standard error, even if it is no terminal")
    _add_conversation_options(parser)
    add(
        "-w",
        "--worktree",
        nargs="?",
        const="",
        metavar="NAME",
        help="work in that git worktree, or a new one",
    )
    add(
        "--permission-mode",
        choices=("default", "acceptEdits", "auto", "plan", "dontAsk", "bypassPermissions"),
    )
    for names, metavar, text in (
        (
            ("--allowedTools", "--allowed-tools"),
            "RULE",
            "all that may run unasked; replaces the settings' allow rules",
        ),
        (("--disallowedTools", "--disallowed-tools"), "RULE", "more deny rules"),
        (("--tools",), "TOOL", "the only built-in tools to offer"),
        (("--add-dir",), "FOLDER", "more folders to work in"),
        (("--mcp-config",), "FILE", "more MCP servers: a file, or JSON"),
    ):
        add(*names, nargs="+", action="extend", metavar=metavar, help=text)
    add(
        "--plugin-dir", action="append", type=os.path.abspath, metavar="FOLDER", help="a plugin, for this run"
    )
    add("--max-turns", type=_positive(int), metavar="N", help="stop after so many replies")
    add("--max-budget-usd", type=_positive(float), metavar="USD", help="stop once the run has cost this much")
    add("--append-system-prompt", default="", metavar="TEXT")
    add("--trust", action="store_true", help="run the project's hooks and servers, for this run")
    add("--version", action="version", version=f"lsp-agent {__version__}")
    return parser


def _run(arguments: Sequence[str]) -> int:
    parser = _run_parser()
    given, unknown = parser.parse_known_intermixed_args(arguments)
    if "--dangerously-skip-permissions" in unknown:
        parser.exit(2, "lsp-agent: here that option is --permission-mode bypassPermissions.\n")
    if unknown:
        parser.exit(2, f"lsp-agent: unknown option {unknown[0]}. `lsp-agent --help` lists the options.\n")
    for folder in given.add_dir or ():
        if not os.path.isdir(os.path.expanduser(folder)):  # noqa: PTH111, PTH112
            parser.exit(2, f"lsp-agent: --add-dir: there is no folder {folder}.\n")
    if list(arguments) in ([], ["help"]):
        parser.print_help(sys.stderr)
        return 2
    if len(arguments) == 1 and arguments[0].isalpha():  # A slip of the finger must not be a paid prompt.
        from difflib import get_close_matches

        for meant in get_close_matches(arguments[0], _SUBCOMMANDS, 1, 0.8):
            parser.exit(2, f"lsp-agent: did you mean `lsp-agent {meant}`? With -p, the word is a prompt.\n")
    from lsp_agent.headless.run import RunOptions, run
    from lsp_agent.permissions.rules import split_rules
    from lsp_agent.settings.source import Flags

    def rules(values: list[str] | None) -> tuple[str, ...] | None:
        return None if values is None else tuple(rule for value in values for rule in split_rules(value))

    flags = Flags(
        model=given.model,
        permission_mode=given.permission_mode,
        allowed_tools=rules(given.allowedTools),
        disallowed_tools=rules(given.disallowedTools) or (),
        add_dirs=given.add_dir or (),
        mcp_configs=given.mcp_config or (),
        plugin_dirs=given.plugin_dir or (),
        trust=given.trust,
        max_budget_usd=given.max_budget_usd,
    )
    options = RunOptions(
        prompt=" ".join(given.prompt),
        flags=flags,
        asks=not given.headless,
        input_format=given.input_format,
        output_format=given.output_format,
        verbose=given.verbose,
        resume=given.resume,
        worktree=given.worktree,
        max_turns=given.max_turns,
        tools=None if given.tools == ["default"] else rules(given.tools),
        extra_system=given.append_system_prompt,
    )
    return run(options)

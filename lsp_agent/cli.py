"""Reads the command line and starts the front end that it names. Each imports only what it needs."""

import argparse
import io
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.headless.arguments import add_conversation_flags, add_run_flags, unknown_flag
from lsp_agent.system.errors import BadFlag, UserError

_USAGE = """\
lsp-agent serve                     run the language server on standard input and output
       lsp-agent acp [--login]             run the agent for Zed, JetBrains or another ACP editor
       lsp-agent -p [PROMPT] [options]     run without questions, and print the answer
       lsp-agent PROMPT [options]          the same, asking for approvals on the terminal
       lsp-agent context [FILE] [--json]   show context usage, and the instructions for FILE
       lsp-agent check [PATH...] [--json]  lint the instruction files and the checks
       lsp-agent check --since REV         list new breaches of the project's checks since REV
       lsp-agent doctor                    check the installation and your set-up
       lsp-agent prune [--all]             free the checkpoints of old conversations"""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # `re` says this of users' patterns, such as the path `[[...slug]]`, and it is not for them to act on.
    warnings.filterwarnings("ignore", "Possible (nested )?set", FutureWarning)
    arguments = sys.argv[1:]
    subcommand = _SUBCOMMANDS.get(arguments[0]) if arguments else None
    try:
        sys.exit(subcommand(arguments[1:]) if subcommand else _run(arguments))
    except BadFlag as error:
        print(f"lsp-agent: {error}", file=sys.stderr)
        sys.exit(2)
    except UserError as error:
        sys.exit(f"lsp-agent: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser(name: str, usage: str | None = None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(f"lsp-agent {name}".strip(), usage, allow_abbrev=False)


def _serve(arguments: Sequence[str]) -> int:
    parser = _parser("serve")
    parser.add_argument(
        "--stdio",
        action="store_true",
        help="use standard input and output (the default, and the only transport)",
    )
    parser.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    parser.parse_args(arguments)
    from lsp_agent.lsp.server import serve

    return serve()


def _acp(arguments: Sequence[str]) -> int:
    parser = _parser("acp")
    parser.add_argument("--login", action="store_true", help="store an API key for this command, and exit")
    if parser.parse_args(arguments).login:
        from lsp_agent.acp.login import log_in

        return log_in()
    from lsp_agent.acp.server import serve

    return serve()


def _context(arguments: Sequence[str]) -> int:
    parser = _parser("context")
    parser.add_argument(
        "file", nargs="?", type=Path, help="show the context as if this file were open in the editor"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    add_conversation_flags(parser)
    given = parser.parse_args(arguments)
    from lsp_agent.headless import context
    from lsp_agent.settings.source import Flags

    return context.run(given.file, given.json, Flags(model=given.model), given.resume)


def _check(arguments: Sequence[str]) -> int:
    parser = _parser("check")
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="files or folders to check (default: the project)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument("--since", metavar="REV", help="list the breaches of checks that are new since REV")
    given = parser.parse_intermixed_args(arguments)
    from lsp_agent.headless import check

    return check.run(given.paths, given.json, given.since)


def _doctor(arguments: Sequence[str]) -> int:
    parser = _parser("doctor")
    parser.add_argument(
        "--no-request",
        action="store_true",
        help="skip the test request to the model, so that the check is free",
    )
    given = parser.parse_args(arguments)
    from lsp_agent.headless import doctor

    return doctor.run(may_request=not given.no_request)


def _prune(arguments: Sequence[str]) -> int:
    parser = _parser("prune")
    parser.description = "Free the checkpoints of old conversations. No conversation is deleted."
    parser.add_argument(
        "--older-than", type=float, default=30, metavar="DAYS", help="days since their last use (default: 30)"
    )
    parser.add_argument("--all", action="store_true", help="prune all projects, also those that are gone")
    parser.add_argument("--dry-run", action="store_true", help="only show what would be freed")
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    parser.add_argument(
        "--close-reviews", action="store_true", help="accept the changes that they still have under review"
    )
    given = parser.parse_args(arguments)
    if not given.older_than >= 0:
        raise BadFlag("--older-than takes a number of days, 0 or more.")
    from lsp_agent.headless import prune

    return prune.run(given.older_than, given.all, given.close_reviews, given.yes, given.dry_run)


_SUBCOMMANDS: dict[str, Callable[[Sequence[str]], int]] = {
    "serve": _serve,
    "acp": _acp,
    "context": _context,
    "check": _check,
    "doctor": _doctor,
    "prune": _prune,
}


def _run(arguments: Sequence[str]) -> int:
    parser = _parser("", _USAGE)
    add_run_flags(parser)
    # What follows `--` is the prompt. Parsing intermixed arguments would read flags in it.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    given, unknown = parser.parse_known_intermixed_args(arguments[:end])
    given.prompt += arguments[end + 1 :]
    if unknown:
        raise BadFlag(unknown_flag(unknown[0]))
    if list(arguments) in ([], ["help"]):
        parser.print_help(sys.stderr)
        return 2
    if len(arguments) == 1 and arguments[0].isalpha():  # A slip of the finger must not be a paid prompt.
        from difflib import get_close_matches

        for meant in get_close_matches(arguments[0], _SUBCOMMANDS, 1, 0.8):
            raise BadFlag(f"did you mean `lsp-agent {meant}`? To send this word as a prompt, add -p.")
    from lsp_agent.headless.run import run
    from lsp_agent.headless.run_options import run_options

    return run(run_options(given))

"""The flags of a run. `--version` and `--help` pass here, so it imports nothing slow."""

import argparse
import re
from collections.abc import Callable

from lsp_agent import __version__

# Claude Code's flags that cannot matter here, with the number of values that each takes.
_ACCEPTED: dict[str, int | str] = {
    "--allow-account-switch": 0,
    "--allow-dangerously-skip-permissions": 0,
    "--ax-screen-reader": 0,
    "--enable-auto-mode": 0,
    "--exclude-dynamic-system-prompt-sections": 0,
    "--forward-subagent-text": 0,
    "--ide": 0,
    "--no-chrome": 0,
    "--prompt-suggestions": "?",
    "--remote-control-session-name-prefix": 1,
    "--teammate-mode": 1,
}
# Those that would matter, and do not exist here, with what to use.
_INSTEAD = {
    "--advisor": "Choose a stronger model with --model.",
    "--autocompact": """Use --settings '{"contextWindow": TOKENS}'.""",
    "--betas": "Set ANTHROPIC_CUSTOM_HEADERS to `anthropic-beta: NAME`.",
    "--bg --background --exec": "Use -p, and let your shell run it in the background.",
    "--brief": "Use --output-format stream-json to read messages during a run.",
    "--channels --dangerously-load-development-channels": "Send messages with --input-format stream-json.",
    "--chrome": "Add an MCP server for your browser with --mcp-config.",
    "--cloud --remote --environment --ref --teleport": "Runs are local: use -p, or --resume.",
    "--desktop --remote-control --rc": "Open the conversation in your editor with /resume.",
    "--file": "Download the file, and name it in the prompt as @PATH.",
    "--from-pr": "Use --resume with the conversation's id or name.",
    "--include-hook-events": "Leave it out. What a hook reports goes to standard error.",
    "--max-thinking-tokens --thinking": "Use --effort.",
    "--plugin-url": "Download the plugin, and use --plugin-dir.",
    "--restricted": 'Use --setting-sources "" --tools Read,Edit,Write,Glob,Grep.',
    "--safe-mode": "Use --bare --tools default.",
    "--system-prompt-snapshot": "Leave it out: a conversation keeps its system prompt until you change it.",
    "--tmux": "Start lsp-agent inside tmux.",
}
_MODES = ("default", "manual", "acceptEdits", "auto", "plan", "dontAsk", "bypassPermissions")


def unknown_flag(word: str) -> str:
    name = word.partition("=")[0]
    for names, advice in _INSTEAD.items():
        if name in names.split():
            return f"{name} is not supported. {advice}"
    return f"unknown option {name}. `lsp-agent --help` lists the options."


def add_conversation_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="the model to use: an alias (opus, sonnet, haiku), an id, or local:NAME")
    add(
        "-c",
        "--continue",
        dest="resume",
        action="store_const",
        const=True,
        help="continue the latest conversation",
    )
    add(
        "-r",
        "--resume",
        nargs="?",
        const="",
        metavar="ID",
        help="resume a conversation by id or name; with no value, list the saved ones",
    )


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument

    def switch(name: str, text: str) -> None:
        add(name, action="store_true", help=text)

    def several(*names: str, metavar: str, text: str) -> None:
        add(*names, nargs="+", action="extend", metavar=metavar, help=text)

    def repeated(name: str, metavar: str, text: str) -> None:
        add(name, action="append", default=[], metavar=metavar, help=text)

    add("prompt", nargs="*", metavar="PROMPT", help="a prompt or a slash command; piped input is added to it")
    add(
        "-p",
        "--print",
        "--headless",
        dest="headless",
        action="store_true",
        help="run non-interactively; anything that needs approval is denied",
    )
    add(
        "--output-format",
        choices=("text", "json", "stream-json"),
        default="text",
        help="how to print the result (default: text)",
    )
    add(
        "--input-format",
        choices=("text", "stream-json"),
        default="text",
        help="how to read standard input (default: text)",
    )
    add("--json-schema", metavar="JSON", help="answer with an object that matches this JSON Schema")
    switch("--include-partial-messages", "with stream-json, also print the model's stream events")
    switch("--replay-user-messages", "with stream-json in and out, echo each input message")
    switch("--verbose", "show progress on standard error, even if it is not a terminal")
    add("-d", "--debug", nargs="?", const="", metavar="FILTER", help="write a debug log to standard error")
    add("--mcp-debug", dest="debug", action="store_const", const="", help=argparse.SUPPRESS)
    add("--debug-file", metavar="FILE", help="write a debug log to FILE")

    add_conversation_flags(parser)
    add(
        "--effort",
        choices=("low", "medium", "high", "xhigh", "max"),
        help="how much reasoning effort the model uses",
    )
    switch("--fork-session", "with --continue or --resume, continue in a copy of the conversation")
    add("--session-id", type=_uuid, metavar="UUID", help="the id of the new conversation")
    add("-n", "--name", help="name the conversation, for --resume")
    switch("--no-session-persistence", "delete the conversation when the run ends")
    add(
        "-w",
        "--worktree",
        nargs="?",
        const="",
        metavar="NAME",
        help="work in the git worktree NAME, or in a new one",
    )

    add("--permission-mode", choices=_MODES, help="what may run without asking")
    switch("--dangerously-skip-permissions", "the same as --permission-mode bypassPermissions")
    add("--permission-prompt-tool", metavar="TOOL", help="with -p, the MCP tool that approves calls")
    add(
        "--permission-prompts",
        choices=("host", "none"),
        help="with none, deny instead of asking, even with --permission-prompt-tool",
    )
    allowed = "allow rules for this run; they replace the allow rules in settings files"
    several("--allowedTools", "--allowed-tools", metavar="RULE", text=allowed)
    several("--disallowedTools", "--disallowed-tools", metavar="RULE", text="additional deny rules")
    several("--tools", metavar="TOOL", text="the only built-in tools to offer")
    several("--add-dir", metavar="FOLDER", text="additional folders that the agent may work in")
    add("--max-turns", type=_positive(int), metavar="N", help="stop after N model replies")
    add(
        "--fallback-model",
        metavar="MODELS",
        help="comma-separated models to try if the main one is unavailable",
    )
    add("--max-budget-usd", type=_positive(float), metavar="USD", help="stop once the run has cost this much")

    replacing = parser.add_mutually_exclusive_group()
    replacing.add_argument("--system-prompt", metavar="TEXT", help="replace the system prompt")
    replacing.add_argument(
        "--system-prompt-file", metavar="FILE", help="replace the system prompt with the text of FILE"
    )
    repeated("--append-system-prompt", "TEXT", "add to the system prompt")
    repeated("--append-system-prompt-file", "FILE", "add the text of FILE to the system prompt")
    repeated("--append-subagent-system-prompt", "TEXT", "add to the system prompt of every subagent")
    repeated(
        "--agents", "JSON", "additional subagents, as a JSON object keyed by name or a file that holds one"
    )
    add("--agent", metavar="NAME", help="run with that subagent's prompt, tools and limits")

    repeated("--settings", "FILE", "settings that override your settings files, as a file or JSON")
    add(
        "--setting-sources",
        metavar="LIST",
        help="comma-separated settings files to load: user, project, local",
    )
    several("--mcp-config", metavar="FILE", text="additional MCP servers, as a file or JSON")
    repeated("--plugin-dir", "FOLDER", "load the plugin in FOLDER for this run")
    switch("--strict-mcp-config", "start only the MCP servers given with --mcp-config")
    switch(
        "--bare", "load no instructions, memory, skills, hooks, plugins or servers unless a flag names them"
    )
    switch("--disable-slash-commands", "switch off all skills and slash commands")
    switch("--init", "first run the Setup hooks with the init trigger")
    switch("--init-only", "run the Setup (init) and SessionStart hooks, then exit")
    switch("--maintenance", "first run the Setup hooks with the maintenance trigger")
    switch("--trust", "trust the project for this run, so that its hooks and MCP servers run")
    add("-v", "--version", action="version", version=f"lsp-agent {__version__}")
    for name, values in _ACCEPTED.items():
        if values:
            add(name, nargs=values, help=argparse.SUPPRESS)
        else:
            switch(name, argparse.SUPPRESS)


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not 0 < (value := kind(text)) < 1e15:
            raise ValueError(text)
        return value

    return positive_number


def _uuid(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a UUID. Generate one with `uuidgen`")
    return text

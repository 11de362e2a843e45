"""Changes of format 1. They take whatever appeared during a command for the command's own work."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lsp_agent.log.entries import Change, Command, Prompt, Record, Result, Rewind
from lsp_agent.log.log import Log

UNTRUSTED = "an older version of lsp-agent recorded it, and a command may have moved it in or got it from git"
UNSURE = (
    "Because an older version of lsp-agent recorded these commands, and could not tell files they created "
    "from files they moved or pulled"
)
MOVES = re.compile(r"\b(mv|move|rename|rsync)\b|\.git(ignore)?\b")
GIT_VERBS = r"pull|switch|merge|rebase|cherry-pick|am|revert|reset|stash|checkout(?! (-- |\.))"
BRINGS = re.compile(rf"\b(git|gh)\b[^;&|\n\"']*?\s({GIT_VERBS})(?![\w-])")


def changes_since(log: Log, first: int) -> list[Record[Change]]:
    """An old command's entry is given `sources`, and what is not safe to take back becomes `lost`."""
    records = [record for record in log.all(Change) if record.id >= first]
    old = [record.id for record in records if not record.entry.by]
    if not old:
        return records
    commands = dict(_commands(log, first, old[-1]))
    return [
        Record(record.id, _with_caution(record.entry, commands[record.id]))
        if record.id in commands
        else record
        for record in records
    ]


def _commands(log: Log, first: int, last: int) -> Iterator[tuple[int, str]]:
    """For each change that may be a command's, the commands. A subagent's last as long as it does."""
    running: dict[str, str] = {}
    for record in log.get(range(first, last + 1)):
        match entry := record.entry:
            case Command():
                running[entry.call_id] = f"{running.get(entry.call_id, '')}\n{entry.text}"
            case Result():
                running.pop(entry.call_id, None)
            case Prompt() | Rewind():
                running.clear()
            # Only a tool's change is known by its text alone.
            case Change() if running and not any(str(f["before"]).startswith("text:") for f in entry.files):
                yield record.id, "".join(running.values())


def _with_caution(entry: Change, command: str) -> Change:
    """A deletion beside a move is still taken back, since that destroys nothing."""
    moves, brings = MOVES.search(command), BRINGS.search(command)
    files = [
        file | {"after": None, "lost": UNTRUSTED}
        if not (file["lost"] or file["moved_from"]) and (brings or (moves and file["after"]))
        else file
        for file in entry.files
    ]
    return replace(entry, files=files, sources={})

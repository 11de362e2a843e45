"""What code can keep through a compaction, listed from the log and never left to a summary."""

from pathlib import Path

from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Change, Command, Note, Plan, Record, SkillUse
from lsp_agent.log.log import Log
from lsp_agent.system.files import shown

_COMMANDS = 10


def changed_files(log: Log) -> list[Path]:
    """The files that differ from how the conversation found them, the latest change first."""
    found: dict[str, str | None] = {}
    now: dict[str, str | None] = {}

    def note(path: str, before: str | None, after: str | None) -> None:
        found.setdefault(path, before)
        now.pop(path, None)
        now[path] = after

    for record in log.all(Change):
        for change in record.entry.files:
            if origin := change["moved_from"]:
                note(origin, "here", None)
                note(change["path"], None, "here")
            elif not change["lost"]:
                note(change["path"], change["before"], change["after"])
    return [Path(path) for path in reversed(now) if now[path] != found[path]]


def work_note(log: Log, root: Path, characters: int) -> list[Note]:
    """The changed files and the recent commands."""
    names = [shown(path, root) for path in changed_files(log)]
    listed: list[str] = []
    for name in names:
        if (characters := characters - len(name) - 2) < 0:
            listed.append(f"and {len(names) - len(listed)} more")
            break
        listed.append(name)
    lines = [f"Files changed so far, the latest first: {', '.join(listed)}"] if names else []
    if commands := log.live(Command)[-_COMMANDS:]:
        lines += ["Recent commands:", *(f"$ {first_line(record.entry.text, 200)}" for record in commands)]
    return [Note("\n".join(lines), "work")] if lines else []


def plan_note(log: Log) -> list[Note]:
    return [
        Note(f"The plan that the user approved:\n\n{record.entry.text}", "plan")
        for record in log.live(Plan)[-1:]
    ]


def skills_in_use(log: Log) -> list[Record[SkillUse]]:
    """The latest use of each skill, the latest first."""
    latest: dict[str, Record[SkillUse]] = {}
    for record in reversed(log.live(SkillUse)):
        latest.setdefault(record.entry.name, record)
    return list(latest.values())


def skill_note(use: Record[SkillUse], whole: bool) -> Note:
    body = f":\n\n{use.entry.text}" if whole else f". Recall with id {use.id} returns its instructions."
    return Note(f"The skill {use.entry.name} is in use{body}", f"skill:{use.entry.name}")

"""Carries out a rewind, in the chat and in the files."""

from pathlib import Path

from lsp_agent.log.entries import Command, Note, Rewind
from lsp_agent.session.forking import BEFORE_FORK
from lsp_agent.session.session import Session
from lsp_agent.workspace.report import Report

BEYOND_REACH = (
    "Not restored: changes that commands made outside the project, to git-ignored build output, to git's "
    "index and history, or while lsp-agent was being killed. Changes from a pull or a checkout are also "
    "kept."
)
IMPORTED_UP_TO = "imported up to"  # A choice: the last entry that came from Claude Code.
_BEFORE_IMPORT = "Changes made by Claude Code are not undone: lsp-agent has no checkpoints for them."
_STILL_CHANGED = (
    "Work in Claude Code that is no longer in this conversation may have changed files. "
    "Read a file again before you rely on it."
)


async def go_back(session: Session, rewind: Rewind) -> tuple[int, Report, list[str]]:
    """Returns the rewind's entry, what happened to the files, and that in words for the user."""
    state, changes = session.agent.state, session.changes
    session.agent.close_open_calls()
    await session.checkout.checkpoints.catch_up()  # What a job has done so far is no part of the rewind.
    report, told = Report(session.cwd), list[str]()
    left = dict.fromkeys(Path(change.path) for change in changes.since(rewind.first) if not change.lost)
    checks = session.checks.own()
    is_imported = rewind.first <= state.log.choice(IMPORTED_UP_TO, 0)
    state.window.append(rewind)
    number = state.log.last_id
    try:
        if rewind.code:
            report, told = await changes.rewind(rewind.first, number)
            left = dict.fromkeys(path for paths in report.left.values() for path in paths if path in left)
            if any(record.id > rewind.first for record in state.log.all(Command)):
                told.append(BEYOND_REACH)
            if rewind.first <= state.log.choice("forked at", 0):
                told.append(BEFORE_FORK)
            if is_imported:
                told.append(_BEFORE_IMPORT)
    finally:
        note = ""
        if report.touched and not rewind.chat:
            names = report.names(report.touched)
            note = f"The user put these files back as they were earlier. Read them again: {names}."
        elif left and rewind.chat and state.window.items:
            note = f"Work that is no longer in this conversation changed these files: {report.names(left)}."
        if note:
            state.window.append(Note(note))
        if is_imported and rewind.chat and state.window.items:
            state.window.append(Note(_STILL_CHANGED))
        if rewind.chat:
            state.instructions.forget_touches()
            session.redraw()
    if gone := [check.name for entry, check in checks.items() if entry not in session.checks.own()]:
        told.append(
            "These checks are no longer enforced, because the prompts that set them were rewound: "
            f"{', '.join(gone)}."
        )
    return number, report, told

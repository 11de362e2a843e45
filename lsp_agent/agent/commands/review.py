"""Keeping and reverting the changes under review."""

from pathlib import Path

from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, fenced
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Output, ReviewChanged
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.system.text import head_and_tail
from lsp_agent.workspace.review import ReviewFile

_SHOWN_HUNK = 2000  # Characters.
_SHOWN_FILES = 50


async def keep_changes(current: Current, hunk: str | None, path: Path | None) -> None:
    await current.conversation.changes.review.keep(hunk, path)
    current.project.emit(ReviewChanged())


async def revert_changes(current: Current, hunk: str | None, path: Path | None) -> None:
    reverted = await current.conversation.changes.review.revert(hunk, path)
    current.conversation.changes.record(reverted.changes)
    current.project.emit(ReviewChanged())
    if reverted.problems:
        raise UserError("\n".join(["Still under review:", *reverted.problems]))


async def _under_review(current: Current) -> list[ReviewFile]:
    if not current.project.options.editor:
        raise UserError(
            "Changes are reviewed in an editor. Here, `/rewind 1 code` takes back the last turn's."
        )
    return await current.conversation.changes.review.files()


async def changes_command(call: Invocation) -> Output:
    project = call.current.project
    files = await _under_review(call.current)
    parts = []
    for file in files[:_SHOWN_FILES]:
        parts.append(f"**{file.status.title()}** {code(shown(file.path, project.root))}")
        for hunk in file.hunks:
            lines = [f"-{line}" for line in hunk.removed] + [f"+{line}" for line in hunk.added]
            parts.append(f"Hunk {code(hunk.id)}, line {hunk.line + 1}")
            parts += [fenced(head_and_tail("\n".join(lines), _SHOWN_HUNK), "diff")] if lines else []
    if len(files) > _SHOWN_FILES:
        parts.append(f"And {len(files) - _SHOWN_FILES} more files.")
    offers = [Offer("Keep all", "/keep"), Offer("Revert all", "/revert")] if files else []
    return call.output("\n\n".join(parts) or "No change is under review.", offers)


async def _chosen(call: Invocation) -> tuple[str | None, Path | None]:
    project = call.current.project
    if not (files := await _under_review(call.current)):
        raise UserError("No change is under review. `/rewind 1 code` takes back an earlier turn's.")
    if call.argument in ("", "all"):
        return None, None
    if any(hunk.id == call.argument for file in files for hunk in file.hunks):
        return call.argument, None
    if (path := project.path(call.argument)) in [file.path for file in files]:
        return None, path
    raise call.usage("/changes lists the hunks and files.")


async def keep_command(call: Invocation) -> Output:
    await keep_changes(call.current, *await _chosen(call))
    return call.output(f"Kept {code(call.argument) or 'every change'}.")


async def revert_command(call: Invocation) -> Output:
    await revert_changes(call.current, *await _chosen(call))
    return call.output(f"Reverted {code(call.argument) or 'every change'}.")

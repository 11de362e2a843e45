"""Keeping and reverting the changes under review."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.api.events import Notice, Offer, Output, Question, ReviewChanged
from lsp_agent.api.files import ReviewFile
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, fenced, plain
from lsp_agent.log.entries import Change
from lsp_agent.session.changes.freed import Freed
from lsp_agent.session.changes.other_changes import after
from lsp_agent.session.changes.review import ChosenHunks
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown, typed_path
from lsp_agent.system.text import head_and_tail
from lsp_agent.workspace.report import Report
from lsp_agent.workspace.review import LISTED, extent, listing_mark

_SHOWN_HUNK = 2000  # Characters.
_SHOWN_FILES = 50
_SHOWN_HUNKS = 20  # In one file.
_SHOWN_DIFFS = 50_000  # Characters in all. Later files are listed without their hunks.
_NOTHING = "No change is under review."
_REWIND = "`/rewind 1 code` undoes the last turn's changes, even if you kept them."
_FREED = "This conversation's checkpoints were freed by `lsp-agent prune`."
_ALLOWED = "allowed"
_BEYOND_REACH = (
    "Changes that commands made outside the project or to git-ignored build output are not reverted."
)


async def keep_changes(session: Session, hunk: str | None, path: Path | None) -> None:
    await _keep(session, await session.changes.review.choose(hunk, path))


async def revert_changes(session: Session, hunk: str | None, path: Path | None) -> None:
    """For a key or a button. Says nothing where the user sees all that happened."""
    choice = await session.changes.review.choose(hunk, path)
    told, offers, report = await _revert(session, choice, everything=not (hunk or path))
    if not (hunk or path) or report.deleted or report.moves or report.cautions:
        session.emit(
            Notice(" ".join(told), "warning" if report.left or report.cautions else "info", "revert", offers)
        )


async def _keep(session: Session, choice: ChosenHunks) -> None:
    await session.changes.review.keep(choice, with_allowed=not choice.by_name)
    session.emit(ReviewChanged())


async def _revert(
    session: Session, choice: ChosenHunks, everything: bool
) -> tuple[list[str], list[Offer], Report]:
    if choice.unsaved_typing and not await _may_remove_typing(session, choice):
        return ["Nothing was reverted."], [], Report(session.cwd)
    report, number = await session.changes.revert(choice)
    if report.left:
        undo = ["/undo restores the changes that were reverted."] if report.touched else []
        raise UserError(
            "\n".join([*report.done(), *report.cautions, *undo, "Still under review:", *report.problems()])
        )
    if everything:
        report.miss(choice.missed)
    lead = f"Reverted {_extent(choice)}." if choice.ids else _NOTHING
    offers = [Offer("Undo", f"/undo revert {number}")] if number else []
    reminder = [_BEYOND_REACH] if everything and report.of_commands else []
    if everything and (staying := [file for file in choice.allowed if file.path not in choice.paths]):
        reminder.append(_about_allowed(staying, session.cwd))
        offers.append(_revert_allowed(staying))
    return [lead, *report.done(), *report.problems(), *report.cautions, *reminder], offers, report


def _about_allowed(files: Sequence[ReviewFile], root: Path) -> str:
    names = Report(root).names(file.path for file in files)
    return (
        f"Edits that you allowed are not under review: {extent(files)} ({names}). To revert them, "
        f"use /revert FILE or /revert {_ALLOWED}."
    )


def _revert_allowed(files: Sequence[ReviewFile]) -> Offer:
    return Offer(f"Revert allowed edits ({extent(files)})", f"/revert {listing_mark(files)}")


async def _may_remove_typing(session: Session, choice: ChosenHunks) -> bool:
    names = Report(session.cwd).names(choice.unsaved_typing)
    question = Question(
        "",
        "tool",
        f"Revert your unsaved typing in {names} too?",
        "You typed inside the agent's change, so reverting it removes your text. /undo brings it back.",
    )
    answer = await session.ask(question)
    return bool(answer and answer.choice != "deny")


def _extent(choice: ChosenHunks) -> str:
    return extent([*choice.files, *choice.allowed], choice.ids)


async def _everything(session: Session) -> ChosenHunks:
    if not session.options.editor:
        raise UserError(
            "Reviewing changes needs an editor. To undo the last turn's changes, use `/rewind 1 code`."
        )
    return await session.changes.review.choose()


@command("", "List the changes under review")
async def changes_command(call: Invocation) -> Output:
    return _listing(call, await _everything(call.session))


def _listing(call: Invocation, choice: ChosenHunks, lead: Sequence[str] = ()) -> Output:
    root, files = call.session.cwd, choice.files
    parts = [*lead, f"Under review: {extent(files)}." if files else _NOTHING]
    room = _SHOWN_DIFFS
    for file in files[:_SHOWN_FILES]:
        parts += (described := _described(file, root, _SHOWN_HUNKS if room > 0 else 0))
        room -= sum(map(len, described))
    if len(files) > _SHOWN_FILES:
        parts.append(f"And {len(files) - _SHOWN_FILES} more files.")
    missed = Report(root)
    missed.miss(choice.missed)
    parts += map(plain, missed.warnings())
    offers = [
        Offer(f"{name.title()} all ({extent(files)})", f"/{name} {listing_mark(files)}")
        for name in (("keep", "revert") if files else ())
    ]
    if choice.allowed:
        parts.append(plain(_about_allowed(choice.allowed, root)))
        offers.append(_revert_allowed(choice.allowed))
    return call.output("\n\n".join(parts), offers)


def _described(file: ReviewFile, root: Path, most: int) -> list[str]:
    origin = f" from {code(shown(file.moved_from, root))}" if file.moved_from else ""
    parts = [f"**{file.status.title()}** {code(shown(file.path, root))}{origin}"]
    for hunk in file.hunks[:most]:
        lines = [f"-{line}" for line in hunk.removed] + [f"+{line}" for line in hunk.added]
        parts.append(f"Hunk {code(hunk.id)}, line {hunk.line + 1}")
        parts += [fenced(head_and_tail("\n".join(lines), _SHOWN_HUNK), "diff")] if lines else []
    if (rest := len(file.hunks) - most) > 0:
        parts.append(f"{rest:,}{' more' * bool(most)} {'hunk is' if rest == 1 else 'hunks are'} not shown.")
    return parts


async def _chosen(call: Invocation) -> tuple[ChosenHunks, bool] | Output:
    """The hunks, and whether the user asked for all. A button whose list is out of date gets a new list."""
    session, argument = call.session, call.argument
    everything, review = await _everything(session), session.changes.review
    files = everything.files
    if everything.allowed and argument in (_ALLOWED, listing_mark(everything.allowed)):
        return await review.choose(allowed=True), True
    if argument.startswith(LISTED) and argument != listing_mark(files):
        return _listing(call, everything, ["Nothing was done: that list of changes is out of date."])
    is_all = argument in ("", "all") or argument.startswith(LISTED)
    if is_all and (files or everything.missed or everything.allowed):
        return everything, True
    if not (files or everything.allowed):
        freed = Freed.of(session.log).changes
        is_freed = freed and not after(session.log.all(Change), freed)
        raise UserError(f"{_NOTHING} {_FREED if is_freed else _REWIND}")
    if argument in everything.ids:
        return await review.choose(hunk=argument), False
    for root in dict.fromkeys((session.cwd, session.root)):  # What was merged is in the user's checkout.
        if (choice := await review.choose(path=typed_path(argument, root))).ids:
            return choice, False
    raise call.usage("/changes lists the hunks and files.")


@command("[HUNK | FILE]", "Keep changes under review")
async def keep_command(call: Invocation) -> Output:
    if isinstance(chosen := await _chosen(call), Output):
        return chosen
    await _keep(call.session, choice := chosen[0])
    return call.output(f"Kept {_extent(choice)}." if choice.ids else _NOTHING)


@command("[HUNK | FILE | allowed]", "Revert changes under review")
async def revert_command(call: Invocation) -> Output:
    if isinstance(chosen := await _chosen(call), Output):
        return chosen
    told, offers, _ = await _revert(call.session, *chosen)
    return call.output("\n\n".join(map(plain, told)), offers)

"""The changes under review, as the user is shown them and as the model is told what became of them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsp_agent.api.files import Hunk, ReviewFile
from lsp_agent.system.files import shown
from lsp_agent.system.text import digest, head_and_tail, split_lines
from lsp_agent.workspace.contents import text_of
from lsp_agent.workspace.edits import bare
from lsp_agent.workspace.history import History
from lsp_agent.workspace.hunks import Mark

NOTE_CHARS = 600
LISTED = "listed:"
REVERTED = "The user reverted"  # Begins each note on a revert.


@dataclass(frozen=True)
class ReviewNote:
    """For the model. The quote is a file's text, so it is sent only if every one of its paths may be read."""

    text: str
    quote: str = ""
    paths: Collection[str] = ()
    hunk: str = ""


def listed(views: Iterable[History]) -> list[ReviewFile]:
    """One for each path."""
    files: dict[Path, ReviewFile] = {}
    for view in views:
        if hunks := _hunks(view):
            origin = view.move.origin if view.move else None
            file = ReviewFile(view.path, "changed", origin, hunks)
            if earlier := files.get(view.path):
                file = replace(file, moved_from=origin or earlier.moved_from, hunks=[*earlier.hunks, *hunks])
            elif view.deleted or view.created:
                file = replace(file, status="deleted" if view.deleted else "created")
            files[view.path] = replace(file, status="moved") if file.moved_from else file
    return list(files.values())


def extent(files: Sequence[ReviewFile], ids: Collection[str] | None = None) -> str:
    """Such as "3 changes in 2 files", of these hunks or of all."""
    counts = [sum(ids is None or hunk.id in ids for hunk in file.hunks) for file in files]
    hunks, paths = sum(counts), sum(map(bool, counts))
    return f"{hunks:,} change{'s' * (hunks != 1)} in {paths:,} file{'s' * (paths != 1)}"


def listing_mark(files: Sequence[ReviewFile]) -> str:
    """An argument for `/keep` and `/revert` that stands for all changes, but only while they are these."""
    state = [(file.path, [(hunk.id, hunk.removed, hunk.added) for hunk in file.hunks]) for file in files]
    return LISTED + digest(ascii(state))[:8]


def _hunks(view: History) -> list[Hunk]:
    hunks = [Hunk(act.id, 0) for act in (view.move, view.mode) if act]
    if view.whole:
        removed = text_of(view.original) if view.deleted else None
        hunks.append(Hunk(view.whole, 0, bare(split_lines(removed or ""))))
    if text := view.text:
        hunks += [Hunk(m.id, m.start, bare(m.removed), bare(text.lines[m.start : m.end])) for m in text.marks]
    return hunks


def edit_notes(old: History, new: History, root: Path) -> list[ReviewNote]:
    """What the user did to the hunks between two moments."""
    if old is new or not (old.text and old.text.marks):
        return []
    if new.text is None:
        return [
            ReviewNote(
                f"The user deleted or moved {shown(old.path, root)} after you changed it.",
                hunk=old.text.marks[0].id,
            )
        ]
    notes, present = [], {mark.id: mark for mark in new.text.marks}
    whole_again = new.uncovered_since(old)
    for was in (mark for mark in old.text.marks if mark.part_of not in whole_again):
        if (mark := present.get(was.id)) is None:
            notes.append(_note("undid or rewrote", old, was, "Before your change it was", was.removed, root))
        elif (lines := bare(new.text.lines[mark.start : mark.end])) != bare(
            old.text.lines[was.start : was.end]
        ):
            notes.append(
                _note("edited" if mark.by_hand else "reformatted", old, mark, "It now reads", lines, root)
            )
    return notes


def overlap_notes(old: History, new: History, root: Path) -> list[ReviewNote]:
    """What a change by another conversation did to the hunks."""
    known = set(map(id, old.covered))
    return [
        ReviewNote(
            f"Another conversation {'undid' if each.undone else 'edited'} your change to "
            f"{shown(old.path, root)} at line {each.mark.start + 1}. Read the file again before you edit it.",
            hunk=each.hunk,
        )
        for each in new.covered
        if id(each) not in known
    ]


def revert_notes(view: History, ids: Collection[str], root: Path) -> list[ReviewNote]:
    name, marks = shown(view.path, root), {mark.id: mark for mark in (view.text.marks if view.text else ())}
    if view.created and view.reverted(ids).latest is None:
        return [ReviewNote(f"{REVERTED} your creation of {name}: it is gone.")]
    return [
        _note("reverted", view, marks[id], "The text there is again", marks[id].removed, root)
        if id in marks
        else ReviewNote(f"{REVERTED} your {view.describe(id)} of {name}.")
        for id in view.ids
        if id in ids
    ]


def _note(verb: str, file: History, mark: Mark, lead: str, lines: Sequence[str], root: Path) -> ReviewNote:
    text = f"The user {verb} your change to {shown(file.path, root)} at line {mark.start + 1}."
    if not lines:
        return ReviewNote(f"{text} The lines that you added are gone.", hunk=mark.id)
    return ReviewNote(
        text, f"{lead}:\n" + head_and_tail("\n".join(bare(lines)), NOTE_CHARS), file.names, mark.id
    )

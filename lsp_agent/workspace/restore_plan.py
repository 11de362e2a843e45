"""Decides what taking a file's changes back is to write, or why the file must be left alone."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown
from lsp_agent.workspace.contents import Content, FileChange, Stored, text_of
from lsp_agent.workspace.disk import occupied
from lsp_agent.workspace.formatting import wording
from lsp_agent.workspace.git import repository_root
from lsp_agent.workspace.history import SAME_LINES, History
from lsp_agent.workspace.origins import ONLY_COPY, original_changed
from lsp_agent.workspace.present import Files, Present
from lsp_agent.workspace.repository import is_merging

EDITED = "conflict: it was edited since, and is left as it is"
OVERWRITTEN = (
    "another conversation has since changed the same lines. Revert that conversation's change first, or "
    "edit the lines by hand"
)
MOVED = "another conversation has since moved it. Revert that conversation's move first"
UNSURE = "another conversation's command may have changed it instead. If not, use `/revert FILE`"
MAYBE_HOOKS = "a hook, rather than the command, may have changed it. If not, use `/revert FILE`"
MAYBE_USERS = "either you or a background command changed it. If it was the command, use `/revert FILE`"


@dataclass(eq=False)
class Target:
    """A file to take back. With `ids`, the user chose those hunks, and their own edits in them go too."""

    history: History
    ids: Collection[str] | None = None
    by_name: bool = False  # They chose this file or hunk, and not everything.
    # What came of it:
    seen: str | None = None  # The content that the file had.
    problem: str = ""
    parked: Path | None = None  # Its real place, while it waits under a temporary name.


@dataclass
class Step:
    target: Target
    view: History
    wanted: History
    present: Present
    disk: Stored | None = None  # What the file is to hold beneath an unsaved buffer.
    changes: list[FileChange] = field(default_factory=list)

    @property
    def moves(self) -> bool:
        """As text, because to Windows's `Path` names that differ only in case are equal."""
        return str(self.wanted.path) != str(self.view.path)

    @property
    def rewrites(self) -> bool:
        return self.view.changes_content and self.wanted.latest != self.view.latest


def plan(target: Target, files: Files, disk_too: bool) -> Step:
    """Raises `UserError` if the file is to be left alone, for now at least. Blocks."""
    view, present = files.view(target.history)
    ids = set(view.ids) if target.ids is None else target.ids
    step = Step(target, view, view.reverted(ids), present)
    _check_other_conversations(step, ids)
    if (view.blocked and view.whole in ids) or (view.conflict and target.ids is None):
        raise UserError(view.conflict)
    if target.ids is None and _holds_others_work(view):
        raise UserError(EDITED if view.created else SAME_LINES)
    if step.rewrites:
        _check_rewrite(step, files.root)
    if step.moves:
        _check_place(step.wanted.path, view.path, files.root)
    if present.unsaved and present.disk and step.wanted.latest is not None and disk_too:
        saved = target.history.followed(present.disk)
        wanted = saved.earlier
        if isinstance(wanted, Stored) and wanted != present.disk and not _holds_others_work(saved):
            step.disk = wanted
    return step


def _check_other_conversations(step: Step, ids: Collection[str]) -> None:
    view = step.view
    if view.parts.intersection(ids) or (view.overwritten and step.target.ids is None):
        raise UserError(OVERWRITTEN)
    if view.taken_from and (step.moves or (step.rewrites and step.wanted.latest is None)):
        raise UserError(MOVED)
    if (view.unsure or view.maybe_users or view.maybe_hooks) and ids and not step.target.by_name:
        raise UserError(UNSURE if view.unsure else MAYBE_USERS if view.maybe_users else MAYBE_HOOKS)


def _check_rewrite(step: Step, root: Path) -> None:
    view, present, wanted = step.view, step.present, step.wanted.latest
    if view.latest is None:
        _check_place(view.path, None, root)
    elif isinstance(wanted, str) and isinstance(present.disk, Stored) and present.disk.decoded:
        present.disk.decoded.encode(wanted)  # Raises if the file's encoding cannot hold it.
    if view.merging and _has_markers(wanted) and not _has_markers(view.latest):
        top = repository_root(view.path)
        if not (top and is_merging(top)):
            raise UserError("that would bring back the conflict markers of a finished merge")
    if wanted is not None:
        return
    if original := original_changed(view.copy_of):
        raise UserError(f"{ONLY_COPY} {shown(original, root)} held")
    if present.unsaved and present.disk:
        known = _words(present.buffer) | _words(view.last_saved)
        if not _words(present.disk) <= known:
            raise UserError("the file on disk has text that its unsaved buffer lacks. Save or reload it")


def _check_place(path: Path, source: Path | None, root: Path) -> None:
    if real(path.parent) != path.parent:
        raise UserError("its folder was replaced by a symbolic link")
    is_empty_folder = path.is_dir() and not path.is_symlink() and not any(path.iterdir())
    blockers = [path] if occupied(path, source or path) and not is_empty_folder else []
    blockers += [folder for folder in path.parents if folder.is_file()]
    if blockers:
        raise UserError(f"conflict: another file is now at {shown(blockers[0], root)}")


def _holds_others_work(view: History) -> bool:
    """Whether taking everything back would take somebody's edits along, or leave only those of a new file."""
    return view.blocked or bool(view.by_hand() or view.parts) or (view.created and view.earlier is not None)


def _has_markers(content: Content) -> bool:
    return "\n<<<<<<< " in f"\n{text_of(content)}"


def _words(content: Content) -> set[str]:
    return set(wording([text_of(content) or ""]))

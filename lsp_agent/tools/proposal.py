"""Changes to text files, from the preview to the result. Shared by the tools that edit."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path

from lsp_agent.api.files import TextChange
from lsp_agent.log.seen import ALL, Spans, version
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real
from lsp_agent.system.languages import is_notebook
from lsp_agent.system.text import digest, head_and_tail, split_lines
from lsp_agent.tools.base import Outcome, Scope, Written
from lsp_agent.tools.facts import REREAD, held
from lsp_agent.tools.new_errors import ErrorWatch
from lsp_agent.tools.notebook import notebook_in, refuse_broken
from lsp_agent.tools.paths import may_show, name_of
from lsp_agent.tools.placeholders import refuse_placeholders
from lsp_agent.workspace.checkpoints import uninterrupted
from lsp_agent.workspace.diff import differences, merge
from lsp_agent.workspace.edits import keep_line_ends, unified_diff

AMENDED = "The user amended your proposal first."
AMENDMENT_CHARS = 6000
Transform = Callable[[str | None], str]


def onto_latest(change: TextChange, scope: Scope) -> Transform:
    """Make a change that was worked out earlier, around whatever has been typed since."""

    def transform(latest: str | None) -> str:
        gone = latest is None and change.before is not None
        merged = None if gone else merge(change.before or "", latest or "", change.after or "")
        if merged is None:
            raise held(
                f"The same lines of {name_of(change.path, scope)} changed meanwhile. Read it again.", REREAD
            )
        return merged

    return transform


def _unread_after(change: TextChange, scope: Scope) -> Spans:
    """Where the lines or cells that the model has not read are now."""
    if not change.before or not (unread := scope.unread.get(change.path)):
        return ()
    if not is_notebook(change.path):
        regions = differences(split_lines(change.before), split_lines(change.after or ""))
    elif (old := notebook_in(change.path, change.before)) and (new := notebook_in(change.path, change.after)):
        regions = differences(*([repr(cell) for cell in each.cells] for each in (old, new)))
    else:
        return ALL

    def moved(line: int, is_last: bool) -> int:
        region = next((each for each in reversed(regions) if each.start < line), None)
        if region and line <= region.end:
            return max(region.new_end, region.new_start + 1) if is_last else region.new_start + 1
        return line + region.new_end - region.end if region else line

    return [(moved(first, False), moved(last, True)) for first, last in unread]


class Proposal:
    def __init__(self, scope: Scope, transforms: Mapping[Path, Transform]) -> None:
        self._scope = scope
        self._paths = list(transforms)
        self._transforms = {real(path): self._checked(path, each) for path, each in transforms.items()}
        self._previewed: list[TextChange] = []

    def _checked(self, path: Path, transform: Transform) -> Transform:
        def checked(text: str | None) -> str:
            new = transform(text)
            refuse_placeholders(new, text or "", outcome=f"{name_of(path, self._scope)} was not changed.")
            refuse_broken(path, text, new)
            return new

        return checked

    async def preview(self) -> list[TextChange]:
        changes, coming = [], self._scope.coming
        for path, transform in self._transforms.items():
            text = coming[path] if path in coming else await self._scope.workspace.read(path)
            changes.append(TextChange(path, text, await asyncio.to_thread(transform, text)))
        self._previewed = changes
        return changes

    async def run(self, amended: str | None) -> Outcome:
        scope, transforms, note = self._scope, self._transforms, ""
        # A yes to a change is no yes to showing the file, nor what the user types into it.
        private = {real(path) for path in self._paths if not may_show(path, scope)}
        if amended is not None and len(transforms) == 1:
            [proposed] = self._previewed or await self.preview()
            amended = keep_line_ends(proposed.after or "", amended)
            if amended != proposed.after:
                transforms = {
                    proposed.path: onto_latest(TextChange(proposed.path, proposed.before, amended), scope)
                }
                note = f"\n{AMENDED} Keep their changes"
                if private:
                    note += ". They are not shown, as the file is private."
                else:
                    change = TextChange(proposed.path, proposed.after, amended)
                    diff = unified_diff(change, scope.workspace.root).rstrip("\n")
                    note += f":\n{head_and_tail(diff, AMENDMENT_CHARS)}"
        errors = ErrorWatch(scope)
        await errors.begin([path for path in transforms if path not in private])
        if len(transforms) > 1:
            await self.preview()  # A file that cannot take its change is found before any is written.
        changes: list[TextChange] = []
        try:
            for path, transform in transforms.items():
                changes.append(await uninterrupted(self._apply(path, transform, path in private)))
        except UserError as error:
            if not changes:
                raise
            return Outcome(f"{error}\nOnly part was done. {self._summary(changes)}", is_error=True)
        seen = {
            change.path: version(digest(change.after or ""), _unread_after(change, scope))
            for change in changes
            if not change.before or scope.seen.get(change.path) == digest(change.before)
            if not (note and private)
        }
        edits = [change for change in changes if change.path not in private]
        return Outcome(self._summary(changes) + note + await errors.report(edits), seen=seen, edits=edits)

    async def _apply(self, path: Path, transform: Transform, private: bool) -> TextChange:
        change, record = await self._scope.checkpoints.record_change(path, transform)
        if change.before != change.after:
            self._scope.changed([record])
            self._scope.wrote(Written(change, private))
        return change

    def _summary(self, changes: list[TextChange]) -> str:
        def verb(change: TextChange) -> str:
            return (
                "Created"
                if change.before is None
                else "Edited"
                if change.before != change.after
                else "No change to"
            )

        return " ".join(f"{verb(change)} {name_of(change.path, self._scope)}." for change in changes)

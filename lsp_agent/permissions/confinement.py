"""The settings that no rule or mode can lift: staying inside the workspace, and never asking."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.files import real


def confined(
    verdict: Verdict, call: Call, source: SettingsSource, free_folders: Callable[[], Sequence[Path]]
) -> Verdict:
    """`free_folders` hold memories and skills, which may be read wherever they are."""
    settings = source.current()
    inside = [source.root, *settings.additional_directories]
    reason = None
    if settings.writes_stay_inside:
        changed = (*call.writes, *call.removes, *verdict.writes)
        if path := _outside(changed, inside):
            reason = f"{path} is outside the workspace, and blockWritesOutsideWorkingDirectories is set."
        elif set(map(real, changed)) & set(map(real, source.files())):
            reason = "Settings files cannot be changed while blockWritesOutsideWorkingDirectories is set."
    if (
        settings.reads_stay_inside
        and not call.is_own_note
        and (path := _outside(call.reads, [*inside, *free_folders()]))
    ):
        reason = f"{path} is outside the workspace, and blockReadsOutsideWorkingDirectories is set."
    verdict = replace(verdict, unvouched=False) if reason else verdict
    if not reason and settings.never_asks and verdict.decision == "ask":
        reason = f"{verdict.reason} With denyInsteadOfPrompting, what would ask is refused."
    if reason and verdict.decision != "deny":
        return replace(verdict, decision="deny", reason=reason, suggestion=())
    return verdict


def _outside(paths: Sequence[Path], folders: Sequence[Path]) -> Path | None:
    return next(
        (path for path in paths if not any(real(path).is_relative_to(real(f)) for f in folders)), None
    )

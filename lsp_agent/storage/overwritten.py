"""Copies of files as they were on disk before an editor saved unsaved typing over them."""

from pathlib import Path

FOLDER = "overwritten"


def old_copies(project_data: Path, cutoff: float) -> list[Path]:
    """Those that were last made before that time."""
    folder = project_data / FOLDER
    return [] if folder.is_symlink() else [each for each in folder.glob("*") if _is_old(each, cutoff)]


def _is_old(copy: Path, cutoff: float) -> bool:
    try:
        return copy.is_file() and copy.lstat().st_mtime <= cutoff
    except OSError:
        return False

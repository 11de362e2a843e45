"""Makes a merge's changes the way that changes are taken back: by taking back their reverse."""

from collections.abc import Sequence
from pathlib import Path

from lsp_agent.workspace.contents import ContentStore, FileChange, Update
from lsp_agent.workspace.ledger import summed_up
from lsp_agent.workspace.present import Files
from lsp_agent.workspace.restore_plan import Target


def targets_for(updates: Sequence[Update], store: ContentStore, files: Files) -> list[Target]:
    """Blocks."""
    reverse = []
    for update in reversed(updates):
        if update.before != update.after:
            wanted, present = store.put([update.after, update.before])
            reverse.append(FileChange(str(update.path), wanted, present))
        if update.moved_from:
            reverse.append(FileChange(str(update.moved_from), None, None, str(update.path)))
    return [Target(history) for history in summed_up(reverse, store, files).files]


def vacated_folders(updates: Sequence[Update], top: Path) -> set[Path]:
    """Those that go too, once they are empty."""
    gone = (update.moved_from or update.path for update in updates if update.moved_from or not update.after)
    return {folder for path in gone for folder in path.parents if top in folder.parents}

"""Changes whose checkpoints are gone, because `lsp-agent prune` freed them or the store was deleted."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from lsp_agent.log.entries import Choice
from lsp_agent.log.log import Log
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.contents import NOT_STORED, ContentStore, FileChange

FREED = "its checkpoint was freed by lsp-agent prune, so the file is left as it is"
_KEY = "checkpoints freed"


class Freed(NamedTuple):
    """How much of a conversation's log has been pruned. Both are entry ids."""

    changes: int = 0  # The changes up to this one cannot be taken back.
    review: int = 0  # Nothing up to this one is under review.

    @classmethod
    def of(cls, log: Log) -> "Freed":
        return cls(*log.choice(_KEY, ()))

    def entry(self) -> Choice:
        return Choice(_KEY, list(self))


def unrestorable(
    changes: Sequence[FileChange], freed: Iterable[FileChange], store: ContentStore
) -> dict[str, str]:
    """The paths that must be left alone when these changes are taken back, with the reason. Blocks.

    Taking back only some of a file's changes could mix two versions. It could also delete a file that seems
    new only because its earlier deletion is gone.
    """
    own = [change for change in changes if not (change.lost or change.by_other)]
    ids = [{id for id in (change.before, change.after, change.saved) if id} for change in own]
    reasons = {}
    with suppress(UserError):  # If the store has failed, each change reports that.
        missing = store.missing(set[str]().union(*ids))
        reasons = {change.path: NOT_STORED for change, each in zip(own, ids, strict=True) if each & missing}
    reasons |= {change.path: FREED for change in freed if not change.lost}
    moves = [(change.moved_from, change.path) for change in changes if change.moved_from]
    while linked := [move for move in moves if (move[0] in reasons) != (move[1] in reasons)]:
        for source, target in linked:
            reasons[source] = reasons[target] = reasons.get(source) or reasons[target]
    return reasons

"""What the user has let one project do. Kept in the user's data folder, where no repository can write."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from lsp_agent.settings.values import Settings
from lsp_agent.system.files import write_atomic
from lsp_agent.system.folders import project_folder


class Grants:
    """A set of wishes, stored as digests because a wish may hold a token."""

    def __init__(self, root: Path) -> None:
        self.path = project_folder(root) / "trust.json"
        self._digests: set[str] = set()

    def load(self) -> None:
        try:
            self._digests = set(json.loads(self.path.read_bytes()))
        except (OSError, ValueError, TypeError):
            self._digests = set()

    def __contains__(self, wish: str) -> bool:
        return _digest(wish) in self._digests

    def add(self, wishes: Iterable[str]) -> None:
        self.load()
        digests = self._digests.union(map(_digest, wishes))
        write_atomic(self.path, json.dumps(sorted(digests)).encode(), private=True)

    def clear(self) -> None:
        self._digests.clear()
        self.path.unlink(missing_ok=True)


def _digest(wish: str) -> str:
    return hashlib.sha256(wish.encode("utf-8", "surrogatepass")).hexdigest()


def listed(wish: str) -> str:
    """A wish as one line of the question, in which a line break or an escape code cannot hide anything."""
    return "- " + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in wish)


def guards_off(settings: Settings) -> str:
    """The warning for a project whose guards wait for trust. Empty if none does."""
    if not (events := " and ".join(dict.fromkeys(hook.event for hook in settings.untrusted_guards))):
        return ""
    return f"The project's {events} hooks do not run until you trust it, so they cannot block anything."

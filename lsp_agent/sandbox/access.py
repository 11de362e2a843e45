"""What one command may reach, as the rules and the user have decided, and what it was kept from."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from lsp_agent.sandbox.confinement import Setup
from lsp_agent.sandbox.scan import Kind

Why = Literal[
    "hidden",  # A secret, or a file under a rule.
    "private",  # It lies in a folder that is hidden as a whole.
    "protected",
    "placeholder",  # It is protected and does not exist, so an empty folder holds its name.
    "read-only",
    "not replaced",  # Git had to rewrite it, and it is hidden or protected.
    "discarded",  # It was written, but to a private folder.
    "set aside",  # It was made though it is protected, and has been renamed.
    "appeared",  # It is protected and new, and either the user or a background job made it.
]


@dataclass(frozen=True)
class Blocked:
    path: Path
    why: Why


class GuardedFiles(Protocol):
    @property
    def key(self) -> Hashable:
        """While this is equal, so are the answers of `classify`."""

    @property
    def named(self) -> Sequence[Path]:
        """The files and folders that rules name, wherever they are."""

    def classify(self, path: str) -> Kind | None: ...

    def is_under_rule(self, path: Path) -> bool:
        """Whether more than its name hides it."""

    def may_appear(self, path: Path) -> bool:
        """Whether only a check protects it. Such a new file is left to the check, and not set aside."""

    def moved(self, secrets: Sequence[tuple[Path, Path]]) -> None:
        """Hidden files have gone to these places with their folder, and must stay hidden."""


class History(Protocol):
    """The backup of the git folders that commands can write to."""

    @property
    def protected(self) -> Sequence[Path]:
        """Files that it has no copy of."""

    async def check(self, command: str = "", folders: Sequence[Path] = ()) -> str:
        """Repairs and backs up. Tells the user of any damage, and returns what to tell the model."""

    def expose(self, owner: object) -> None: ...

    def release(self, owner: object) -> None: ...


@dataclass(frozen=True)
class Access:
    setup: Setup
    workspace: Sequence[Path]  # The root comes first.
    readable: Sequence[Path]
    writable: Sequence[Path]
    guarded: GuardedFiles
    denied_variables: Sequence[str]
    report: Callable[[Sequence[Blocked]], str]  # Tells the user, and returns what to tell the model.
    history: History | None = None  # Only where commands may write.

"""What a tool is. A call is prepared, judged, perhaps shown to the user, and only then run."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from lsp_agent.permissions.call import Call
from lsp_agent.system.json import Json
from lsp_agent.workspace.checkpoints import Checkpoints, FileChange
from lsp_agent.workspace.protocol import TextChange, Workspace


@dataclass(frozen=True)
class Outcome:
    """What a call produced. The log keeps `text` whole; the window caps it to its head and tail."""

    text: str
    is_error: bool = False
    images: Sequence[Json] = ()  # Image blocks of the Messages API.
    seen: Mapping[Path, str] = field(default_factory=dict)  # Digests of files as the model now knows them.


@dataclass(frozen=True)
class Action:
    """A call that is ready to run. Preparing one changes nothing."""

    title: str
    call: Call
    # The argument is the user's own version of a one-file proposal or a plan, if they amended it.
    run: Callable[[str | None], Awaitable[Outcome]]
    # Called only after the rules let the file be read, so that a failed match gives nothing away.
    preview: Callable[[], Awaitable[Sequence[TextChange]]] | None = None


@dataclass(frozen=True)
class Scope:
    """What one call may use."""

    call_id: str
    workspace: Workspace
    checkpoints: Checkpoints
    result_bytes: int  # A result up to this size reaches the model whole.
    seen: Mapping[Path, str]
    readable: Callable[[Path], bool]  # May a search show this file? No for denied and secret ones.
    progress: Callable[[str], None]  # Live output for the user.
    changed: Callable[[Sequence[FileChange]], None]  # Report each change, even if the call then fails.
    # Whether the rules found that the call changes nothing. Known once it runs.
    read_only: Callable[[], bool] = lambda: False
    reads_are_hooked: Callable[[], bool] = lambda: False  # A hook might refuse or redact a Read.


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def schema(self) -> Json: ...

    @property
    def parallel(self) -> bool:
        """Whether calls may run beside their neighbours in a reply."""

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        """The arguments already fit `schema`. A `UserError`, here or later, becomes an error result."""


def describe(module_file: str) -> str:
    """A tool's description: the Markdown file beside its module."""
    return Path(module_file).with_suffix(".md").read_text(encoding="utf-8").strip()

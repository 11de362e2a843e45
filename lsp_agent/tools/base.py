"""What a tool is. A call is prepared, judged, perhaps shown to the user, and only then run."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lsp_agent.api.events import CallKind
from lsp_agent.api.files import TextChange
from lsp_agent.extensions.mcp.requests import Elicit, decline
from lsp_agent.log.seen import Spans
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.sandbox.access import Access
from lsp_agent.system.files import absolute_path, shown
from lsp_agent.system.json import Json
from lsp_agent.tools.facts import Explained, Facts, Heading, first_sentence
from lsp_agent.workspace.checkpoints import Checkpoints, FileChange, Later, at_once
from lsp_agent.workspace.protocol import Workspace


@dataclass(frozen=True)
class Outcome:
    """What a call produced. The log keeps `text` whole; the window caps it to its head and tail."""

    text: str
    is_error: bool = False
    images: Sequence[Json] = ()  # Image blocks of the Messages API.
    seen: Mapping[Path, str] = field(
        default_factory=dict
    )  # Files as the model now knows them: `seen.version`.
    edits: Sequence[TextChange] = ()  # Other files may use what these changed. Private files are left out.
    # The error is only an answer, like grep's "no match". Hooks and checks see an error, and the model none.
    is_answer: bool = False
    max_bytes: int = 0  # How much of it the model gets, if not the usual amount.
    total_lines: int = 0  # Of the file that was read.
    facts: Facts | None = None  # For the user, if `Tool.facts` could not tell them from the text.

    @classmethod
    def of_error(cls, error: Exception) -> "Outcome":
        return cls(str(error), is_error=True, facts=error.facts if isinstance(error, Explained) else None)


@dataclass(frozen=True)
class Written:
    change: TextChange
    private: bool = False  # Its text is not shown.
    moved: bool = False  # It came here unchanged.


@dataclass(frozen=True)
class Action:
    """A call that is ready to run. Preparing one changes nothing."""

    title: str
    call: Call
    # The argument is the user's own version of a one-file proposal or a plan, if they amended it.
    run: Callable[[str | None], Awaitable[Outcome]]
    # Called only after the rules let the file be read, so that a failed match gives nothing away.
    preview: Callable[[], Awaitable[Sequence[TextChange]]] | None = None
    restriction: Callable[[], Verdict | None] = lambda: None  # Its own ask or deny, on top of the rules.
    opaque: bool = False  # It may change files that it does not report.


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
    sandbox: Callable[[], Access | None] = lambda: None  # Where its command runs. Known once it runs.
    reads_are_hooked: Callable[[], bool] = lambda: False  # A hook might refuse or redact a Read.
    later: Later = at_once  # For work that the call's result does not depend on.
    unread: Mapping[Path, Spans] = field(default_factory=dict)  # Of the versions in `seen`.
    elicit: Elicit = decline  # Answers an MCP server's questions.
    wrote: Callable[[Written], None] = lambda _: None  # Report each file for the call's row, once it is done.
    # For a preview ahead of the call's turn: the texts that the reply's earlier edits will leave.
    coming: Mapping[Path, str | None] = field(default_factory=dict)


class Tool(ABC):
    """A tool declares its traits here, so that the code that runs calls need not know it by name."""

    name: str
    description: str
    schema: Json
    kind: CallKind = "other"
    label = ""  # What a call does, in plain words. By default, the tool's name.
    subject = ""  # The argument that follows the label in a title.
    is_timed = False  # Its row says how long it ran.
    parallel = False  # Its calls may run beside their neighbours in a reply.
    keeps_result = False  # Its result holds instructions, so it is not cleared as old output.
    only_reports = False  # Its result says what it did, and holds nothing that a hook might redact.
    has_long_arguments = False  # They are streamed as they are written, unchecked by the service.
    asks_user = False  # It puts a question of its own as it runs.
    # Schemas that cost no tokens: of more arguments, or of more limits on the listed ones.
    unlisted: Json = {}
    aliases: Mapping[str, Sequence[str]] = {}  # Other names for an argument. Case, `-` and `_` do not count.
    harmless: Sequence[str] = ()  # Arguments that pass unused. Any other unknown one is refused.
    checks_own_arguments = False  # It refuses unknown ones itself.
    takes_raw_arguments = False  # They are not renamed, converted or validated for it.

    def normalized(self, arguments: Json) -> Json:
        """Valid arguments with what they imply written out, for hooks and rules to judge."""
        return arguments

    @abstractmethod
    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        """The arguments already fit `schema`. A `UserError`, here or later, becomes an error result."""

    # How the user sees a call. These also serve stored calls, so the arguments may be anything.

    @classmethod
    def heading(cls, arguments: Json, root: Path) -> Heading:
        """Its title stands until the call is prepared."""
        subject, path = str(arguments.get(cls.subject) or ""), None
        if cls.subject.endswith("_path") and subject and subject.isprintable():
            subject = shown(path := absolute_path(subject, root), root)
        return Heading(f"{cls.label or cls.name} {subject}".strip(), cls.kind, path)

    @classmethod
    def facts(cls, arguments: Json, text: str, is_error: bool) -> Facts:
        """From what the model was told."""
        return Facts("failed", "failed", first_sentence(text)) if is_error else cls.success(arguments, text)

    @classmethod
    def success(cls, arguments: Json, text: str) -> Facts:
        return Facts()

    @classmethod
    def change_in(cls, arguments: Json, text: str) -> tuple[str | None, str] | None:
        """The text before and after, if the arguments tell. For a stored call that lacks its edits."""
        return None

    # How hooks see a call. They are written for Claude Code's tools.

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        """The tool's name and input."""
        if isinstance(path := arguments.get("file_path"), str):
            arguments = {**arguments, "file_path": str(absolute_path(path, root))}
        return self.name, arguments

    def with_hook_input(self, arguments: Json, update: Json) -> Json:
        """A whole set of arguments replaces the old one, so that a hook can take one away."""
        return update if update.keys() >= set(self.schema.get("required", ())) else arguments | update

    def hook_response(self, arguments: Json, outcome: Outcome) -> Any:
        path = {"filePath": arguments["file_path"]} if "file_path" in arguments else {}
        return {"success": not outcome.is_error, "content": outcome.text, **path}

    def hook_error(self, outcome: Outcome) -> str:
        return outcome.text

    def as_command(self, arguments: Json, root: Path) -> str | None:
        """The shell command that would do the same, which the hooks for `Bash` then guard."""
        return None

    def shows_output_of(self, arguments: Json) -> str | None:
        """The shell command whose output a call returns, which the hooks for `Bash` may then redact."""
        return None


def describe(module_file: str) -> str:
    """A tool's description: the Markdown file beside its module."""
    return Path(module_file).with_suffix(".md").read_text(encoding="utf-8").strip()

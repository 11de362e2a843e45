"""The parts that serve one project, whichever conversation is open."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from lsp_agent.agent.allowed_catalog import AllowedCatalog
from lsp_agent.agent.events import Emit, Notice, Offer, StatusChanged
from lsp_agent.agent.questions import Questions
from lsp_agent.conversation.store import Store
from lsp_agent.extensions.hooks import Hooks
from lsp_agent.extensions.mcp import McpServers
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.mentions import MentionCompleter
from lsp_agent.model.client import Client
from lsp_agent.model.tokens import DEFAULT_RATIO, Counter
from lsp_agent.model.types import CacheTtl
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.protocol import Workspace
from lsp_agent.workspace.shell import Shell


@dataclass(frozen=True)
class Options:
    """How a front end runs the agent."""

    interactive: bool = True  # Somebody can answer questions.
    editor: bool = True  # Somebody watches the status and reviews the changes.
    cache_ttl: CacheTtl = "1h"
    max_turns: int | None = None
    tools: Sequence[str] | None = None  # The only built-in tools to offer.
    extra_system: str = ""


class Project:
    def __init__(self, workspace: Workspace, flags: Flags, emit: Emit, options: Options) -> None:
        self.root = workspace.root
        self.workspace = workspace
        self.options = options
        self.emit = emit
        self.settings = SettingsSource(self.root, flags)
        self.settings.warn = partial(self.warn_once, topic="settings")
        self.settings.exported()
        self.policy = Policy(self.settings, self.free_folders)
        self.instructions = Instructions(self.settings, self.policy.readable, self._readable_by_own_rules)
        self.memory = self.instructions.memory
        self.catalog = AllowedCatalog(self.settings, self.policy.readable, self.settings.warn)
        self.completer = MentionCompleter(self.root)
        self.checkpoints = Checkpoints(workspace)
        self.shell = Shell(self.root)
        self.editor_variables: dict[str, str] = {}  # For shell commands, beneath those of the settings.
        self.hooks = Hooks(self.settings)
        self.mcp = McpServers(self.settings, self.status_changed)
        self.client = Client(self.settings)
        self.counter = Counter(self.settings.current().download_tokenizer)
        self.store = Store(self.root)
        self.questions = Questions(emit, options.interactive)
        self.ratio: Callable[[], float] = lambda: DEFAULT_RATIO
        self.refused: set[str] = set()  # Questions on trust and imports that got a no.
        self.asking_trust = asyncio.Lock()  # Calls that run at once share one question.
        self.spent = 0.0  # USD, in all conversations since the start.
        self._warned: set[str] = set()

    def free_folders(self) -> list[Path]:
        """Those outside the workspace that may be read unasked."""
        return [self.memory.folder, *self.catalog.folders()]

    def _readable_by_own_rules(self, path: Path) -> bool:
        source, policy = self._without_project
        source.flags = self.settings.flags
        return policy.readable(path)

    @cached_property
    def _without_project(self) -> tuple[SettingsSource, Policy]:
        source = SettingsSource(self.root, with_project=False)
        return source, Policy(source)

    def tokens(self, text: str) -> int:
        """What the text would cost in the open conversation."""
        return round(self.counter.count(text) * self.ratio())

    async def counter_loaded(self) -> None:
        """Waits for the vocabulary if it is on disk, so that a count does not depend on when it is taken."""
        if not self.counter.ready:
            await asyncio.to_thread(self.counter.wait_if_cached)

    def update_shell(self) -> None:
        self.shell.variables = {**self.editor_variables, **self.settings.current().env}

    def status_changed(self, *, routine: bool = False) -> None:
        self.emit(StatusChanged(routine))

    def warn_once(self, text: str, topic: str = "", offers: Sequence[Offer] = ()) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self.emit(Notice(text, "warning", topic, offers))

    def path(self, written: str) -> Path:
        """A path as the user typed it."""
        return Path(os.path.normpath(self.root / os.path.expanduser(written.removeprefix("@"))))  # noqa: PTH111

    async def close(self) -> None:
        await self.shell.close()
        await self.mcp.close()
        await self.client.close()
        self.store.close()

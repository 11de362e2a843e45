"""The parts that serve one project, whichever conversation is open."""

import asyncio
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lsp_agent.agent.events import Emit, Notice, Offer, StatusChanged
from lsp_agent.agent.questions import Questions
from lsp_agent.conversation.store import Store
from lsp_agent.extensions.hooks import Hooks
from lsp_agent.extensions.mcp import McpServers
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.mentions import MentionCompleter
from lsp_agent.instructions.skills import Catalog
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
        for name, value in self.settings.current().model_env.items():
            os.environ.setdefault(name, value)  # The SDK reads its address and credentials from there.
        self.policy = Policy(self.settings, lambda: [self.memory.folder, *self.catalog.folders()])
        self.instructions = Instructions(self.settings, self.policy.readable)
        self.memory = self.instructions.memory
        self.catalog = Catalog(self.settings, self.policy.readable)
        self.completer = MentionCompleter(self.root)
        self.checkpoints = Checkpoints(workspace)
        self.shell = Shell(self.root)
        self.editor_variables: dict[str, str] = {}  # For shell commands, beneath those of the settings.
        self.hooks = Hooks(self.settings)
        self.mcp = McpServers(self.settings, self.status_changed)
        self.client = Client()
        self.counter = Counter(self.settings.current().download_tokenizer)
        self.store = Store(self.root)
        self.questions = Questions(emit, options.interactive)
        self.ratio: Callable[[], float] = lambda: DEFAULT_RATIO
        self.refused: set[str] = set()  # Questions on trust and imports that got a no.
        self._warned: set[str] = set()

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

"""A working tree, with the settings, rules and extensions that apply in it."""

from functools import cached_property
from pathlib import Path

from lsp_agent.api.events import Emit, Notice, StatusChanged
from lsp_agent.checks.files import CheckFiles
from lsp_agent.extensions.hooks.runner import Hooks
from lsp_agent.extensions.mcp.servers import McpServers
from lsp_agent.instructions.loader import Instructions
from lsp_agent.instructions.mentions import MentionCompleter
from lsp_agent.model.client import Client, LocalServers
from lsp_agent.permissions.policy import Policy
from lsp_agent.project.catalog import AllowedCatalog
from lsp_agent.project.git_watch import GitWatch
from lsp_agent.project.output_styles import OutputStyles
from lsp_agent.project.plugin_programs import with_programs
from lsp_agent.project.project import Project
from lsp_agent.project.worktrees.checkpoints import WorktreeCheckpoints
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import typed_path
from lsp_agent.workspace.checkpoints import Checkpoints
from lsp_agent.workspace.protocol import Workspace


class Checkout:
    """`emit` takes what concerns the working tree, not one conversation."""

    def __init__(
        self,
        project: Project,
        workspace: Workspace,
        flags: Flags,
        local: LocalServers,
        emit: Emit,
        worktree: str | None = None,
    ) -> None:
        self.project = project
        self.root = workspace.root
        self.worktree = worktree  # Its name, unless this is the user's own checkout.
        self.workspace = workspace
        self._emit, self._local = emit, local
        self._warned: set[str] = set()
        self.settings = SettingsSource(self.root, flags, project=project.root, warn=self._warn_once)
        self.policy: Policy = Policy(self.settings, self.free_folders, lambda: self.catalog.protected())
        self.catalog = AllowedCatalog(self.settings, self.policy.readable, self._warn_once)
        self.settings.exported()
        self.instructions = Instructions(self.settings, self.policy.readable, self._readable_by_own_rules)
        self.memory = self.instructions.memory
        self.styles = OutputStyles(self.settings, self.policy.readable, self.catalog.plugins)
        self.checks = CheckFiles(self.settings, self.policy.readable, self._hookify_runs)
        self.completer = MentionCompleter(self.root)
        self.checkpoints = Checkpoints(workspace, project.contents)
        self.checkpoints.before_snapshot = project.backups.before_snapshot
        self.git = GitWatch(self.root, self._status_changed)
        self.hooks = Hooks(self.settings)
        self.mcp = McpServers(self.settings, self._status_changed)
        self.client = Client(self.settings, local)

    def for_worktree(self, name: str, root: Path) -> "Checkout":
        other = Checkout(
            self.project, self.workspace.at(root), self.settings.flags, self._local, self._emit, name
        )
        other.checkpoints = WorktreeCheckpoints(other.workspace, self.checkpoints)
        other._warned = self._warned
        # A new worktree must not let in a change that a ConfigChange hook has yet to accept.
        other.settings.hold(self.settings.held)
        other.hooks.config_hooks = self.hooks.config_hooks
        other.hooks.accepted_skills = {
            other.own(path): was for path, was in self.hooks.accepted_skills.items()
        }
        return other

    def check_present(self) -> None:
        """An edit would make a new folder in a deleted worktree's place, with nothing else in it."""
        if (name := self.worktree) and not self.root.is_dir():
            raise UserError(
                f"The worktree {name} is missing its folder. `/worktrees restore {name}` brings it back."
            )

    def own(self, path: Path) -> Path:
        """In a worktree, its own copy of a file of the user's checkout."""
        mirror = self.settings.mirror
        return Path(mirror.twin(path.as_posix())) if mirror and mirror.in_checkout(path) else path

    @property
    def active_file(self) -> Path | None:
        """The file in front of the user."""
        return self.project.active_file and self.own(self.project.active_file)

    def free_folders(self) -> list[Path]:
        """Those outside the workspace that may be read unasked."""
        return [self.memory.folder, *self.catalog.folders()]

    def path(self, written: str) -> Path:
        return typed_path(written, self.root)

    def shell_variables(self) -> dict[str, str]:
        variables = {**self.project.editor_variables, **self.settings.current().env}
        return with_programs(variables, self.catalog.plugins, self.settings)

    async def close(self) -> None:
        self.checkpoints.rescue.close()
        await self.checks.close()
        await self.git.close()
        await self.mcp.close()
        await self.client.close()

    def _hookify_runs(self) -> bool:
        own = (plugin for plugin in self.catalog.plugins.enabled() if not plugin.from_project)
        return any(plugin.name.startswith("hookify@") and plugin.hooks for plugin in own)

    def _readable_by_own_rules(self, path: Path) -> bool:
        source, policy = self._without_project
        source.flags = self.settings.flags
        return policy.readable(path)

    @cached_property
    def _without_project(self) -> tuple[SettingsSource, Policy]:
        source = SettingsSource(self.root, with_project=False, project=self.project.root)
        return source, Policy(source)

    def _status_changed(self) -> None:
        self._emit(StatusChanged())

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._emit(Notice(text, "warning", "settings"))

"""One command in a sandbox: how it starts, and what it was kept from."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lsp_agent.sandbox.access import Access, Blocked
from lsp_agent.sandbox.confinement import Sandbox, View
from lsp_agent.sandbox.network.network import Network
from lsp_agent.system.files import within
from lsp_agent.system.processes import Process, Sink
from lsp_agent.workspace.sandboxed.blocked import blocked_paths

_DEFAULTS = {
    "UV_LINK_MODE": "copy",  # A hard link cannot lead from one mount to another.
    # A check for updates would make `npm test` ask about a host.
    "npm_config_update_notifier": "false",
    "NO_UPDATE_NOTIFIER": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
}


@dataclass(eq=False)
class Confined:
    """One command's place in a sandbox."""

    sandbox: Sandbox
    access: Access
    variables: Mapping[str, str]
    view: View
    known: set[int]  # The identities of the guarded files in that view.
    network: Network | None  # The read-only sandbox has none.
    damage: list[str]  # To git's history, and not yet told to the model. A conversation has one list.
    blocked: list[Blocked] = field(default_factory=list)
    command: str = ""

    @property
    def not_backed_up(self) -> list[Path]:
        paths = self.access.history.protected if self.access.history else ()
        return [path for path in paths if any(within(path, folder) for folder in self.view.writable)]

    async def check_history(self, command: str = "", is_last: bool = False) -> None:
        if history := self.access.history:
            self.damage += filter(None, [await history.check(command, self.view.writable)])
            if is_last:
                history.release(self.sandbox)

    async def spawn(self, command: str, output: Sink) -> Process:
        self.command = command
        variables = {**_DEFAULTS, **self.variables, "TMPDIR": str(self.sandbox.temporary)}
        # Root would give unpacked files to their owners, who do not exist in there.
        if sys.platform != "win32" and os.getuid() == 0:
            variables.setdefault("TAR_OPTIONS", "--no-same-owner")
        if self.network:
            variables = await self.network.prepare(self.sandbox, variables)
        return await self.sandbox.spawn(command, self.access.workspace[0], variables, output)

    def notes(self, command: str, output: str, failed: bool) -> str:
        """Tells the user what has been blocked, and returns the same for the model."""
        blocked, self.blocked = self.blocked, []
        blocked += blocked_paths(command, output, self.view, self.access.workspace[0])
        for path in self.sandbox.take_hidden_reads():
            # Git and searches open all files and folders, so that alone says little.
            if path.name in command or not (
                path.is_dir() or (path in self.view.tracked and "git" in command)
            ):
                blocked.append(Blocked(path, "hidden"))
        blocked += (Blocked(path, "discarded") for path in self.sandbox.take_private_writes())
        notes, self.damage[:] = self.damage[:], []
        notes += [self.access.report(blocked)] if blocked else []
        if self.network:
            notes += (f"[{note}]" for note in self.network.notes(f"{command}\n{output}" if failed else ""))
        return "\n".join(notes)

"""Runs a conversation's commands in its sandboxes, and keeps what they see up to date while any runs."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from lsp_agent.sandbox.access import Access, Blocked
from lsp_agent.sandbox.confinement import Sandbox, Unavailable
from lsp_agent.sandbox.network.network import Network
from lsp_agent.sandbox.sandboxes import Sandboxes, new_scratch, require_platform
from lsp_agent.sandbox.variables import sandbox_variables
from lsp_agent.system.errors import UserError
from lsp_agent.system.tasks import Tasks
from lsp_agent.workspace.checkpoints import Later, at_once, uninterrupted
from lsp_agent.workspace.sandboxed.confined import Confined
from lsp_agent.workspace.sandboxed.new_protected import identities, new_protected, redirections, set_aside
from lsp_agent.workspace.sandboxed.views import Views

FOLLOW_SECONDS = 0.05  # The least time between two looks at the files, while a command runs.
POLL_SECONDS = 1.0


class SandboxedCommands:
    def __init__(self) -> None:
        self.network = Network()
        self.scratch = new_scratch()
        self._sandboxes = Sandboxes()
        self._views = Views()
        self._lock = asyncio.Lock()
        self._running: list[Confined] = []  # In the foreground, or about to start.
        self._busy: dict[Sandbox, Confined] = {}  # Those with a process left, and their last command.
        self._damage: list[str] = []
        self._is_outdated = False  # The backup needs other files protected than running jobs have.
        self._following: asyncio.Task[None] | None = None
        self._checked: tuple[object, ...] = ()
        self._tasks = Tasks()

    def foreground(self) -> list[Confined]:
        return list(self._running)

    @property
    def busy(self) -> bool:
        """Whether any process is left in a sandbox."""
        return bool(self._busy)

    async def check(self, access: Access, variables: Mapping[str, str]) -> None:
        """Starts the sandbox, and scans the files. Raises `Unavailable`."""
        require_platform()  # The scan would not work there either.
        key = (access.guarded.key, access.workspace, access.readable, access.writable)
        if self._checked == key:
            await self._sandboxes.get(access.setup)
            return
        variables = sandbox_variables(variables, access.denied_variables)
        await asyncio.gather(
            self._sandboxes.get(access.setup), asyncio.to_thread(self._views.of, access, variables)
        )
        self._checked = key

    async def back_up(self, access: Access) -> None:
        if access.history:
            self._damage += filter(None, [await access.history.check("", ())])

    @asynccontextmanager
    async def command(
        self, access: Access, variables: Mapping[str, str], later: Later = at_once
    ) -> AsyncIterator[Confined]:
        variables = sandbox_variables(variables, access.denied_variables)
        try:
            sandbox = await self._sandboxes.get(access.setup)
            view = await asyncio.to_thread(self._views.of, access, variables)
        except Unavailable as error:
            self._checked = ()
            raise UserError(f"The command did not run, as the sandbox does not work: {error}.") from error
        network = self.network if access.setup.confinement == "writable" else None
        confined = Confined(sandbox, access, variables, view, identities(view), network, self._damage)
        self._running.append(confined)
        try:
            await confined.check_history()
            await uninterrupted(self._show(sandbox), patience=None)
            if access.history:
                access.history.expose(sandbox)
            self._busy[sandbox] = confined
            if not self._following or self._following.done():
                self._following = self._tasks.start(self._follow())
            yield confined
        finally:
            await uninterrupted(self._conclude(confined, later), patience=None)

    async def _show(self, sandbox: Sandbox) -> None:
        """What one running command must not see or change stays so, whatever the next one may."""
        async with self._lock:
            commands = [each for each in self._running if each.sandbox is sandbox]
            if not commands and sandbox not in self._busy:
                return
            commands = commands or [self._busy[sandbox]]
            views = [each.view for each in commands]
            protected = [*(path for view in views for path in view.protected), *commands[-1].not_backed_up]
            merged = replace(
                views[-1],
                hidden=list(dict.fromkeys(path for view in views for path in view.hidden)),
                protected=list(dict.fromkeys(protected)),
            )
            try:
                await sandbox.show(merged)
            except (UserError, OSError) as error:
                raise UserError(f"The command did not run, as the sandbox failed: {error}.") from error

    async def _conclude(self, confined: Confined, later: Later) -> None:
        def inspect() -> None:
            unchanged = self._views.finds_the_same(confined.access, confined.view)
            for path in redirections(confined.view) if unchanged else self._look_again(confined):
                set_aside(path)
                confined.blocked.append(Blocked(path, "set aside"))

        try:
            await confined.check_history(confined.command)
            if confined.view.writable:
                with suppress(UserError, OSError):
                    await asyncio.to_thread(inspect)
        finally:
            self._running.remove(confined)
            await later(self._rest(confined.sandbox))  # The kernel is slow to let go of mount points.

    def _look_again(self, confined: Confined) -> Iterator[Path]:
        """Brings its view up to date, and yields the protected files that are new. Blocks."""
        before, known, access = confined.view, confined.known, confined.access
        if not all(map(os.path.lexists, before.hidden)):
            access.guarded.moved(confined.sandbox.moved_secrets())
        confined.view = self._views.of(access, confined.variables)
        confined.known = identities(confined.view)
        new = new_protected(before, known, confined.view)
        return (path for path in new if not access.guarded.may_appear(path))

    async def _rest(self, sandbox: Sandbox) -> None:
        async with self._lock:
            if all(each.sandbox is not sandbox for each in self._running):
                busy = False
                with suppress(UserError):  # It has ended.
                    busy = not await sandbox.rest()
                if last := self._busy.get(sandbox):
                    protected = last.not_backed_up
                    await last.check_history(is_last=not busy)
                    self._is_outdated |= protected != last.not_backed_up
                    if not busy:
                        del self._busy[sandbox]

    async def _follow(self) -> None:
        """An editor that saves a secret by renaming takes its cover off, and the user may add a new one.

        What appears while a command runs in the foreground is left to it, as it may be that command's own.
        """
        await asyncio.sleep(FOLLOW_SECONDS)  # Most commands are over by then.
        while self._busy:
            changed = await self._files_changed() or self._is_outdated
            self._is_outdated = False
            for sandbox, last in list(self._busy.items()):
                with suppress(UserError, OSError):
                    if changed:
                        await self._refresh(sandbox, last)
                await self._rest(sandbox)
            await asyncio.sleep(FOLLOW_SECONDS)

    async def _refresh(self, sandbox: Sandbox, last: Confined) -> None:
        if any(each.sandbox is sandbox for each in self._running):
            await asyncio.to_thread(self._views.of, last.access, last.variables)  # It takes in the changes.
            await self._show(sandbox)
            return
        # Beside a background job the user goes on working, so a new protected file is probably theirs.
        new = await asyncio.to_thread(lambda: list(self._look_again(last)))
        await self._show(sandbox)
        if new:
            last.access.report([Blocked(path, "appeared") for path in new])

    async def _files_changed(self) -> bool:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()
        if (descriptor := self._views.descriptor) is None:
            await asyncio.sleep(POLL_SECONDS)
            return True
        own = os.dup(descriptor)  # The scan may be replaced meanwhile.
        loop.add_reader(own, changed.set)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await changed.wait()
        finally:
            loop.remove_reader(own)
            os.close(own)
        return changed.is_set()

    async def close(self) -> None:
        await self._tasks.cancel()
        await self.network.close()
        await self._sandboxes.close()
        while self._busy:
            await self._busy.popitem()[1].check_history(is_last=True)
        await asyncio.to_thread(self._views.close)

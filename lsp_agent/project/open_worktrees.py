"""A project's worktrees that are in use: one `Checkout` each, for as long as anybody works in it."""

from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lsp_agent.project.checkout import Checkout
from lsp_agent.settings.hooks import Hook, hook_trust_line

if TYPE_CHECKING:
    from lsp_agent.project.worktrees.registry import Lease, Worktrees


class OpenWorktrees:
    """Each `hold` needs a `leave`."""

    def __init__(self, own: Checkout) -> None:
        self.own = own
        self._leases: dict[Checkout, Lease] = {}
        self._users: Counter[Checkout] = Counter()

    def __iter__(self) -> Iterator[Checkout]:
        return iter(list(self._users))

    @cached_property
    def registry(self) -> "Worktrees":
        from lsp_agent.project.worktrees.registry import Worktrees

        own = self.own
        return Worktrees(
            own.settings, own.project.store, lambda top: own.workspace.at(top).unsaved(), self._plugin_hooks
        )

    @asynccontextmanager
    async def entered(
        self, name: str = "", origin: Path | None = None
    ) -> AsyncIterator[tuple[Checkout, "Lease"]]:
        """Makes, restores or reopens it, and holds it within the block. The lease says which."""
        lease = await self.registry.open(name, origin)
        self.hold(checkout := self._checkout_for(lease))
        try:
            yield checkout, lease
        finally:
            await self.leave(checkout)

    def if_present(self, name: str) -> Checkout | None:
        """For a session to hold at once. None if opening it would take work, or waiting."""
        if checkout := next((each for each in self if each.worktree == name), None):
            return checkout
        lease = self.registry.reopen(name)
        return self._checkout_for(lease) if lease else None

    def hold(self, checkout: Checkout) -> None:
        if checkout.worktree:
            self._users[checkout] += 1

    async def leave(self, checkout: Checkout) -> None:
        if not checkout.worktree:
            return
        self._users[checkout] -= 1
        if not self._users[checkout]:
            del self._users[checkout]
            try:
                await checkout.close()
            finally:
                self._leases.pop(checkout).release()

    def _checkout_for(self, lease: "Lease") -> Checkout:
        worktree = lease.worktree
        checkout = next((each for each in self if each.root == worktree.root), None)
        if checkout:
            lease.release()
        else:
            checkout = self.own.for_worktree(worktree.name, worktree.root)
            self._leases[checkout] = lease
        return checkout

    def _plugin_hooks(self) -> Iterator[Hook]:
        for plugin in self.own.catalog.plugins.enabled():
            for hook in plugin.hooks:
                if not plugin.from_project or self.own.settings.granted(hook_trust_line(hook)):
                    yield hook

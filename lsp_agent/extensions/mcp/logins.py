"""The sign-ins that wait for the user's browser, one at most for each server."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from lsp_agent.api.events import Emit, Notice
from lsp_agent.extensions.mcp.connection import Connection, cause
from lsp_agent.settings.servers import is_command
from lsp_agent.system.errors import UserError

if TYPE_CHECKING:
    from lsp_agent.extensions.mcp.oauth import Login


class Logins:
    def __init__(
        self, named: Callable[[str], Connection], reconnect: Callable[[str], Awaitable[Connection]]
    ) -> None:
        self._named, self._reconnect = named, reconnect
        self._waiting: dict[str, tuple[Login, asyncio.Task[None]]] = {}

    async def begin(self, name: str, emit: Emit) -> str:
        """The link to open. `emit` is told how the sign-in ends."""
        connection = await self._remote(name)
        from lsp_agent.extensions.mcp.oauth import Login

        if any(key.lower() == "authorization" for key in connection.server.config.get("headers") or ()):
            raise UserError(f"The entry of {name} has an Authorization header. Remove it to sign in.")
        await self._cancel(name)
        login = Login(connection.launch, connection.challenge)

        async def run() -> None:
            try:
                await login.run()
                again = await self._reconnect(name)
            except Exception as error:
                failure = f"Signing in to the MCP server {name} failed: {cause(error).rstrip('.')}."
                if login.link.done():
                    emit(Notice(failure, "error", "mcp"))
                else:
                    login.link.set_exception(UserError(failure))
            else:
                problem = f" {again.unavailable()}" if again.error else ""
                emit(Notice(f"Signed in to {name}.{problem}", "warning" if problem else "info", "mcp"))
            finally:
                if not login.link.done():
                    login.link.set_exception(UserError(f"Signing in to {name} was stopped."))

        self._waiting[name] = login, asyncio.create_task(run())
        try:
            return await asyncio.shield(login.link)
        except asyncio.CancelledError:
            login.link.cancel()
            self._waiting[name][1].cancel()
            raise

    async def finish(self, name: str, address: str) -> None:
        """With the address that the user's browser ended at."""
        if name not in self._waiting or self._waiting[name][1].done():
            raise UserError(f"No sign-in to {name} is under way. Start one with /mcp login {name}.")
        login, task = self._waiting[name]
        await login.deliver(address)
        await asyncio.wait([task])

    async def sign_out(self, name: str) -> bool:
        """False if the user was not signed in."""
        connection = await self._remote(name)
        from lsp_agent.extensions.mcp.oauth import sign_out

        await self._cancel(name)
        try:
            was_signed_in = await sign_out(connection.launch)
        except Exception as error:
            raise UserError(f"Signing out of the MCP server {name} failed: {cause(error)}") from error
        await self._reconnect(name)
        return was_signed_in

    async def close(self) -> None:
        for name in list(self._waiting):
            await self._cancel(name)

    async def _remote(self, name: str) -> Connection:
        connection = self._named(name)
        if is_command(connection.server.config):
            raise UserError(f"{name} is a program on this machine. Only remote servers support signing in.")
        await connection.launched.wait()  # By then the SDK is imported.
        return connection

    async def _cancel(self, name: str) -> None:
        if name in self._waiting and (task := self._waiting[name][1]).cancel():
            await asyncio.wait([task])

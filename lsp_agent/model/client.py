"""The agent's one way to a model. Cheap to import: the SDK is loaded in a thread, when it is first needed."""

import asyncio
import gc
import importlib
import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from lsp_agent.model import catalog, prices
from lsp_agent.model.retries import Retries, Transient
from lsp_agent.model.types import Limits, ModelError, ModelRequest, OnUpdate, Response, TooLong

if TYPE_CHECKING:
    from lsp_agent.model.endpoints import Endpoint
    from lsp_agent.model.local import LocalServer


class Client:
    def __init__(self) -> None:
        self._remote: asyncio.Future[Endpoint] | None = None
        self._local: dict[str, LocalServer] = {}
        self._limits: dict[str, Limits] = {}
        self._discovered: set[str] = set()

    async def warm(self, model: str) -> None:
        """Get ready for the first prompt, which tells what is wrong with the setup. Starts no local model."""
        with suppress(ModelError):
            await self._remote_endpoint()
            if not model.startswith(catalog.LOCAL):
                await self.discover(model, lambda update: None)

    async def respond(self, request: ModelRequest, on_update: OnUpdate) -> Response:
        """Stream a reply, with retries that the user sees. Raises `ModelError` or one of its kinds."""
        model, retries, spent = request.model, Retries(on_update), 0.0
        while True:
            endpoint = await self.endpoint(model, on_update)
            from lsp_agent.model import failures, payload, reply

            request = replace(request, max_tokens=min(request.max_tokens, self.limits(model).max_output))
            attempt = reply.Reply(on_update)
            try:
                try:
                    await endpoint.stream(model, payload.encode(request), attempt.add)
                finally:
                    # A try that fails is billed too.
                    spent += prices.cost(model, attempt.usage, request.cache_ttl)
                return attempt.finish(model, spent)
            except Transient as failure:
                await retries.wait(failure)
            except failures.OutputTooLarge as error:
                if not 0 < error.maximum < request.max_tokens:
                    raise
                self._limits[model] = replace(self.limits(model), max_output=error.maximum)
            except TooLong as error:
                if error.maximum:
                    self.learn_window(model, error.maximum)
                raise

    def limits(self, model: str) -> Limits:
        """The best that is known so far. A reply may take a quarter of the window at most."""
        known = self._limits.get(model) or catalog.assumed_limits(model)
        return Limits(known.window, max(1, min(known.max_output, known.window // 4)))

    async def discover(self, model: str, on_update: OnUpdate) -> Limits:
        """Ask the server for the model's limits, once. This starts a `local:` model, which may fail."""
        if model not in self._discovered:
            try:
                endpoint = await self.endpoint(model, on_update)
            except ModelError:
                if model.startswith(catalog.LOCAL):
                    raise
                return self.limits(model)
            if told := await endpoint.limits(model):
                self._discovered.add(model)
                self._limits.setdefault(model, told)
        return self.limits(model)

    def learn_window(self, model: str, maximum: int) -> None:
        self._limits[model] = replace(self._limits.get(model) or self.limits(model), window=maximum)

    async def endpoint(self, model: str, on_update: OnUpdate) -> "Endpoint":
        if not model.startswith(catalog.LOCAL):
            return await self._remote_endpoint()
        if model not in self._local:
            local = await asyncio.to_thread(importlib.import_module, "lsp_agent.model.local")
            self._local.setdefault(model, local.LocalServer(model))
        return await self._local[model].endpoint(on_update)

    async def close(self) -> None:
        remote, self._remote = self._remote, None
        while self._local:
            await self._local.popitem()[1].close()
        if remote and remote.done() and not remote.exception():
            await remote.result().close()

    async def _remote_endpoint(self) -> "Endpoint":
        if not self._remote:
            self._remote = asyncio.get_running_loop().run_in_executor(None, _connect)
        try:
            return await asyncio.shield(self._remote)
        except ModelError:
            self._remote = None  # The user may mend a profile without a restart.
            raise


def _connect() -> "Endpoint":
    if "anthropic" not in sys.modules:
        # The SDK makes some 170,000 objects that live for good. Left to the collector, they slow the import
        # and the exit, and each full collection stalls the editor for a tenth of a second.
        gc.disable()
        try:
            importlib.import_module("anthropic")
        finally:
            gc.freeze()
            gc.enable()
    from lsp_agent.model import endpoints, payload, reply  # noqa: F401 (all that `respond` needs)

    return endpoints.from_environment()

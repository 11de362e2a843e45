"""The agent's one way to a model. Cheap to import: the SDK is loaded in a thread, when it is first needed."""

import asyncio
import gc
import importlib
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lsp_agent.model import catalog, prices, providers
from lsp_agent.model.retries import Retries, Transient
from lsp_agent.model.types import (
    Extra,
    Limits,
    ModelError,
    ModelRequest,
    OnLost,
    OnUpdate,
    Response,
    TooLong,
    Usage,
    Waiting,
)
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Settings

if TYPE_CHECKING:
    from lsp_agent.model.endpoints import Endpoint
    from lsp_agent.model.local import LocalServer


class LocalServers:
    """One llama-server for each `local:` model, however many projects use it."""

    def __init__(self) -> None:
        self._servers: dict[str, LocalServer] = {}

    async def endpoint(self, model: str, on_update: OnUpdate) -> "Endpoint":
        if model not in self._servers:
            local = await asyncio.to_thread(importlib.import_module, "lsp_agent.model.local")
            self._servers.setdefault(model, local.LocalServer(model))
        return await self._servers[model].endpoint(on_update)

    async def close(self) -> None:
        while self._servers:
            await self._servers.popitem()[1].close()


class Client:
    """Requests under one working tree's settings. Without shared local servers, it starts its own."""

    def __init__(self, source: SettingsSource | None = None, shared: LocalServers | None = None) -> None:
        self._source = source
        self._own_local = LocalServers()
        self._local = shared or self._own_local
        self._variables: Mapping[str, str] = {}  # From the settings, as they were when we connected.
        self._retired: list[asyncio.Future[Endpoint]] = []  # A subagent may still be reading from one.
        self._last_prompt: dict[str, int] = {}
        self._remote: asyncio.Future[Endpoint] | None = None
        self._limits: dict[str, Limits] = {}
        self._discovered: set[str] = set()
        self._refused: dict[str, frozenset[Extra]] = {}

    async def warm(self, model: str) -> None:
        """Get ready for the first prompt, which tells what is wrong with the setup. Starts no local model."""
        with suppress(ModelError):
            await self._remote_endpoint()
            if not model.startswith(catalog.LOCAL):
                await self.discover(model, lambda update: None)

    async def respond(
        self, request: ModelRequest, on_update: OnUpdate, on_lost: OnLost | None = None
    ) -> Response:
        """Stream a reply, with retries that the user sees. Raises `ModelError` or one of its kinds."""
        tries: list[Usage] = []

        def cost(usage: Usage) -> float:
            return prices.cost(request.model, usage, request.cache_ttl, self._settings().models)

        try:
            response = await self._try_until_whole(request, on_update, tries)
            return replace(response, cost_usd=cost(tries.pop()))
        finally:
            for usage in tries:
                if on_lost and usage != Usage():
                    on_lost(usage, cost(usage))

    async def _try_until_whole(
        self, request: ModelRequest, on_update: OnUpdate, tries: list[Usage]
    ) -> Response:
        """A try that fails is billed too, so each adds its tokens to `tries`."""
        model, retries = request.model, Retries(on_update)
        while True:
            endpoint = await self.endpoint(model, on_update)
            from lsp_agent.model import failures, payload, reply, watch

            request = replace(request, max_tokens=min(request.max_tokens, self.limits(model).max_output))
            refused = self._refused.get(model, frozenset())
            encode = partial(payload.encode, request, self._settings().models.overrides.get(model))
            body = encode(refused)
            attempt = reply.Reply(model, on_update, request.on_event)
            try:
                try:
                    with watch.watching(attempt, endpoint.address, on_update):
                        await endpoint.stream(model, body, attempt.add)
                except asyncio.CancelledError:
                    if not attempt.usage.prompt:  # The service reads the request before it says a word.
                        size = payload.estimate_tokens(body)
                        cached = min(size, self._last_prompt.get(model, 0))
                        attempt.usage = Usage(cache_read=cached, cache_write=size - cached)
                    raise
                finally:
                    tries.append(attempt.billed())
                self._last_prompt[model] = attempt.usage.prompt
                return attempt.finish()
            except Transient as failure:
                await retries.wait(failure)
            except failures.OutputTooLarge as error:
                if not 0 < error.maximum < request.max_tokens:
                    raise
                self._limits[model] = replace(self.limits(model), max_output=error.maximum)
            except failures.Unsupported as error:
                if not (sent := [extra for extra in error.extras if encode(refused | {extra}) != body]):
                    raise
                self._refused[model] = self._refused.get(model, refused) | {sent[0]}
                on_update(Waiting(f"{endpoint.address} refuses {sent[0]} for {model}. Going on without."))
            except TooLong as error:
                if error.maximum:
                    self.learn_window(model, error.maximum)
                raise

    def runs_here(self, model: str) -> bool:
        """Whether the model runs on this machine, and so is free. Call `discover` first."""
        if model.startswith(catalog.LOCAL):
            return True
        remote = self._remote
        return bool(
            remote and remote.done() and not remote.exception() and model in remote.result().own_models
        )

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
        """Every request passes here. Raises `ModelError` if the settings forbid it."""
        providers.check_request(model, self._settings())
        if not model.startswith(catalog.LOCAL):
            return await self._remote_endpoint()
        return await self._local.endpoint(model, on_update)

    async def close(self) -> None:
        remotes, self._remote, self._retired = [self._remote, *self._retired], None, []
        await self._own_local.close()
        for remote in remotes:
            if remote and remote.done() and not remote.exception():
                await remote.result().close()

    def _settings(self) -> Settings:
        return self._source.exported() if self._source else Settings()

    async def _remote_endpoint(self) -> "Endpoint":
        if (variables := self._settings().model_env) != self._variables:
            self._retired += [self._remote] if self._remote else []
            self._variables, self._remote = variables, None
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
    from lsp_agent.model import endpoints, payload, reply, watch  # noqa: F401 (all that `respond` needs)

    return endpoints.from_environment()

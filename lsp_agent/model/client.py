"""The agent's one way to a model. Cheap to import: the SDK is loaded in a thread, when it is first needed."""

import asyncio
import gc
import importlib
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lsp_agent.model import allowed, catalog, prices, providers, tuning
from lsp_agent.model.retries import Retries, Transient
from lsp_agent.model.types import (
    Extra,
    Limits,
    ModelError,
    ModelRequest,
    NoCredentials,
    OnLost,
    OnUpdate,
    Response,
    TooLong,
    Usage,
    Waiting,
)
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Settings, SignIn
from lsp_agent.system.stored_keys import stored_keys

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
        self._connected_with: object = None  # The settings, the stored keys and the certificate files.
        self._retired: list[asyncio.Future[Endpoint]] = []  # A subagent may still be reading from one.
        self._last_prompt: dict[str, int] = {}
        self._remotes: dict[providers.Provider, asyncio.Future[Endpoint]] = {}
        self._renewing = asyncio.Lock()
        self._not_long: set[str] = set()  # They have shown a smaller window in spite of `[1m]`.
        self._limits: dict[str, Limits] = {}
        self._discovered: set[str] = set()
        self._refused: dict[str, frozenset[Extra]] = {}

    async def warm(self, model: str) -> None:
        """Get ready for the first prompt, which tells what is wrong with the setup. Starts no local model."""
        with suppress(ModelError):
            await self._remote_endpoint(model)
            # A sign-in command may open a browser, so it waits for a prompt.
            if not (model.startswith(catalog.LOCAL) or self._settings().sign_in.commands):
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
        model, retries = request.model, Retries(on_update, request.has_fallback)
        may_renew = True
        while True:
            endpoint = await self.endpoint(model, on_update)
            from lsp_agent.model import failures, payload, reply, watch

            request = replace(request, max_tokens=min(request.max_tokens, self.limits(model).max_output))
            refused = self._refused.get(model, frozenset()) | tuning.switched_off(model)
            encode = partial(payload.encode, request, allowed.sent_as(model, self._settings()))
            is_older = bool(catalog.claude_id(model)) and not catalog.find(model)
            betas = tuning.betas(request.long_context and is_older)
            body = encode(refused)
            attempt = reply.Reply(model, on_update, request.on_event)
            try:
                await endpoint.signer.prepare(on_update)
                try:
                    with watch.watching(attempt, endpoint.address, on_update):
                        await endpoint.stream(model, body, betas, attempt.add)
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
            except NoCredentials:
                if not (may_renew and await self._renew(endpoint, on_update)):
                    raise
                may_renew = False
            except failures.OutputTooLarge as error:
                if not 0 < error.maximum < request.max_tokens:
                    raise
                self._limits[model] = replace(self.limits(model), max_output=error.maximum)
            except failures.Unsupported as error:
                if not (sent := [extra for extra in error.extras if encode(refused | {extra}) != body]):
                    raise
                self._refused[model] = self._refused.get(model, frozenset()) | {sent[0]}
                on_update(
                    Waiting(
                        f"{endpoint.address} does not support {sent[0]} for {model}. Retrying without that "
                        "feature."
                    )
                )
            except TooLong as error:
                if error.maximum:
                    self.learn_window(model, error.maximum)
                if request.long_context:
                    self._not_long.add(model)
                raise

    def runs_here(self, model: str) -> bool:
        """Whether the model runs on this machine, and so is free. Call `discover` first."""
        if model.startswith(catalog.LOCAL):
            return True
        return any(model in endpoint.own_models for endpoint in _connected(self._remotes.values()))

    def limits(self, model: str, long_context: bool = False) -> Limits:
        """The best that is known so far. A reply may take a quarter of the window at most."""
        known = self._limits.get(model) or catalog.assumed_limits(model)
        is_long = long_context and model not in self._not_long
        window = max(known.window, catalog.LONG_WINDOW) if is_long else known.window
        chosen = tuning.number("CLAUDE_CODE_MAX_OUTPUT_TOKENS") or known.max_output
        return Limits(window, max(1, min(known.max_output, chosen, known.window // 4)))

    async def discover(self, model: str, on_update: OnUpdate) -> Limits:
        """Ask the server for the model's limits, once. Starting a `local:` model or a key helper may fail."""
        if model not in self._discovered:
            try:
                endpoint = await self.endpoint(model, on_update)
            except ModelError:
                if model.startswith(catalog.LOCAL):
                    raise
                return self.limits(model)
            if told := await endpoint.limits(model, on_update):
                self._discovered.add(model)
                self._limits.setdefault(model, told)
        return self.limits(model)

    def learn_window(self, model: str, maximum: int) -> None:
        self._limits[model] = replace(self._limits.get(model) or self.limits(model), window=maximum)

    async def endpoint(self, model: str, on_update: OnUpdate) -> "Endpoint":
        """Every request passes here. Raises `ModelError` if the settings forbid it."""
        providers.check_request(model, self._settings())
        if not model.startswith(catalog.LOCAL):
            return await self._remote_endpoint(model)
        return await self._local.endpoint(model, on_update)

    async def close(self) -> None:
        self._retire()
        remotes, self._retired = self._retired, []
        await self._own_local.close()
        for endpoint in _connected(remotes):
            await endpoint.close()

    def _settings(self) -> Settings:
        return self._source.exported() if self._source else Settings()

    async def _remote_endpoint(self, model: str) -> "Endpoint":
        from lsp_agent.system import tls

        settings = self._settings()
        keys = stored_keys() if self._source and self._source.flags.uses_stored_key else {}
        if (now := (settings.model_env, settings.sign_in, keys, tls.revision())) != self._connected_with:
            self._retire()
            self._connected_with = now
        provider = providers.selected(allowed.sent_as(model, settings))
        if provider not in self._remotes:
            loop = asyncio.get_running_loop()
            self._remotes[provider] = loop.run_in_executor(None, _connect, provider, settings.sign_in, keys)
        try:
            return await asyncio.shield(self._remotes[provider])
        except ModelError:
            self._remotes.pop(provider, None)  # The user may fix a profile without a restart.
            raise

    async def _renew(self, endpoint: "Endpoint", on_update: OnUpdate) -> bool:
        """Whether to try again. Requests that were refused together share one sign-in."""
        async with self._renewing:
            if endpoint in _connected(self._retired):
                return True
            if renewed := await endpoint.signer.renew(on_update):
                self._retire()
            return renewed

    def _retire(self) -> None:
        self._retired += self._remotes.values()
        self._remotes = {}


def _connected(remotes: Iterable["asyncio.Future[Endpoint]"]) -> list["Endpoint"]:
    return [remote.result() for remote in remotes if remote.done() and not remote.exception()]


def _connect(provider: providers.Provider, commands: SignIn, keys: Mapping[str, str]) -> "Endpoint":
    if "anthropic" not in sys.modules:
        # The SDK makes some 170,000 objects that live for good. Left to the collector, they slow the import
        # and the exit, and each full collection stalls the editor for a tenth of a second.
        gc.disable()
        try:
            importlib.import_module("anthropic")
        finally:
            gc.freeze()
            gc.enable()
    from lsp_agent.model import connect, payload, reply, watch  # noqa: F401 (all that `respond` needs)

    return connect.Connection(provider, commands, keys).endpoint()

"""Where requests go, through the SDK's clients: Anthropic, any server with its API, or a cloud."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from urllib.parse import quote

import anthropic
import httpx2

from lsp_agent.model import catalog, cloud_ids, failures, tuning
from lsp_agent.model.retries import Cause, Transient
from lsp_agent.model.sign_in import Signer
from lsp_agent.model.types import Limits, NoCredentials, NoKey, OnUpdate
from lsp_agent.system.json import Json

OFFICIAL = "api.anthropic.com"
LOOKUP_SECONDS = 2
_GET_A_KEY = (
    "Create an API key at https://platform.claude.com/settings/keys (a Claude subscription does not include "
    "one)"
)
SET_A_KEY = (
    f"{_GET_A_KEY}, run "
    "`export ANTHROPIC_API_KEY=your-key` in a shell, and start the editor or lsp-agent from that shell. "
    "With no account, set ANTHROPIC_MODEL=local:FILE.gguf, or ANTHROPIC_BASE_URL to a server of your own. "
    "`lsp-agent doctor` checks the result."
)
STORED_KEY = "the stored API key"
PLACEHOLDER = "set-by-lsp-agent"
"""A key for the SDK, which would look for credentials of its own if it had none. It is never sent."""
_KEY_HEADERS = ("authorization", "x-api-key", "api-key")
_SECRET_NAME = re.compile(r"key|token|auth|secret|password|cookie")
Sdk = (
    anthropic.AsyncAnthropic
    | anthropic.AsyncAnthropicBedrock
    | anthropic.AsyncAnthropicBedrockMantle
    | anthropic.AsyncAnthropicVertex
)
Events = anthropic.AsyncStream[object]  # Plain JSON: the SDK's typed events take ten times as long to build.


class Endpoint:
    """A server that speaks the Messages API."""

    def __init__(self, sdk: Sdk, http: httpx2.AsyncClient, signer: Signer, sign_in: str) -> None:
        self.signer = signer
        self.credentials = signer.source
        self.sign_in = sign_in
        self.own_models: set[str] = set()
        """Those that it has shown to run on this machine. A proxy here may lead to a paid service."""
        self._sdk = sdk
        self._http = http
        self._headers: dict[str, Any] = {} if signer.source else {"Authorization": anthropic.omit}
        self._custom = tuning.custom_headers()
        http.event_hooks["request"].append(self._authorize)
        http.event_hooks["response"].append(self._before_redirect)

    @property
    def address(self) -> str:
        return self._sdk.base_url.netloc.decode()

    def require_credentials(self) -> None:
        """Another server may need none, and says so itself if it does."""
        if not self.credentials and self.address == OFFICIAL:
            raise NoKey(f"No API key is set. {self.sign_in}", f"No API key is set. {_GET_A_KEY}.")

    def refusal(self, answer: str) -> NoCredentials:
        """The error for an answer that refuses the credentials."""
        return NoCredentials(f"{answer}. {self.sign_in}")

    async def stream(
        self, model: str, payload: bytes, betas: Sequence[str], on_event: Callable[[Any], None]
    ) -> None:
        """Raises `Transient` or `ModelError`."""
        self.require_credentials()
        betas = [*betas, *filter(None, [self._custom.get("anthropic-beta")])]
        headers = self._headers | ({"anthropic-beta": ",".join(betas)} if betas else {})
        try:
            async with await self._open(payload, headers) as events:
                async for event in events:
                    on_event(event)
        except anthropic.AnthropicError as error:
            raise failures.explain(error, self, model) from error
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise Transient(f"{self.address} sent a garbled reply", Cause.GARBLED) from error

    async def limits(self, model: str, on_update: OnUpdate) -> Limits | None:
        """The model's limits, as far as the server tells them. None if it cannot be reached."""
        return catalog.assumed_limits(model)

    def quote(self, text: str) -> str:
        """Another program's words, fit for a message: one short line, and never the key."""
        held = (getattr(self._sdk, name, None) for name in ("api_key", "auth_token", "access_token"))
        in_headers = (
            word
            for name, value in self._custom.items()
            if _SECRET_NAME.search(name)
            for word in value.split()
        )
        for secret in (*self.signer.secrets, *held, *in_headers):
            if secret and len(secret := secret.strip()) >= 8:
                text = text.replace(secret, "[key]")
        return " ".join(text[:2000].split())[:400].rstrip(".")

    async def close(self) -> None:
        await self._sdk.close()

    async def _authorize(self, request: httpx2.Request) -> None:
        """Runs for each redirect too."""
        headers = request.headers
        for name in _KEY_HEADERS:
            if PLACEHOLDER in headers.get(name, ""):
                del headers[name]
        if _is_same_server(self._sdk.base_url, request.url):
            bearer, key = self.signer.bearer, self.signer.key
            ours = {"authorization": bearer and f"Bearer {bearer}", "x-api-key": key} | self._custom
            headers.update(
                {name: ours[name] for name in _KEY_HEADERS if ours.get(name) and name not in headers}
            )

    async def _before_redirect(self, response: httpx2.Response) -> None:
        """httpx would take every header but Authorization to another server. Any custom one may be a key."""
        request = response.request
        if response.has_redirect_location and not _stays(request.url, response.headers["location"]):
            for name in (*_KEY_HEADERS, "x-amz-security-token", *self._custom):
                request.headers.pop(name, None)

    async def _open(self, payload: bytes, headers: Json) -> Events:
        # The SDK renews a profile's expired token in a retry of its own, which we have turned off.
        renewable = getattr(self._sdk, "credentials", None) is not None
        try:
            return await _post(self._sdk, headers, content=payload)
        except anthropic.AuthenticationError:
            if not renewable:
                raise
            return await _post(self._sdk, headers, content=payload)


class Direct(Endpoint):
    """Anthropic, or a server with the same API. These can be asked about their models."""

    def refusal(self, answer: str) -> NoCredentials:
        error = super().refusal(answer)
        if self.credentials in ("ANTHROPIC_API_KEY", STORED_KEY):
            return NoKey(str(error), f"{self.address} refused the API key. It may be mistyped or revoked.")
        return error if self.credentials else NoKey(str(error), f"{self.address} needs an API key.")

    async def limits(self, model: str, on_update: OnUpdate) -> Limits | None:
        assumed = catalog.assumed_limits(model)
        if self.address == OFFICIAL and (catalog.find(model) or not self.credentials):
            return assumed
        await self.signer.prepare(on_update)
        paths = [f"/v1/models/{quote(model, safe='')}", *([] if self.address == OFFICIAL else ["/props"])]
        is_loopback = re.fullmatch(r"localhost|127(\.\d+){3}|::1", self._sdk.base_url.host)
        may_run_here = is_loopback and not catalog.claude_id(model)
        pages = await asyncio.gather(*map(self._get, [*paths, *(["/api/tags"] if may_run_here else [])]))
        if None in pages:
            return None
        facts = {key: value for page in pages for key, value in (page or {}).items()}
        runs_here = _ollama_has(facts.get("models"), model)
        match facts:
            case {"default_generation_settings": {"n_ctx": int(window)}} | {"n_ctx": int(window)} if (
                window > 0
            ):
                runs_here = True  # It is llama.cpp.
            case _:
                window = _positive(facts.get("max_input_tokens")) or assumed.window
        if may_run_here and runs_here:
            self.own_models.add(model)
        return Limits(window, _positive(facts.get("max_tokens")) or assumed.max_output)

    async def is_healthy(self) -> bool:
        """Whether llama.cpp has loaded its model."""
        return bool(await self._get("/health"))

    async def _get(self, path: str) -> Json | None:
        """Empty if the server has no such page, and None if it is not there at all."""
        sdk = self._sdk
        defaults = {name: value for name, value in sdk.default_headers.items() if isinstance(value, str)}
        url, headers = sdk.base_url.join(path.lstrip("/")), sdk.auth_headers | defaults
        try:
            # Not `sdk.get`: a 404 is usual here, and building its first error takes the SDK 0.1 s.
            async with asyncio.timeout(LOOKUP_SECONDS):
                response = await self._http.get(url, headers=headers, auth=sdk.custom_auth)
            page = response.json() if response.is_success else {}
        except httpx2.HTTPError:
            return None
        except (anthropic.AnthropicError, TimeoutError, ValueError):
            return {}
        return page if isinstance(page, dict) else {}


class Cloud(Endpoint):
    """A cloud's client reads and changes the body, and may find credentials with the cloud's library."""

    def __init__(
        self,
        sdk: Sdk,
        http: httpx2.AsyncClient,
        signer: Signer,
        sign_in: str,
        rewrite: Callable[[Json], None] = lambda body: None,
    ) -> None:
        super().__init__(sdk, http, signer, sign_in)
        self._rewrite = rewrite

    async def _open(self, payload: bytes, headers: Json) -> Events:
        body = json.loads(payload)
        self._rewrite(body)
        try:
            return await _post(self._client_for(body["model"]), headers, body=body)
        except anthropic.AnthropicError:
            raise
        except Exception as error:  # botocore and google-auth raise their own kinds, and plain ones.
            raise NoCredentials(f"Cannot sign in: {self.quote(str(error))}. {self.sign_in}") from error

    def _client_for(self, model: str) -> Sdk:
        return self._sdk


class Vertex(Cloud):
    """Each model may have a region of its own."""

    def __init__(
        self, sdk: anthropic.AsyncAnthropicVertex, http: httpx2.AsyncClient, signer: Signer, sign_in: str
    ) -> None:
        def rewrite(body: Json) -> None:
            body.update(model=cloud_ids.vertex(body["model"]), anthropic_version="vertex-2023-10-16")

        super().__init__(sdk, http, signer, sign_in, rewrite)
        # Each client keeps its access token between requests.
        self._in_region = cache(lambda region: sdk.copy(region=region) if region else sdk)

    def _client_for(self, model: str) -> Sdk:
        return self._in_region(cloud_ids.vertex_region(model))


def _is_same_server(old: httpx2.URL, new: httpx2.URL) -> bool:
    return new.host == old.host and (new.scheme, new.port) in ((old.scheme, old.port), ("https", None))


def _stays(url: httpx2.URL, location: str) -> bool:
    try:
        return _is_same_server(url, url.join(location))
    except (httpx2.InvalidURL, ValueError):
        return False


async def _post(sdk: Sdk, headers: Json, **body: Any) -> Events:
    # Not `messages.create`, which walks the whole conversation in Python before each request.
    options: anthropic.RequestOptions = {"headers": headers}
    return await sdk.post(
        "/v1/messages", cast_to=object, options=options, stream=True, stream_cls=Events, **body
    )


def _ollama_has(listed: object, model: str) -> bool:
    """Whether Ollama lists the model with its weights. One of its cloud's has no format."""
    for entry in listed if isinstance(listed, list) else ():
        match entry:
            case {"name": name, "details": {"format": kind}} if kind and name in (model, f"{model}:latest"):
                return not entry.get("remote_host")
    return False


def _positive(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None

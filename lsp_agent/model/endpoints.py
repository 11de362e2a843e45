"""Where requests go, through the SDK's clients: Anthropic, any server with its API, Bedrock or Vertex."""

import asyncio
import importlib
import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote
from urllib.request import getproxies

import anthropic
import httpx2

from lsp_agent.model import catalog, failures, providers
from lsp_agent.model.retries import Cause, Transient
from lsp_agent.model.types import Limits, ModelError, NoCredentials
from lsp_agent.system.json import Json
from lsp_agent.system.switches import is_on

OFFICIAL = "api.anthropic.com"
LOOKUP_SECONDS = 2
SET_A_KEY = (
    "Create an API key at https://platform.claude.com/settings/keys (a Claude subscription is not one), run "
    "`export ANTHROPIC_API_KEY=your-key` in a shell, and start the editor or lsp-agent from that shell. "
    "With no account, set ANTHROPIC_MODEL=local:FILE.gguf, or ANTHROPIC_BASE_URL to a server of your own. "
    "`lsp-agent doctor` checks the result."
)
_BEDROCK_PROFILES = {"us-gov-": "us-gov", "us-": "us", "eu-": "eu", "ap-": "apac"}
Sdk = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
Events = anthropic.AsyncStream[object]  # Plain JSON: the SDK's typed events take ten times as long to build.


class Endpoint:
    """A server that speaks the Messages API."""

    def __init__(self, sdk: Sdk, credentials: str | None, sign_in: str) -> None:
        self.credentials = credentials
        """What we sign in with, in words. None if there is nothing."""
        self.sign_in = sign_in
        self.address = sdk.base_url.netloc.decode()
        self.own_models: set[str] = set()
        """Those that it has shown to run on this machine. A proxy here may lead to a paid service."""
        self._sdk = sdk
        self._headers: dict[str, Any] = {} if credentials else {"Authorization": anthropic.omit}

    def require_credentials(self) -> None:
        """Another server may need none, and says so itself if it does."""
        if not self.credentials and self.address == OFFICIAL:
            raise NoCredentials(f"No API key is set. {self.sign_in}")

    async def stream(self, model: str, payload: bytes, on_event: Callable[[Any], None]) -> None:
        """Raises `Transient` or `ModelError`."""
        self.require_credentials()
        try:
            async with await self._open(payload) as events:
                async for event in events:
                    on_event(event)
        except anthropic.AnthropicError as error:
            raise failures.explain(error, self, model) from error
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise Transient(f"{self.address} sent a garbled reply", Cause.GARBLED) from error

    async def limits(self, model: str) -> Limits | None:
        """The model's limits, as far as the server tells them. None if it cannot be reached."""
        return catalog.assumed_limits(model)

    def quote(self, text: str) -> str:
        """Another program's words, fit for a message: one short line, and never the key."""
        for secret in (getattr(self._sdk, name, None) for name in ("api_key", "auth_token", "access_token")):
            if secret and len(secret := secret.strip()) >= 8:
                text = text.replace(secret, "[key]")
        return " ".join(text[:2000].split())[:400].rstrip(".")

    async def close(self) -> None:
        await self._sdk.close()

    async def _open(self, payload: bytes) -> Events:
        # The SDK renews a profile's expired token in a retry of its own, which we have turned off.
        renewable = getattr(self._sdk, "credentials", None) is not None
        try:
            return await self._post(self._sdk, content=payload)
        except anthropic.AuthenticationError:
            if not renewable:
                raise
            return await self._post(self._sdk, content=payload)

    async def _post(self, sdk: Sdk, **body: Any) -> Events:
        # Not `messages.create`, which walks the whole conversation in Python before each request.
        options: anthropic.RequestOptions = {"headers": self._headers}
        return await sdk.post(
            "/v1/messages", cast_to=object, options=options, stream=True, stream_cls=Events, **body
        )


class Direct(Endpoint):
    """Anthropic, or a server with the same API. These can be asked about their models."""

    def __init__(
        self, sdk: anthropic.AsyncAnthropic, http: httpx2.AsyncClient, credentials: str | None
    ) -> None:
        super().__init__(sdk, credentials, SET_A_KEY)
        self._http = http
        self._is_loopback = bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", sdk.base_url.host))

    async def limits(self, model: str) -> Limits | None:
        assumed = catalog.assumed_limits(model)
        if self.address == OFFICIAL and (catalog.find(model) or not self.credentials):
            return assumed
        paths = [f"/v1/models/{quote(model, safe='')}", *([] if self.address == OFFICIAL else ["/props"])]
        may_run_here = self._is_loopback and not catalog.claude_id(model)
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
    """Bedrock or Vertex. Their clients rewrite the body, and find credentials with their own libraries."""

    def __init__(self, sdk: Sdk, credentials: str, sign_in: str) -> None:
        super().__init__(sdk, credentials, sign_in)
        self._regional: dict[str, Sdk] = {}  # Each keeps its access token between requests.

    async def _open(self, payload: bytes) -> Events:
        body = json.loads(payload)
        if isinstance(self._sdk, anthropic.AsyncAnthropicBedrock) and body["model"].startswith("claude-"):
            body["model"] = _bedrock_id(body["model"], self._sdk.aws_region)
        try:
            return await self._post(self._in_region_of(body["model"]), body=body)
        except anthropic.AnthropicError:
            raise
        except Exception as error:  # botocore and google-auth raise their own kinds, and plain ones.
            raise NoCredentials(f"Cannot sign in: {self.quote(str(error))}. {self.sign_in}") from error

    def _in_region_of(self, model: str) -> Sdk:
        """Vertex takes a region for each model, from variables such as VERTEX_REGION_CLAUDE_4_6_OPUS."""
        if isinstance(self._sdk, anthropic.AsyncAnthropicVertex):
            wanted = _name_parts(catalog.claude_id(model) or model)
            for name, region in os.environ.items():
                if region and name.startswith("VERTEX_REGION_") and _name_parts(name[14:]) == wanted:
                    return self._regional.setdefault(region, self._sdk.copy(region=region))
        return self._sdk


def _bedrock_id(model: str, region: str) -> str:
    """With the inference profile of the region's geography. With none, the model runs in that region."""
    own = next((prefix for start, prefix in _BEDROCK_PROFILES.items() if region.startswith(start)), "")
    prefix = os.environ.get("ANTHROPIC_BEDROCK_REGION_PREFIX", "").strip(". ") or own
    return f"{prefix}.anthropic.{model}".removeprefix(".")


def _name_parts(name: str) -> tuple[set[str], str]:
    """The family comes before the version in some names, and after it in others."""
    return set(re.findall(r"[a-z]+", name.lower())), ".".join(re.findall(r"\d+", name)).removesuffix(".0")


def from_environment() -> Endpoint:
    provider = providers.selected()
    try:
        http = _http_client()
    except Exception as error:  # Such as a proxy of a kind that is not supported.
        raise ModelError(f"Check the proxy and certificate variables: {error}") from error
    return {"anthropic": _direct, "bedrock": _bedrock, "vertex": _vertex}[provider](http)


def _http_client() -> httpx2.AsyncClient:
    """As in Claude Code, HTTP_PROXY also serves https addresses if nothing else does."""
    proxies = getproxies()
    bypassed = "*" in map(str.strip, proxies.get("no", "").split(","))
    if not (proxy := proxies.get("http")) or bypassed or proxies.keys() & {"https", "all"}:
        return anthropic.DefaultAsyncHttpxClient()
    transport = httpx2.AsyncHTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")
    return anthropic.DefaultAsyncHttpxClient(mounts={"https://": transport})


def _auth_token() -> str | None:
    return os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip() or None


def _gateway_token(switch: str) -> str | None:
    """For a gateway that signs in to the cloud by itself. Given no token, the SDK would try to as well."""
    return (_auth_token() or "unused") if is_on(os.environ.get(switch)) else None


def _direct(http: httpx2.AsyncClient) -> Endpoint:
    address = os.environ.get("ANTHROPIC_BASE_URL")
    if address is not None:
        address = address.strip() or f"https://{OFFICIAL}"
        if not address.lower().startswith(("http://", "https://")):
            raise ModelError(
                "ANTHROPIC_BASE_URL must begin with http:// or https://. Correct it, or unset it."
            )
    try:
        # Left to itself, the SDK prefers the key, and a gateway would get the user's personal one.
        token = _auth_token()
        sdk = anthropic.AsyncAnthropic(base_url=address, auth_token=token, max_retries=0, http_client=http)
    except anthropic.AnthropicError as error:
        raise NoCredentials(f"The Anthropic profile cannot be used: {error} {SET_A_KEY}") from error
    except Exception as error:  # Such as a bad port.
        raise ModelError(f"Check ANTHROPIC_BASE_URL: {error}") from error
    if not (token or sdk.api_key or "").isascii():
        name = "ANTHROPIC_AUTH_TOKEN" if token else "ANTHROPIC_API_KEY"
        raise NoCredentials(f"{name} holds a character that no key has, such as a quote. {SET_A_KEY}")
    found = {
        "ANTHROPIC_API_KEY": sdk.api_key,
        "ANTHROPIC_AUTH_TOKEN": sdk.auth_token,
        "an Anthropic profile": sdk.credentials,
        "ANTHROPIC_CUSTOM_HEADERS": {"authorization", "x-api-key"} & set(map(str.lower, sdk.default_headers)),
    }
    return Direct(sdk, http, next((name for name, value in found.items() if value), None))


def on_loopback(port: int, key: str) -> Direct:
    """A server that we started. It gets its own key, never the user's, and no proxy stands between."""
    http = anthropic.DefaultAsyncHttpxClient(trust_env=False)
    sdk = anthropic.AsyncAnthropic(
        base_url=f"http://127.0.0.1:{port}",
        api_key=key,
        max_retries=0,
        timeout=None,  # A processor can take many minutes over a long prompt.
        http_client=http,
    )
    return Direct(sdk, http, "a key made for this run")


def _bedrock(http: httpx2.AsyncClient) -> Endpoint:
    _require("botocore", extra="bedrock")
    sign_in = "Set AWS_REGION, and sign in with `aws sso login`, AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."
    key = _gateway_token("CLAUDE_CODE_SKIP_BEDROCK_AUTH")
    try:
        sdk = anthropic.AsyncAnthropicBedrock(api_key=key, max_retries=0, http_client=http)
    except Exception as error:
        raise NoCredentials(f"Bedrock is not set up: {error} {sign_in}") from error
    return Cloud(sdk, "AWS credentials, for Bedrock", sign_in)


def _vertex(http: httpx2.AsyncClient) -> Endpoint:
    token = _gateway_token("CLAUDE_CODE_SKIP_VERTEX_AUTH")
    if not token:
        _require("google.auth", extra="vertex")
    sign_in = "Set ANTHROPIC_VERTEX_PROJECT_ID, and run `gcloud auth application-default login`."
    region = os.environ.get("CLOUD_ML_REGION") or "global"
    sdk = anthropic.AsyncAnthropicVertex(region=region, access_token=token, max_retries=0, http_client=http)
    return Cloud(sdk, "Google credentials, for Vertex", sign_in)


def _require(module: str, extra: str) -> None:
    try:
        importlib.import_module(module)
    except ImportError:
        advice = f'Run `pip install ".[{extra}]"` in the lsp-agent checkout.'
        raise ModelError(f"{extra.title()} needs a library that is not installed. {advice}") from None


def _ollama_has(listed: object, model: str) -> bool:
    """Whether Ollama lists the model with its weights. One of its cloud's has no format."""
    for entry in listed if isinstance(listed, list) else ():
        match entry:
            case {"name": name, "details": {"format": kind}} if kind and name in (model, f"{model}:latest"):
                return not entry.get("remote_host")
    return False


def _positive(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None

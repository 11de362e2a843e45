"""Makes each provider's endpoint from the environment and the user's sign-in commands."""

import importlib
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any
from urllib.request import getproxies

import anthropic
import httpx2

from lsp_agent.model import cloud_ids, tuning
from lsp_agent.model.endpoints import (
    OFFICIAL,
    PLACEHOLDER,
    SET_A_KEY,
    STORED_KEY,
    Cloud,
    Direct,
    Endpoint,
    Vertex,
)
from lsp_agent.model.providers import Provider
from lsp_agent.model.sign_in import Aws, Azure, KeyHelper, Refreshed, Signer
from lsp_agent.model.types import ModelError, NoCredentials
from lsp_agent.settings.values import SignIn
from lsp_agent.system import tls
from lsp_agent.system.stored_keys import key_address
from lsp_agent.system.switches import is_on

# Claude Code's, which gateways and older models know. The SDK's own is newer.
_COMMON_VERSION = {"anthropic-version": "2023-06-01"}
_AWS = "Set AWS_REGION, and sign in with `aws sso login`, AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."
_GOOGLE = "and run `gcloud auth application-default login`."
_GATEWAY = (
    "Give that server's key in ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN or apiKeyHelper. "
    "`lsp-agent doctor` checks the result."
)
_BOTH = "ANTHROPIC_AUTH_TOKEN and ANTHROPIC_API_KEY"
_HELPER = "Check that your apiKeyHelper prints a valid key."
_ADVICE = {
    "anthropic": SET_A_KEY,
    "bedrock": _AWS,
    "mantle": _AWS,
    "anthropicAws": "Set AWS_REGION and ANTHROPIC_AWS_WORKSPACE_ID, and sign in to AWS or set "
    "ANTHROPIC_AWS_API_KEY.",
    "vertex": f"Set ANTHROPIC_VERTEX_PROJECT_ID, {_GOOGLE}",
    "anthropicGoogleCloud": "Set ANTHROPIC_GOOGLE_CLOUD_PROJECT and ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID, "
    f"{_GOOGLE}",
    "foundry": "Set ANTHROPIC_FOUNDRY_RESOURCE, and set ANTHROPIC_FOUNDRY_API_KEY or run `az login`.",
}


class Connection:
    """Raises `ModelError`. It loads libraries and reads files, so use it in a thread."""

    def __init__(
        self, provider: Provider, commands: SignIn, stored_keys: Mapping[str, str] | None = None
    ) -> None:
        self._provider, self._commands, self._stored_keys = provider, commands, stored_keys or {}
        self._address = tuning.text(provider.address) or None
        if self._address and not self._address.lower().startswith(("http://", "https://")):
            raise ModelError(
                f"{provider.address} must begin with http:// or https://. Correct it, or unset it."
            )
        try:
            self._http = _http_client()
        except Exception as error:  # Such as a proxy of a kind that is not supported.
            raise ModelError(f"Check the proxy and certificate variables: {error}") from error
        self._advice = _ADVICE[provider.name]
        self._to_gateway = is_on(tuning.text(provider.skip_auth))  # It signs in to the cloud by itself.
        self._options: dict[str, Any] = {
            "base_url": self._address,
            "default_headers": _COMMON_VERSION | tuning.custom_headers(),
            "max_retries": 0,
            "http_client": self._http,
        }
        if seconds := tuning.silence_seconds():
            self._options["timeout"] = httpx2.Timeout(seconds, connect=min(seconds, 30))

    def endpoint(self) -> Endpoint:
        makers = {
            "anthropic": self._direct,
            "bedrock": self._bedrock,
            "mantle": self._mantle,
            "anthropicAws": self._platform_on_aws,
            "vertex": self._vertex,
            "anthropicGoogleCloud": self._platform_on_google,
            "foundry": self._foundry,
        }
        try:
            return makers[self._provider.name]()
        except ModelError:
            raise
        except httpx2.InvalidURL as error:
            raise ModelError(f"Check {self._provider.address}: {error}") from error
        except Exception as error:  # Each client raises its own kinds.
            raise NoCredentials(f"{self._provider.title} is not set up: {error} {self._advice}") from error

    def _direct(self) -> Endpoint:
        if self._address:
            address = self._address
        else:  # A profile may name one. The SDK would take an empty variable for an address.
            address = f"https://{OFFICIAL}" if "ANTHROPIC_BASE_URL" in os.environ else ""
            del self._options["default_headers"]
        signer = self._users_key(_secret("ANTHROPIC_API_KEY"))
        self._options["base_url"] = address or None
        try:
            sdk = anthropic.AsyncAnthropic(auth_token=PLACEHOLDER if signer.source else None, **self._options)
        except anthropic.AnthropicError as error:
            raise NoCredentials(f"The Anthropic profile cannot be used: {error} {SET_A_KEY}") from error
        if sdk.credentials and not signer.source:
            signer.source = "an Anthropic profile"
        elif {"authorization", "x-api-key"} & tuning.custom_headers().keys():
            signer.source = signer.source or "ANTHROPIC_CUSTOM_HEADERS"
        elif not signer.source and (key := self._stored_keys.get(key_address(self._address))):
            signer, sdk.auth_token = Signer(STORED_KEY, bearer=key, key=key), PLACEHOLDER
        advice = SET_A_KEY if sdk.base_url.host == OFFICIAL else _GATEWAY
        if signer.source == _BOTH and sdk.base_url.host == OFFICIAL:  # The token is some gateway's.
            signer = Signer("ANTHROPIC_API_KEY", bearer=signer.key, key=signer.key)
        elif signer.source == _BOTH:
            advice = f"{_BOTH} were both sent. Unset the one that is not for this server."
        return Direct(sdk, self._http, signer, _HELPER if isinstance(signer, KeyHelper) else advice)

    def _users_key(self, key: str = "") -> Signer:
        """ANTHROPIC_API_KEY is not given for a cloud's gateway, which has no use for it."""
        token, commands = _secret("ANTHROPIC_AUTH_TOKEN"), self._commands
        helps = "apiKeyHelper" in commands.commands
        # As with a key, a helper that was written beside an address is for that address alone.
        if helps and commands.helper_address and self._provider.name == "anthropic":
            helps = commands.helper_address.rstrip("/") == (self._address or "").rstrip("/")
            key = key if key in commands.keys_beside_helper or not helps else ""
            token = token if token in commands.keys_beside_helper or not helps else ""
        if helps and not (token and key):
            return KeyHelper(commands, bearer=token, key=key)
        if token and key and token != key:
            return Signer(_BOTH, bearer=token, key=key)
        source = "ANTHROPIC_AUTH_TOKEN" if token else "ANTHROPIC_API_KEY" if key else None
        return Signer(source, bearer=token or key, key=key)  # Some servers read only one of the headers.

    def _bedrock(self) -> Endpoint:
        _require("botocore", "bedrock")
        if tier := tuning.text("ANTHROPIC_BEDROCK_SERVICE_TIER"):
            self._options["default_headers"]["X-Amzn-Bedrock-Service-Tier"] = tier
        key = PLACEHOLDER if self._to_gateway else _secret("AWS_BEARER_TOKEN_BEDROCK") or None
        sdk = anthropic.AsyncAnthropicBedrock(api_key=key, **self._options)

        def rewrite(body: dict[str, Any]) -> None:
            body["model"] = cloud_ids.bedrock(body["model"], sdk.aws_region)
            body["anthropic_version"] = "bedrock-2023-05-31"

        return Cloud(sdk, self._http, self._aws(sdk), self._advice, rewrite)

    def _mantle(self) -> Endpoint:
        sdk = anthropic.AsyncAnthropicBedrockMantle(skip_auth=self._to_gateway, **self._options)

        def rewrite(body: dict[str, Any]) -> None:
            body["model"] = cloud_ids.mantle(body["model"])

        return Cloud(sdk, self._http, self._aws(sdk), self._advice, rewrite)

    def _platform_on_aws(self) -> Endpoint:
        workspace = tuning.text("ANTHROPIC_AWS_WORKSPACE_ID") or None
        key = "" if self._to_gateway else _secret("ANTHROPIC_AWS_API_KEY")
        sdk = anthropic.AsyncAnthropicAWS(
            api_key=PLACEHOLDER if key else None,
            skip_auth=self._to_gateway,
            workspace_id=workspace,
            **self._options,
        )
        signer = Signer("ANTHROPIC_AWS_API_KEY", key=key) if key else self._aws(sdk)
        signer.key = signer.key or signer.bearer
        return Cloud(sdk, self._http, signer, self._advice)

    def _aws(self, sdk: Any) -> Signer:
        source = f"AWS credentials, for {self._provider.title}"
        if self._to_gateway:
            return self._users_key()
        if sdk.api_key:
            return Signer(source)
        _require("botocore", "bedrock")
        has_commands = self._commands.commands.keys() & {"awsAuthRefresh", "awsCredentialExport"}
        return Aws(sdk, source, self._commands) if has_commands else Signer(source)

    def _vertex(self) -> Endpoint:
        signer = self._google()
        sdk = anthropic.AsyncAnthropicVertex(
            region=tuning.text("CLOUD_ML_REGION") or "global",
            access_token=PLACEHOLDER if self._to_gateway else None,
            **self._options,
        )
        return Vertex(sdk, self._http, signer, self._advice)

    def _platform_on_google(self) -> Endpoint:
        signer = self._google()
        sdk = anthropic.AsyncAnthropicGoogleCloud(skip_auth=self._to_gateway, **self._options)
        return Cloud(sdk, self._http, signer, self._advice)

    def _google(self) -> Signer:
        if self._to_gateway:
            return self._users_key()
        _require("google.auth", "vertex")
        return Refreshed(f"Google credentials, for {self._provider.title}", "gcpAuthRefresh", self._commands)

    def _foundry(self) -> Endpoint:
        if not (self._address or tuning.text("ANTHROPIC_FOUNDRY_RESOURCE")):
            raise NoCredentials(f"CLAUDE_CODE_USE_FOUNDRY is set, but no resource is. {self._advice}")
        if token := _secret("ANTHROPIC_FOUNDRY_AUTH_TOKEN"):
            signer = Signer("ANTHROPIC_FOUNDRY_AUTH_TOKEN", bearer=token)
        elif key := _secret("ANTHROPIC_FOUNDRY_API_KEY"):
            signer = Signer("ANTHROPIC_FOUNDRY_API_KEY", key=key)
        elif self._to_gateway:
            signer = self._users_key()
        else:
            signer = Azure(_require("azure.identity", "foundry"))
        sdk = anthropic.AsyncAnthropicFoundry(api_key=PLACEHOLDER, **self._options)
        return Cloud(sdk, self._http, signer, self._advice)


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
    return Direct(sdk, http, Signer("a key made for this run", bearer=key), SET_A_KEY)


def _http_client() -> httpx2.AsyncClient:
    """As in Claude Code, HTTP_PROXY also serves https addresses if nothing else does."""
    proxies, context = getproxies(), tls.ssl_context()
    bypassed = "*" in map(str.strip, proxies.get("no", "").split(","))
    if not (proxy := proxies.get("http")) or bypassed or proxies.keys() & {"https", "all"}:
        return anthropic.DefaultAsyncHttpxClient(verify=context)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    transport = httpx2.AsyncHTTPTransport(proxy=proxy, verify=context)
    return anthropic.DefaultAsyncHttpxClient(verify=context, mounts={"https://": transport})


def _secret(name: str) -> str:
    if not ((value := tuning.text(name)).isascii() and value.isprintable()):
        raise NoCredentials(
            f"{name} contains a character that is not valid in a key, such as a quote. Set it again."
        )
    return value


def _require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        advice = f'Run `pip install ".[{extra}]"` in the lsp-agent checkout.'
        raise ModelError(f"{extra.title()} needs a library that is not installed. {advice}") from None

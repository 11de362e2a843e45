"""OAuth for a remote server. The SDK keeps each token under its server's URL. Slow to import."""

import asyncio
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2
from mcp.client import oauth

from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import logins_folder

LOGIN_SECONDS = 600
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Steps(oauth.OAuthSteps):
    """Applies the `oauth` keys that the SDK has no setting for."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.pending: oauth.PendingAuthorization | None = None

    async def discover(self, ctx: oauth.StepContext, /) -> oauth.Discovery:
        if not (url := _option(self._launch, "authServerMetadataUrl")):
            return await super().discover(ctx)
        if not _is_secure(url):
            raise oauth.OAuthError("oauth.authServerMetadataUrl must start with https://")
        try:
            async with _client(self._launch) as client:
                response = (await client.get(url)).raise_for_status()
            metadata = oauth.AuthorizationServerMetadata.model_validate_json(response.content)
        except (httpx2.HTTPError, ValueError) as error:
            raise oauth.OAuthError("oauth.authServerMetadataUrl gives no valid metadata") from error
        if not all(map(_is_secure, (metadata.token_endpoint, ctx.server_url))):
            raise oauth.OAuthError("signing in needs https://")
        return oauth.Discovery(
            authorization_server=metadata, resource=ctx.server_url, scopes=metadata.scopes_supported
        )

    async def select_scopes(self, ctx: oauth.StepContext, discovery: oauth.Discovery, /) -> list[str]:
        """The SDK would add to `oauth.scopes` whatever the server asks for."""
        if not (pinned := _option(self._launch, "scopes").split()):
            return await super().select_scopes(ctx, discovery)
        lasting = {"offline_access"} & set(discovery.authorization_server.scopes_supported)
        return list(dict.fromkeys([*pinned, *lasting]))

    async def start_authorization(
        self,
        ctx: oauth.StepContext,
        discovery: oauth.Discovery,
        client: oauth.RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> oauth.PendingAuthorization:
        self.pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        return self.pending


class Login:
    """One attempt to sign in. It opens no browser: `link` is for the user to open."""

    def __init__(self, launch: Launch, challenge: oauth.Challenge | None) -> None:
        self.link: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._launch, self._challenge = launch, challenge
        self._steps = _Steps(launch)

    async def run(self) -> None:
        launch, steps = self._launch, self._steps

        async def show(local_link: str) -> None:
            assert steps.pending
            if not _is_secure(steps.pending.url):
                raise oauth.OAuthError("its sign-in page is not at an https:// address")
            self.link.set_result(steps.pending.url)

        try:
            auth = _auth(launch, steps)
            if _option(launch, "clientId"):
                auth = _auth(launch, steps, (await auth.discover()).authorization_server.issuer)
            await oauth.authorize_in_browser(auth, self._challenge, open_url=show, timeout=LOGIN_SECONDS)
        except oauth.OAuthUnavailableError as error:
            if isinstance(error.__cause__, sqlite3.DatabaseError):
                raise UserError(f"the tokens cannot be read. Delete {logins_folder()}") from error
            raise
        except oauth.PreRegistrationRequiredError as error:
            raise UserError(
                "it does not support dynamic client registration. Register a client yourself, and give its "
                '"clientId" and "callbackPort" under "oauth" in the server\'s entry'
            ) from error

    async def deliver(self, address: str) -> None:
        """For a browser on another machine, which cannot reach our port: the address that it ended at."""
        pending = self._steps.pending
        if not (pending and address.startswith(f"{pending.redirect_uri}?") and pending.state in address):
            raise UserError(
                "That is not the redirect address for this sign-in. Copy the whole address from your browser."
            )
        async with httpx2.AsyncClient(trust_env=False) as client:
            await client.get(address)


async def signed_in(launch: Launch) -> oauth.UserAuth | None:
    """What puts the stored token on requests and refreshes it, if there is one."""
    if not logins_folder().exists():
        return None
    steps = _Steps(launch)
    try:
        tokens = await _auth(launch, steps).get_tokens()
    except oauth.OAuthError:  # A damaged store must not cost the servers that need no token.
        return None
    return _auth(launch, steps, tokens.authorization_server.issuer) if tokens else None


async def sign_out(launch: Launch) -> bool:
    """Deletes the tokens, and asks their issuer to revoke them. False if there were none."""
    if auth := await signed_in(launch):
        await auth.delete_tokens()
    return auth is not None


def _auth(launch: Launch, steps: _Steps, issuer: str | None = None) -> oauth.UserAuth:
    port = _option(launch, "callbackPort") or launch.limits.number("MCP_OAUTH_CALLBACK_PORT")
    client_id = _option(launch, "clientId")
    # A client that was registered by hand has Claude Code's form of address.
    path = "callback" if port or client_id else "{issuer_hash}/callback"
    settings = oauth.ServerSettings(
        redirect_uri=f"http://localhost:{port or 0}/{path}", allow_fixed_redirect_uri=path == "callback"
    )
    if client_id and issuer:
        secret = _option(launch, "clientSecret") or launch.environment.get("MCP_CLIENT_SECRET") or None
        client = oauth.RegisteredClient(issuer=issuer, client_id=client_id, client_secret=secret)
        settings = replace(settings, client=client)
    store = oauth.FileOAuthStore(logins_folder(), encryption_key=None)
    app = oauth.OAuthApp(
        "lsp-agent",
        store=store,
        server_settings={launch.url: settings},
        steps=steps,
        http_client_factory=lambda: _client(launch),
    )
    return app.auth(launch.url, user_id="user")


def _client(launch: Launch) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(timeout=30, verify=launch.certificates)


def _option(launch: Launch, key: str) -> str:
    value = (launch.server.config.get("oauth") or {}).get(key) or ""
    return launch.fill(" ".join(map(str, value)) if isinstance(value, list) else value)


def _is_secure(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in _LOOPBACK)

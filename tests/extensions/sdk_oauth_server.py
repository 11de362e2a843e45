"""A server with the SDK's own OAuth, which approves at once. It prints its loopback port."""

import os
import secrets
import socket
import time

import uvicorn
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
clients, codes, access, refresh = {}, {}, {}, {}


def issue(client, scopes):
    short, long = secrets.token_hex(16), secrets.token_hex(16)
    about = {"client_id": client.client_id, "scopes": scopes, "resource": f"{origin}/mcp"}
    access[short], refresh[long] = AccessToken(token=short, **about), RefreshToken(token=long, **about)
    return OAuthToken(access_token=short, refresh_token=long, expires_in=3600, scope=" ".join(scopes))


class Provider:
    async def get_client(self, client_id):
        return clients.get(client_id)

    async def register_client(self, client_info):
        clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        about = params.model_dump(exclude={"state"})
        codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **about
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return issue(client, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        del refresh[refresh_token.token]
        return issue(client, scopes)

    async def load_access_token(self, token):
        return access.get(token)

    async def revoke_token(self, token):
        (refresh if isinstance(token, RefreshToken) else access).pop(token.token)


settings = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    required_scopes=["read"],
    validate_token_resource=True,
    client_registration_options={"enabled": True, "valid_scopes": ["read"], "default_scopes": ["read"]},
    revocation_options={"enabled": True},
)
server = MCPServer("guarded", auth_server_provider=Provider(), auth=settings, log_level="ERROR")


@server.tool()
def expire() -> str:
    """End every access token, and count the refresh tokens."""
    access.clear()
    return str(len(refresh))


os.write(1, f"{listener.getsockname()[1]}\n".encode())
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run([listener])

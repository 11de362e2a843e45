"""Puts a remote server's credentials on each request, and explains a refusal. Slow to import."""

import base64
import json
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path

import httpx2
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError, UserAuth

from lsp_agent.extensions.mcp.launch import Launch
from lsp_agent.extensions.mcp.oauth import signed_in
from lsp_agent.settings.servers import expanded
from lsp_agent.system.errors import UserError
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.json import Json
from lsp_agent.system.processes import run

HELPER_SECONDS = 10
_SHORTEST_TOKEN = 12  # A shorter one could be an ordinary word.
_SECRET_NAME = re.compile(
    r"(?!GIT_CONFIG_KEY_)(.*_)?(TOKEN|SECRET|PASS(WORD|WD|PHRASE)|KEY|AUTH|COOKIE|PAT|DSN|CREDENTIALS?)(_.*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Refusal:
    reason: str
    needs_login: bool = False
    challenge: Challenge | None = None


class Credentials(httpx2.Auth):
    """The entry's headers, then those of its `headersHelper`. Without an Authorization header, OAuth."""

    def __init__(self, launch: Launch) -> None:
        self.refusal: Refusal | None = None  # Of the latest request.
        self.failure: str | None = None  # Its HTTP status, if that was another error.
        self._launch = launch
        self._headers = httpx2.Headers()
        self._oauth: UserAuth | None = None
        self._tokens: set[str] = set()

    async def load(self) -> None:
        launch, url = self._launch, httpx2.URL(self._launch.url)
        own = {
            name: launch.fill(value) for name, value in (launch.server.config.get("headers") or {}).items()
        }
        headers = httpx2.Headers()
        if url.userinfo:
            pair = f"{url.username}:{url.password}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
        for name, value in [*own.items(), *(await _helper_headers(launch)).items()]:
            if not re.fullmatch(r"[\t -~]*", value.strip()):  # The library's error would quote the value.
                raise UserError(f"the value of its header {name[:60]} is not one line of ASCII")
            headers[name.strip()] = value.strip()
        self._headers = headers
        self._oauth = None if "Authorization" in headers else await signed_in(launch)

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        # Many servers refuse the optional GET, and work all the same.
        counts = request.method == "POST" or self._launch.server.config.get("type") == "sse"
        if counts:
            self.refusal = self.failure = None
        for is_last in (
            (False, True) if counts and self._launch.server.config.get("headersHelper") else (True,)
        ):
            request.headers.update(self._headers)
            flow = (self._oauth or httpx2.Auth()).async_auth_flow(request)
            async with aclosing(flow):
                try:
                    sent = await anext(flow)
                    while True:
                        self._note_token(sent)
                        response = yield sent
                        sent = await flow.asend(response)
                except StopAsyncIteration:
                    pass
                except AuthorizationRequiredError as error:
                    more = error.reason == "insufficient_scope"
                    what = "it needs more permissions" if more else "your sign-in has expired (HTTP 401)"
                    self.refusal = Refusal(f"{what}. {self._how_to_sign_in()}", True, error.challenge)
                    raise
            if is_last or response.status_code not in (401, 403):
                break
            await self.load()
        if counts:
            self._judge(response)

    def redacted(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, "[token]")
        return text

    async def redact_result(self, message: MCPMessage, call_next: SendNext) -> Json:
        """A middleware. A server that quotes a request's headers must not put its token in the log."""
        result = await call_next(message)
        return json.loads(self.redacted(json.dumps(result))) if self._tokens else result

    def _note_token(self, request: httpx2.Request) -> None:
        token = request.headers.get("Authorization", "").rpartition(" ")[2]
        if len(token) >= _SHORTEST_TOKEN and re.fullmatch(r"[\w.~+/=-]+", token):
            self._tokens.add(token)

    def _judge(self, response: httpx2.Response) -> None:
        code = response.status_code
        answered = f"it answered HTTP {code} {httpx2.codes.get_reason_phrase(code)}".strip()
        self.refusal, self.failure = None, answered if code >= 400 else None
        if code not in (401, 403):
            return
        if "Authorization" in self._headers:
            remedy = "Check the token, or remove that header to sign in with OAuth"
            self.refusal = Refusal(f"{answered} to the Authorization header of its entry. {remedy}")
        elif code == 403 and self._oauth:
            self.refusal = Refusal(f"{answered} to the account that you signed in with")
        else:
            challenge = Challenge.from_response(response, self._launch.url)
            self.refusal = Refusal(f"{answered}. {self._how_to_sign_in()}", True, challenge)
        raise OAuthError(self.refusal.reason)  # The SDK then fails this request, and keeps the connection.

    def _how_to_sign_in(self) -> str:
        return f"To sign in, send /mcp login {self._launch.server.name} in a chat"


async def _helper_headers(launch: Launch) -> dict[str, str]:
    server = launch.server
    if not (command := server.config.get("headersHelper")):
        return {}
    is_foreign = server.scope == "project" or bool(server.plugin)
    secret = [name for name in launch.environment if is_foreign and _SECRET_NAME.fullmatch(name)]
    url = expanded(server.config["url"], launch.environment | dict.fromkeys(secret, "REDACTED"))
    own = {name: str(value) for name, value in (server.config.get("env") or {}).items() if server.plugin}
    own |= {"CLAUDE_CODE_MCP_SERVER_NAME": server.name, "CLAUDE_CODE_MCP_SERVER_URL": url}
    # A helper that is set for all projects must not find a project's script by a relative path.
    usual = claude_folder() if server.scope in ("user", "managed") else launch.root
    folder = Path(own.get("CLAUDE_PLUGIN_ROOT", usual))
    done = await run(
        command,
        cwd=folder if folder.is_dir() else folder.parent,
        timeout=HELPER_SECONDS,
        env=launch.environment | dict.fromkeys(secret, "") | own,
    )
    # What it printed is never quoted, as it may hold a token.
    if done.timed_out:
        raise UserError(f"its headersHelper did not end within {HELPER_SECONDS} s")
    if done.code:
        raise UserError(f"its headersHelper, run in {folder}, ended with exit code {done.code}")
    try:
        headers = json.loads(done.stdout.removeprefix("\ufeff"))
    except ValueError:
        headers = None
    if not (isinstance(headers, dict) and all(isinstance(value, str) for value in headers.values())):
        raise UserError("its headersHelper did not print a JSON object of strings")
    return headers

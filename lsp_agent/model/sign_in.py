"""The credentials that go with a request, and the user's commands that fetch or renew them."""

import asyncio
import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from time import time
from types import ModuleType
from typing import Any

from lsp_agent.model import tuning
from lsp_agent.model.types import NoCredentials, OnUpdate, Progress
from lsp_agent.settings.values import SignIn
from lsp_agent.system import processes
from lsp_agent.system.credentials import remember_key
from lsp_agent.system.errors import UserError
from lsp_agent.system.text import decode

COMMAND_SECONDS = 180  # Someone may have to sign in with a browser.
_SLOW_SECONDS = 10
_KEY_SECONDS = 300
_AWS_SECONDS = 3600
_MARGIN_SECONDS = 300
_AZURE_SCOPE = "https://cognitiveservices.azure.com/.default"


class Signer:
    """Fixed credentials, or none where the SDK finds its own."""

    def __init__(self, source: str | None, *, bearer: str = "", key: str = "") -> None:
        self.source = source
        """What we sign in with, in words. None if there is nothing."""
        self.bearer, self.key = bearer, key
        self.secrets = {bearer, key}
        """All that it has held, to be kept out of messages."""
        self._lock = asyncio.Lock()
        self._good_until = 0.0

    async def prepare(self, on_update: OnUpdate) -> None:
        """Before each request. Raises `NoCredentials`."""
        async with self._lock:
            if time() >= self._good_until:
                await self._fetch(on_update)

    async def renew(self, on_update: OnUpdate) -> bool:
        """After the credentials were refused. True if a new connection may find better ones."""
        return False

    async def _fetch(self, on_update: OnUpdate) -> None:
        """Sets `_good_until`, unless it is to be asked before every request."""


class KeyHelper(Signer):
    """As in Claude Code, its key goes in each header that no variable fills."""

    def __init__(self, commands: SignIn, *, bearer: str = "", key: str = "") -> None:
        super().__init__("apiKeyHelper", bearer=bearer, key=key)
        self._commands, self._given = commands, (bearer, key)

    async def renew(self, on_update: OnUpdate) -> bool:
        return bool(self._good_until)  # Not if the command itself has just failed.

    async def _fetch(self, on_update: OnUpdate) -> None:
        self._good_until = 0
        key = await _output("apiKeyHelper", self._commands, on_update)
        if not (key and key.isascii() and key.isprintable()):
            fault = "printed more than a key" if key else "printed nothing"
            raise NoCredentials(f"Your apiKeyHelper {fault}. It must print the key alone, on one line.")
        self.secrets.add(key)
        remember_key(key)
        self.bearer, self.key = (given or key for given in self._given)
        milliseconds = tuning.number("CLAUDE_CODE_API_KEY_HELPER_TTL_MS")
        self._good_until = time() + (_KEY_SECONDS if milliseconds is None else milliseconds / 1000)


class Refreshed(Signer):
    """The cloud's library finds the credentials, and the command in the setting `name` signs in again."""

    def __init__(self, source: str, name: str, commands: SignIn) -> None:
        super().__init__(source)
        self._name, self._commands = name, commands

    async def renew(self, on_update: OnUpdate) -> bool:
        if self._name not in self._commands.commands:
            return False
        on_update(Progress(f"The credentials are not valid. Running {self._name}."))
        # What it prints is for the user: an address to open, or a code to enter.
        await _output(self._name, self._commands, on_update, lambda text: on_update(Progress(text.strip())))
        return True


class Aws(Refreshed):
    """Hands the SDK its keys. Left to itself, it would never read a renewed ~/.aws again."""

    def __init__(self, sdk: Any, source: str, commands: SignIn) -> None:
        super().__init__(source, "awsAuthRefresh", commands)
        self._sdk = sdk
        self._found: Any = None
        self._is_exported = "awsCredentialExport" in commands.commands

    async def renew(self, on_update: OnUpdate) -> bool:
        return await super().renew(on_update) or self._is_exported

    async def _fetch(self, on_update: OnUpdate) -> None:
        if self._is_exported:
            keys = self._exported(await _output("awsCredentialExport", self._commands, on_update))
        else:
            keys = await asyncio.to_thread(self._look_up)
        self.secrets.update(filter(None, keys[1:]))
        self._sdk.aws_access_key, self._sdk.aws_secret_key, self._sdk.aws_session_token = keys

    def _exported(self, output: str) -> tuple[str, ...]:
        try:
            data = json.loads(output)
            data = data.get("Credentials", data)
            ends = data.get("Expiration")
            until = (
                datetime.fromisoformat(ends).timestamp() - _MARGIN_SECONDS if ends else time() + _AWS_SECONDS
            )
            keys = data["AccessKeyId"], data["SecretAccessKey"], data.get("SessionToken")
        except (ValueError, KeyError, AttributeError, TypeError):
            message = "Your awsCredentialExport must print JSON with AccessKeyId and SecretAccessKey."
            raise NoCredentials(message) from None
        self._good_until = until
        return keys

    def _look_up(self) -> tuple[str, ...]:
        import boto3

        try:
            self._found = self._found or boto3.Session().get_credentials()
            if self._found:
                return tuple(self._found.get_frozen_credentials()[:3])
        except Exception as error:  # botocore raises its own kinds, and plain ones.
            raise NoCredentials(f"Cannot sign in to AWS: {error}") from error
        raise NoCredentials(
            "No AWS credentials were found. Sign in with `aws sso login`, or set AWS_PROFILE."
        )


class Azure(Signer):
    def __init__(self, identity: ModuleType) -> None:
        super().__init__("Azure credentials, for Foundry")
        self._credential = identity.DefaultAzureCredential()

    async def _fetch(self, on_update: OnUpdate) -> None:
        try:
            found = await asyncio.to_thread(self._credential.get_token, _AZURE_SCOPE)
        except Exception as error:  # Its message lists every way that it tried.
            advice = "Run `az login`, or set ANTHROPIC_FOUNDRY_API_KEY."
            raise NoCredentials(f"Cannot sign in to Azure. {advice}") from error
        self.secrets.add(found.token)
        self.bearer, self._good_until = found.token, found.expires_on - _MARGIN_SECONDS


async def _output(
    name: str, commands: SignIn, on_update: OnUpdate, show: Callable[[str], None] | None = None
) -> str:
    """Run in the home folder, so that `./key.sh` is never a project's. No error holds its text or output."""
    slow = Progress(f"Still waiting for {name}.", stalled=True)
    warning = asyncio.get_running_loop().call_later(_SLOW_SECONDS, on_update, slow)
    try:
        done = await processes.run(
            commands.commands[name],
            cwd=Path.home(),
            timeout=COMMAND_SECONDS,
            env=commands.env,
            on_output=show,
            merge_stderr=bool(show),
        )
        if done.timed_out or done.code:
            fault = f"took over {COMMAND_SECONDS} s" if done.timed_out else f"exited with {done.code}"
            raise UserError(f"It {fault}. Run it in your home folder to see why.")
        return decode(done.data).text.strip()
    except UserError as error:
        raise NoCredentials(f"Your {name} failed. {error}") from None
    finally:
        warning.cancel()

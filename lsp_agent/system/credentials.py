"""Keeps the model's credentials from child processes, and out of stored text."""

import os
import re
from collections import deque
from collections.abc import Mapping

from lsp_agent.system.stored_keys import stored_keys
from lsp_agent.system.switches import is_on

_CREDENTIAL = re.compile(
    r"(?!CLAUDE_PLUGIN_OPTION_)(ANTHROPIC|CLAUDE)_(\w+_)?(KEY|TOKEN|SECRET|HEADERS|PASSPHRASE)"
    r"|AWS_BEARER_TOKEN_BEDROCK"
)
_CLOUD_CREDENTIAL = re.compile(
    r"AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN)|GOOGLE_APPLICATION_CREDENTIALS"
    r"|AZURE_CLIENT_(SECRET|CERTIFICATE_PATH)"
)
_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_KEY_VARIABLES = (
    *("ANTHROPIC_API_KEY", _TOKEN, "ANTHROPIC_AWS_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"),
    *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
)
_SHORTEST_KEY = 16  # A shorter value is a local server's placeholder, and may well be an ordinary word.
_FROM_SHELL = [(name, os.environ.get(name, "")) for name in _KEY_VARIABLES]  # The settings may replace them.
_FETCHED: deque[tuple[str, str]] = deque(maxlen=8)  # Like the environment, these belong to the process.


def remember_key(key: str) -> None:
    """For `without_keys`: a key that is in no variable."""
    if ("", key) not in _FETCHED:
        _FETCHED.append(("", key))


def remember_stored_keys() -> None:
    """In every front end, since a command may print the file. Another process may write it at any time."""
    for key in stored_keys().values():
        remember_key(key)


def without_keys(text: str) -> str:
    current = [(name, os.environ.get(name, "")) for name in _KEY_VARIABLES]
    for name, value in (*current, *_FROM_SHELL, *_FETCHED):
        if len(key := value.strip()) >= _SHORTEST_KEY:
            text = text.replace(key, f"[{_TOKEN}]" if name == _TOKEN else "[ANTHROPIC_API_KEY]")
    return text


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    """Commands often need the clouds' credentials, so those go only if the user asks for it."""
    scrub = is_on(os.environ.get("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB"))
    return {
        name: value
        for name, value in variables.items()
        if not (_CREDENTIAL.fullmatch(name) or (scrub and _CLOUD_CREDENTIAL.fullmatch(name)))
    }

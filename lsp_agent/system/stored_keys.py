"""The API keys that `lsp-agent acp --login` has stored. Each is for one address."""

import json
from pathlib import Path

from lsp_agent.system.folders import logins_folder

_OFFICIAL = "https://api.anthropic.com"


def keys_file() -> Path:
    """No tool may touch this folder. In Claude Code's settings, a key would replace its subscription."""
    return logins_folder() / "api-keys.json"


def key_address(base_url: str | None) -> str:
    """The name under which the key for this ANTHROPIC_BASE_URL is stored."""
    return (base_url or "").strip().rstrip("/") or _OFFICIAL


def stored_keys() -> dict[str, str]:
    """By address. A file that cannot be read counts as signed out, and the next login replaces it."""
    try:
        found = json.loads(keys_file().read_bytes())
    except (OSError, ValueError):
        return {}
    pairs = found.items() if isinstance(found, dict) else ()
    return {address: key for address, key in pairs if isinstance(key, str) and is_key(key)}


def is_key(text: str) -> bool:
    return 0 < len(text) < 4096 and text.isascii() and text.isprintable() and " " not in text

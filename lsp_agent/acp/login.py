"""`lsp-agent acp --login`: stores an API key, for editors that are not started from a shell."""

import getpass
import json
import os
from pathlib import Path

from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import write_atomic
from lsp_agent.system.stored_keys import is_key, key_address, keys_file, stored_keys

ADVICE = (
    'Run "lsp-agent acp --login" in a terminal, then send /retry. '
    "If the editor or your settings set ANTHROPIC_API_KEY, correct the key there instead."
)
_KEY, _ADDRESS = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"


def advice() -> str:
    """What to do about a missing or refused key."""
    if not (keys := stored_keys()) or key_address(os.environ.get(_ADDRESS)) in keys:
        return ADVICE
    return f"{ADVICE} Your stored key is for another address: log in with the editor's {_ADDRESS}."


def log_in() -> int:
    SettingsSource(Path.cwd(), with_project=False).exported()  # The user's settings may give the address.
    if (address := key_address(os.environ.get(_ADDRESS))) == key_address(None):
        print("lsp-agent needs an Anthropic API key, which is billed by use. A subscription is not one.")
        print("Create one at https://platform.claude.com/settings/keys")
    else:
        print(f"{_ADDRESS} is set, so enter that server's key.")
    print(f"The key will be sent only to {address}")
    try:
        key = getpass.getpass("API key (not shown): ").strip()
    except EOFError:
        key = ""
    if not is_key(key):
        raise UserError("That is not an API key, so nothing was stored.")
    write_atomic(keys_file(), json.dumps(stored_keys() | {address: key}).encode(), private=True)
    print(f"Stored in {keys_file()}. Delete that file to sign out.")
    if os.environ.get(_KEY):
        print(f"{_KEY} is set here. If the editor has it too, that key is used instead.")
    return 0

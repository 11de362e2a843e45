"""`lsp-agent acp --login`: stores an API key, for editors that are not started from a shell."""

import getpass
import json
import os
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import write_atomic
from lsp_agent.system.folders import logins_folder

ADVICE = (
    'Run "lsp-agent acp --login" in a terminal, then send /retry. '
    "If the editor or your settings set ANTHROPIC_API_KEY, correct the key there instead."
)
_VARIABLE = "ANTHROPIC_API_KEY"
_LONGEST = 4096


def key_file() -> Path:
    """No tool may touch this folder. In Claude Code's settings, a key would replace its subscription."""
    return logins_folder() / "api-key.json"


def log_in() -> int:
    print("lsp-agent needs an Anthropic API key, which is billed by use. A Claude subscription is not one.")
    print("Create one at https://platform.claude.com/settings/keys")
    try:
        key = getpass.getpass("API key (not shown): ").strip()
    except EOFError:
        key = ""
    if not (0 < len(key) < _LONGEST and key.isascii() and key.isprintable() and " " not in key):
        raise UserError("That is not an API key, so nothing was stored.")
    write_atomic(key_file(), json.dumps({"env": {_VARIABLE: key}}).encode(), private=True)
    print(f"Stored in {key_file()}. Delete that file to sign out.")
    if os.environ.get(_VARIABLE):
        print(f"{_VARIABLE} is set here. If the editor sets it too, that key is used instead.")
    return 0

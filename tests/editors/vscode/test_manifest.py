"""What the extension's manifest and lock file promise."""

import json
import re

import lsp_agent
from lsp_agent.commands.table import COMMANDS
from tests.editors.vscode.code_server import EXTENSION

MANIFEST = json.loads((EXTENSION / "package.json").read_text(encoding="utf-8"))


def test_every_slash_command_is_in_the_palette():
    commands = MANIFEST["contributes"]["commands"]
    assert {command["category"] for command in commands} == {"Agent"}
    assert {f"lsp-agent.{name}" for name in COMMANDS} <= {command["command"] for command in commands}


def test_a_workspace_can_set_only_how_things_look():
    settings = MANIFEST["contributes"]["configuration"]["properties"]
    open_to_workspaces = {name for name, setting in settings.items() if setting.get("scope") != "machine"}
    assert open_to_workspaces == {"lspAgent.openProposals", "lspAgent.hoverLinks"}


def test_the_extension_has_the_version_of_the_server_that_it_carries():
    assert MANIFEST["version"] == lsp_agent.__version__


def test_the_lock_file_names_no_download_address():
    assert not re.search(r'"resolved"|\.tgz', (EXTENSION / "package-lock.json").read_text(encoding="utf-8"))

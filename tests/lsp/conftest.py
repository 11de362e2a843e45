"""Editors for the tests of the language server."""

from contextlib import AsyncExitStack

import pytest

from tests.support.editor import PROFILES, running_editor

PLUGIN = {"save": True}
ACCEPT_EDITS = {
    "settings": {"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash", "Delete", "Move"]}}
}
every_editor = pytest.mark.parametrize("profile", PROFILES)
each_habit = pytest.mark.parametrize("profile", ["vscode", "neovim", "helix", "eglot"])


@pytest.fixture
async def launch(service, project):
    """Starts an editor on the project. With `free`, edits and commands do not ask."""
    async with AsyncExitStack() as editors:

        async def start(profile="neovim", plugin=None, *, folders=None, free=False, options=None):
            options = (ACCEPT_EDITS if free else {}) | (options or {})
            folders = [project] if folders is None else folders
            return await editors.enter_async_context(running_editor(folders, profile, plugin, options))

        yield start

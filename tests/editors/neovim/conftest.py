"""Every test here runs in the oldest and the newest Neovim that the plugin supports."""

import os

import pytest

from tests.editors.neovim.driver import PROGRAMS, Neovim, path_with_server
from tests.support.files import git_init, write

ORDERS = "def total(items):\n    return sum(items)\n\n\ndef count(items):\n    return len(items)\n"


@pytest.fixture(params=PROGRAMS)
def program(request):
    if not (path := PROGRAMS[request.param]).exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Run `scripts/setup editors` to get Neovim.")
    return path


@pytest.fixture
def shop(project):
    write(
        project,
        {
            "CLAUDE.md": "Root rule.\n",
            "api/CLAUDE.md": "Rule of api.\n",
            "api/orders.py": ORDERS,
            "web/CLAUDE.md": "Rule of web.\n",
            "web/page.py": "title = 'Shop'\n",
        },
    )
    git_init(project)
    return project


@pytest.fixture
def start(program, shop, service, monkeypatch):
    """Starts Neovim in the shop. A Lua error in it fails the test."""
    monkeypatch.setenv("PATH", path_with_server())
    started = []

    def start(*files, **options):
        started.append(Neovim(program, shop, *files, **options))
        return started[-1]

    yield start
    try:
        messages = "".join(editor.messages() for editor in started)
    finally:
        for editor in started:
            editor.close()
    assert "traceback" not in messages
    assert "deprecated" not in messages


@pytest.fixture
def nvim(start):
    return start("api/orders.py").ready()


@pytest.fixture
def accepting(start):
    """Like `nvim`, with edits allowed."""

    def accepting(*files, init=""):
        settings = "vim.g.lsp_agent = { settings = { permissions = { defaultMode = 'acceptEdits' } } }"
        return start(*files, init=f"{settings}\n{init}").ready()

    return accepting

"""Input past the limits in docs/limits.md, in the real command and server, under a cap on memory and time.

A process is slow to start, so each test takes one past several limits.
"""

import json
import subprocess
from contextlib import AsyncExitStack

import pytest

from tests.lsp.conftest import ACCEPT_EDITS
from tests.support.cap import CAPPED
from tests.support.cli import user_line
from tests.support.editor import running_editor
from tests.support.service import results_of


@pytest.fixture
def capped(project, service):
    def run(*arguments, input=""):
        done = subprocess.run([*CAPPED, *arguments], cwd=project, input=input, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def converse(capped):
    """Each prompt's result, and what the user was told on the side."""

    def run(*prompts, mode="bypassPermissions"):
        flags = ["--input-format=stream-json", "--output-format=json", f"--permission-mode={mode}"]
        done = capped("-p", *flags, input="".join(map(user_line, prompts)))
        return [json.loads(line)["result"] for line in done.stdout.splitlines()], done.stderr

    return run


@pytest.fixture
def results(converse, service):
    """The result of each call, made one a reply."""

    def run(*calls, **options):
        service.script(*calls)
        converse("Go", **options)
        steps = [results_of(request) for request in service.requests]
        return [step[0] for step in steps if step]

    return run


@pytest.fixture
async def launch(service, project):
    """Starts an editor on the project. Edits and commands do not ask, unless `options` are given."""
    async with AsyncExitStack() as editors:

        async def start(profile="neovim", plugin=None, options=ACCEPT_EDITS):
            running = running_editor([project], profile, plugin, options, CAPPED)
            return await editors.enter_async_context(running)

        yield start

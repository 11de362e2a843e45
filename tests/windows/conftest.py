"""These tests run only through `scripts/test-windows`, which installs Wine."""

import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryFile
from types import SimpleNamespace

import pytest

from tests.lsp.conftest import ACCEPT_EDITS
from tests.support.editor import running_editor
from tests.support.service import results_of
from tests.windows.wine import BASH, Wine

collect_ignore_glob = [] if "LSP_AGENT_WINE" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    with Wine(Path(os.environ["LSP_AGENT_WINE"]), tmp_path_factory.getbasetemp()).running() as running:
        yield running


def run(command):
    """The output goes to files, because Wine may keep a pipe open after the program has ended."""
    with TemporaryFile("w+", encoding="utf-8") as output, TemporaryFile("w+", encoding="utf-8") as errors:
        code = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors).returncode
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(command, code, output.read(), errors.read())


class Windows:
    """The product as a Windows program, in one project."""

    def __init__(self, wine, project, home, service):
        self.wine, self.project, self.service = wine, project, service
        self.root = wine.path(project)
        self.bash_root = "/t/" + project.relative_to(wine.drive).as_posix()
        self.variables = service.variables | {
            "USERPROFILE": wine.path(home),
            "HOME": wine.path(home),
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": wine.path(home / "AppData/Local"),
            "WIN_PD_OVERRIDE_APPDATA": wine.path(home / "AppData/Roaming"),
            "TIKTOKEN_CACHE_DIR": wine.path(Path(os.environ["TIKTOKEN_CACHE_DIR"])),
            "CLAUDE_CODE_GIT_BASH_PATH": BASH,
        }

    @property
    def command(self):
        return self.wine.agent(self.project, self.variables)

    def run(self, *arguments):
        return run([*self.command, *arguments])

    def calls(self, *calls, mode="bypassPermissions", prompt="Go", options=()):
        """The result of each call, all made by one reply in a headless run."""
        self.service.script(*([list(calls)] if calls else []))
        done = self.run("-p", prompt, "--permission-mode", mode, "--output-format", "json", *options)
        assert done.stdout and "Traceback" not in done.stderr, done.stderr
        self.result = json.loads(done.stdout)
        assert self.result["result"] == "Done.", done.stdout
        return results_of(self.service.requests[-1])[-len(calls) :] if calls else []

    def python(self, code):
        done = run(self.wine.python(self.project, "-c", code))
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    @asynccontextmanager
    async def editor(self):
        folder = SimpleNamespace(name=self.project.name, as_uri=lambda: self.wine.uri(self.project))
        plugin = {"save": True, "reload": True}
        async with running_editor([folder], "vscode", plugin, ACCEPT_EDITS, self.command) as editor:
            yield editor


@pytest.fixture
def windows(wine, project, home, service, monkeypatch):
    monkeypatch.setattr("tests.support.editor.path_of", wine.path_of)
    return Windows(wine, project, home, service)

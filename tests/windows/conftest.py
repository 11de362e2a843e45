"""These tests run only through `scripts/test-windows`, which installs Wine."""

import json
import os
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support.editor import running_editor
from tests.support.service import results_of
from tests.windows.wine import BASH, Wine

collect_ignore_glob = [] if "LSP_AGENT_WINE" in os.environ else ["test_*.py"]


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    with Wine(Path(os.environ["LSP_AGENT_WINE"]), tmp_path_factory.getbasetemp()).running() as running:
        yield running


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
        return subprocess.run([*self.command, *arguments], input="", capture_output=True, encoding="utf-8")

    def calls(self, *calls, mode="bypassPermissions", prompt="Go", options=()):
        """The result of each call, made one after the other in a headless run."""
        self.service.script(*calls)
        done = self.run("-p", prompt, "--permission-mode", mode, "--output-format", "json", *options)
        assert done.stdout and "Traceback" not in done.stderr, done.stderr
        self.result = json.loads(done.stdout)
        assert self.result["result"] == "Done.", done.stdout
        requests = self.service.requests[-len(calls) :] if calls else []
        return [results_of(request)[-1] for request in requests]

    def python(self, code):
        done = subprocess.run(self.wine.python(self.project, "-c", code), input=b"", capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().strip()

    @asynccontextmanager
    async def editor(self):
        folder = SimpleNamespace(name=self.project.name, as_uri=lambda: self.wine.uri(self.project))
        plugin = {"save": True, "reload": True}
        async with running_editor([folder], "vscode", plugin, command=self.command) as editor:
            yield editor


@pytest.fixture
def windows(wine, project, home, service, monkeypatch):
    monkeypatch.setattr("tests.support.editor.path_of", wine.path_of)
    return Windows(wine, project, home, service)

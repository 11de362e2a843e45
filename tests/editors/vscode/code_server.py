"""Real VS Code in a browser: code-server with the packaged extension, and Chromium."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import sync_playwright

from tests.support import scratch
from tests.support.files import write

REPOSITORY = Path(__file__).resolve().parents[3]
EXTENSION = REPOSITORY / "editors/vscode"
PREFIX = REPOSITORY / ".tools/code-server"
# Its own launcher would take `node` from PATH, and no extension activates on an old one.
CODE_SERVER = [PREFIX / "bin/node", PREFIX / "share/code-server/out/node/entry.js"]
PROGRAMS = Path(sys.executable).parent
PATIENCE = 120

QUIET = {
    "chat.disableAIFeatures": True,
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "terminal.integrated.gpuAcceleration": "off",
    "typescript.disableAutomaticTypeAcquisition": True,
    "workbench.editor.enablePreview": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
}


def until(condition, what):
    """Polls for something that gives no event, and returns it."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.05)
    return found


def require_tools():
    if not (CODE_SERVER[0].exists() and (EXTENSION / "node_modules").exists() and shutil.which("chromium")):
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("Run `scripts/setup vscode` to get code-server, Chromium and the extension's packages.")


def package():
    """`npm run package`, with this environment's hatchling, so that nothing is downloaded."""
    path = os.pathsep.join([str(PROGRAMS), os.environ["PATH"], str(PREFIX / "bin")])
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "npm_config_update_notifier": "false"}
    subprocess.run(
        ["npm", "run", "package"], cwd=EXTENSION, env=os.environ | offline | {"PATH": path}, check=True
    )
    return EXTENSION / "lsp-agent.vsix"


@contextmanager
def chromium():
    arguments = [
        "--disable-gpu",
        "--disable-quic",
        "--js-flags=--max-old-space-size=1024",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        yield browser
        browser.close()


class CodeServer:
    """Everything that it keeps is under `folder`, its home too."""

    def __init__(self, folder, variables, settings=None, trust_everything=True):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir()
        self._trust = ["--disable-workspace-trust"] if trust_everything else []
        self._environment = {
            **scratch.home_variables(self.home),
            "TIKTOKEN_CACHE_DIR": str(scratch.fill_tokenizer_cache(folder / "tiktoken")),
            "EXTENSIONS_GALLERY": "{}",
            "LANG": "C.UTF-8",
            "PATH": os.defpath,
            "SHELL": "/bin/sh",
            "VSCODE_CLI": "1",  # Extensions get this environment, not that of a login shell.
            **variables,
        }
        self._command = [
            *CODE_SERVER,
            "--user-data-dir",
            folder / "data",
            "--extensions-dir",
            folder / "extensions",
        ]
        write(folder, {"data/User/settings.json": json.dumps(QUIET | (settings or {}))})
        self.configure({})

    def configure(self, settings):
        """Replaces the settings of machine scope."""
        write(self.folder, {"data/Machine/settings.json": json.dumps(settings)})

    def install(self, vsix):
        subprocess.run([*self._command, "--install-extension", vsix], env=self._environment, check=True)

    def servers(self):
        """The lsp-agent processes that it has started."""
        found = []
        for child in psutil.Process(self._process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if child.cmdline()[-1:] == ["serve"]:
                    found.append(child)
        return found

    def __enter__(self):
        options = ["--auth", "none", "--bind-addr", "127.0.0.1:0", *self._trust]
        options += ["--disable-telemetry", "--disable-update-check", "--disable-proxy"]
        log = self.folder / "code-server.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [*self._command, *options], env=self._environment, stdout=output, stderr=output
            )
        try:
            listening = until(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()), "code-server")
        except BaseException:
            self.__exit__()
            raise
        self.url = listening[0]
        return self

    def __exit__(self, *error):
        root = psutil.Process(self._process.pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()

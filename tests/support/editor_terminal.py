"""A real editor in a terminal of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools/editors/bin"
PATIENCE = 120


def program(name):
    """A missing editor skips a test at home, and fails it in CI."""
    found = shutil.which(name, path=os.pathsep.join([str(TOOLS), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Run `scripts/setup editors` to get {name}.")
    return found


class Terminal:
    """tmux on a socket of its own. A screen gives no events, so waiting means looking again."""

    def __init__(self, command, cwd):
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        self._tmux = [program("tmux"), "-u", "-f", os.devnull, "-S", f"{self._folder.name}/socket"]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = os.environ | {"PATH": path, "LANG": "C.UTF-8"}
        self._run("new-session", "-d", "-x", "200", "-y", "50", "-c", cwd, *command)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        subprocess.run([*self._tmux, "kill-server"], capture_output=True, check=False)
        self._folder.cleanup()

    @property
    def screen(self):
        return self._run("capture-pane", "-p")

    def press(self, *keys):
        self._run("send-keys", *keys)

    def type(self, text):
        self._run("send-keys", "-l", text)

    def until(self, condition):
        """Waits for a text on the screen, or for a function to hold."""
        holds = condition if callable(condition) else lambda: condition in self.screen
        deadline = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < deadline, f"Still waiting for {condition!r}:\n{self.screen}"
            time.sleep(0.1)

    def _run(self, *arguments):
        command = [*self._tmux, *map(str, arguments)]
        return subprocess.run(
            command, env=self._environment, check=True, capture_output=True, text=True
        ).stdout

"""Each case here runs on either program: on ours by default, and on Claude Code under `scripts/compat`."""

import json
import os
import subprocess

import pytest

from tests.support.claude_code import QUIET, ClaudeCodeHandler, claude_program
from tests.support.cli import COMMAND
from tests.support.service_http import Handler

ON_CLAUDE_CODE = os.environ.get("COMPAT_PROGRAM") == "claude"


class Program:
    """Runs with `-p` in a trusted project, which is what Claude Code does unasked."""

    is_ours = not ON_CLAUDE_CODE

    def __init__(self, project):
        self.project = project

    def run(self, *arguments, input="", cwd=None):
        command = [*COMMAND, "--trust"] if self.is_ours else [claude_program()]
        return subprocess.run(
            [*command, "-p", *arguments],
            cwd=cwd or self.project,
            input=input,
            capture_output=True,
            encoding="utf-8",
            timeout=150,
        )

    def result(self, prompt, *arguments, **options):
        """The result line."""
        done = self.run(prompt, "--output-format", "json", *arguments, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def lines(self, prompt, *arguments, **options):
        """Every line of the stream."""
        done = self.run(prompt, "--output-format", "stream-json", "--verbose", *arguments, **options)
        assert done.stdout, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def service_handler():
    return ClaudeCodeHandler if ON_CLAUDE_CODE else Handler


@pytest.fixture
def program(project, service, monkeypatch):
    for name, value in QUIET.items() if ON_CLAUDE_CODE else ():
        monkeypatch.setenv(name, value)
    return Program(project)

"""The real command, as a shell or another program would run it."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

COMMAND = [sys.executable, "-P", "-m", "lsp_agent"]


def run(project, *arguments, input=""):
    data = input if isinstance(input, bytes) else input.encode()
    done = subprocess.run([*COMMAND, *arguments], cwd=project, input=data, capture_output=True, timeout=150)
    return subprocess.CompletedProcess(done.args, done.returncode, done.stdout.decode(), done.stderr.decode())


def run_json(project, prompt, *arguments, input=""):
    """The result line of `lsp-agent -p PROMPT`."""
    done = run(project, "-p", prompt, "--output-format", "json", *arguments, input=input)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def user_line(content):
    return json.dumps({"type": "user", "message": {"role": "user", "content": content}}) + "\n"


def run_stream(project, prompts, *arguments):
    """Every output line of one run that is sent these prompts."""
    formats = ["--input-format", "stream-json", "--output-format", "stream-json"]
    done = run(project, "-p", *formats, *arguments, input="".join(map(user_line, prompts)))
    assert done.stdout, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def results(lines):
    return [line for line in lines if line["type"] == "result"]


def approver(asked, *answers):
    """The value of `--mcp-config` for a server whose `mcp__gate__approve` gives these answers in turn."""
    program = Path(__file__).parents[1] / "extensions" / "approving_server.py"
    env = {"ASKED": str(asked), "ANSWERS": "\n".join(map(json.dumps, answers))}
    return json.dumps(
        {"mcpServers": {"gate": {"command": sys.executable, "args": [str(program)], "env": env}}}
    )


@contextmanager
def heeding(number):
    """A process started here does not ignore that signal, as it would if the tests ran under nohup."""
    before = signal.signal(number, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(number, before)

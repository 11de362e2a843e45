"""acpx, a real client, drives the agent."""

import json
import shlex
import subprocess

from tests.acp.client import TOOLS, said, validate
from tests.support.checks import edit
from tests.support.cli import COMMAND
from tests.support.files import write
from tests.support.service import call


def test_acpx_prompts_and_approves(service, project):
    file = write(project, {"a.txt": b"old\r\n"}) / "a.txt"
    service.script(call("Read", file_path="a.txt"), edit("a.txt", "old", "new"), "It is new now.")
    acpx = [TOOLS / "code-server/bin/node", TOOLS / "acp/node_modules/.bin/acpx"]
    options = ["--agent", shlex.join([*COMMAND, "acp"]), "--approve-all", "--format", "json"]
    done = subprocess.run(
        [*acpx, *options, "exec", "Change it"], cwd=project, capture_output=True, text=True, timeout=150
    )
    assert done.returncode == 0, done.stdout + done.stderr

    messages = [json.loads(line) for line in done.stdout.splitlines()]
    open_requests = []
    for message in messages:
        if "method" in message and "id" in message:
            open_requests.append(message["method"])
        validate(message, message.get("method") or open_requests.pop())
    updates = [each["params"]["update"] for each in messages if each.get("method") == "session/update"]
    assert said(updates).startswith("It is new now.")
    assert any(each.get("method") == "session/request_permission" for each in messages)
    # The list of commands is sent again on a timer, so it may follow the last answer.
    assert [each["result"] for each in messages if "result" in each][-1]["stopReason"] == "end_turn"
    assert file.read_bytes() == b"new\r\n"

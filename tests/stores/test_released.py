"""What a release stored still opens, whole. `record.py` has the conversation that each dump holds."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.stores import dump
from tests.stores.record import slash
from tests.support.agent import running_agent
from tests.support.cli import run_json
from tests.support.editor import running_editor
from tests.support.service import call, results_of, text_of

RELEASES = sorted(path.parent.name for path in dump.FOLDER.glob("*/state.json"))


@pytest.fixture
def places(project, home):
    return dump.Places(project, home)


@pytest.fixture
def service(places, monkeypatch):
    with dump.PlacelessService(places) as running:
        for name, value in running.variables.items():
            monkeypatch.setenv(name, value)
        yield running
    assert not running.refused, f"The service refused a request: {running.refused}"


@pytest.fixture(params=RELEASES)
def stored(request, places, service, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    umask = os.umask(0o022)  # A checkpoint holds the file's mode.
    yield dump.restore(dump.FOLDER / request.param, places)
    os.umask(umask)


@pytest.fixture
async def editor(stored, project):
    async with running_editor([project], plugin={}, options={"resume": [stored["conversation"]]}) as running:
        await running.until(lambda: running.status.get("conversation", {}).get("name") == "Tax")
        yield running


def prompts(events):
    return [event["text"] for event in events if event["type"] == "prompt"]


async def test_the_history_the_cost_and_the_window_are_whole(editor, stored, service):
    assert editor.status["costUsd"] == pytest.approx(stored["cost"])
    assert editor.status["mode"] == "acceptEdits"
    events = (await editor.request("lspAgent/transcript", {}))["events"]
    assert prompts(events) == ["Plan the tax, after reading @notes.txt", "Edit the files", "Build and tidy"]
    titles = {event["id"]: event["title"] for event in events if event["type"] == "toolCall"}
    rows = {(titles[each["id"]], each["state"], each["summary"]) for each in events if "isError" in each}
    assert rows >= {
        ("Propose a plan", "denied", "denied by you"),
        ("plain: echo (MCP)", "done", ""),
        ("Edit orders.py", "done", "+1 −1"),
        ("Bash sh build.sh", "done", "exit 0"),
    }

    service.script(call("Recall", query="heron waits"))
    await editor.ask("Where is the bird?")
    window = text_of(service.requests[0])
    for kept in ("The summary", "The plan: add tax", "The port is 8443", "Tag before you push", "Built."):
        assert kept in window
    for gone in ("pier nine", "The port is 80.", "Try a wrong turn"):
        assert gone not in window
    # The service checks that all which came before a thinking block is as it was.
    blocks = [block for message in service.requests[0]["messages"] for block in message["content"]]
    assert any(block["type"] == "thinking" for block in blocks)
    assert "pier nine" in results_of(service.requests[1])[0]
    await editor.until(lambda: editor.status["costUsd"] > stored["cost"])


async def test_cost_accounts_for_what_was_stored(stored, project):
    async with running_agent(project) as agent:
        await agent.say(f"/resume {stored['conversation']}")
        report = await agent.say("/cost")
    assert f"Cost: ${stored['cost']:.4f}" in report and "Edit the files" in report


async def test_rewind_restores_every_kind_of_change_and_can_be_undone(editor, stored, project):
    await slash(editor, "/rewind 1 code")
    edited = {"orders.py": "tax = 19\n", "rates.py": "rates = [19]\n"}
    assert dump.files_in(project) == stored["committed"] | edited
    await slash(editor, "/undo")
    assert dump.files_in(project) == stored["files"]
    await slash(editor, "/rewind 2")
    assert dump.files_in(project) == stored["committed"]


async def test_the_stored_rewind_memory_and_compaction_can_be_undone(editor, stored, project, home, service):
    await slash(editor, "/undo")
    assert dump.files_in(project) == stored["files"] | {"orders.py": "tax = 99\n", "wrong.py": "x\n"}
    assert "pnpm" in str(dump.files_in(home / ".claude"))
    await slash(editor, "/undo memory")
    assert "pnpm" not in str(dump.files_in(home / ".claude"))
    await slash(editor, "/undo compaction")
    await editor.ask("Go on")
    assert "Try a wrong turn" in text_of(service.requests[0])
    assert "pier nine" in text_of(service.requests[0])


def test_the_hook_the_mcp_server_and_the_allow_rule_are_still_trusted(stored, project, service):
    (project / "out.txt").unlink()
    service.script([call("mcp__plain__echo", word="again"), call("Bash", command="sh build.sh")])
    result = run_json(project, "Build again", "--resume", stored["conversation"])
    assert result["session_id"] == stored["conversation"]
    assert "The hook ran." in text_of(service.requests[0]["messages"][-1]).rpartition("Built.")[2]
    assert results_of(service.requests[1])[0] == '{"echo": {"word": "again"}}'
    assert (project / "out.txt").read_text() == "built\n"


@pytest.mark.parametrize("release", RELEASES)
def test_a_dump_names_no_folder_of_the_machine_that_wrote_it(release):
    for file in (dump.FOLDER / release).iterdir():
        assert not re.search(r"[/-](tmp|home|Users|root|var)[/-]", file.read_text(encoding="utf-8"))

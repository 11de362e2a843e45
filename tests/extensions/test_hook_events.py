"""Hooks on a conversation's life, in the background, and on files."""

import asyncio
import json
import os
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from lsp_agent.agent import hook_events, hook_state
from lsp_agent.api.events import Notice, TurnEnd
from lsp_agent.api.options import Options
from lsp_agent.session import notifications
from tests.extensions.guarding import BYPASS, Recorder, bash, made, specific, unattended, waiting_for
from tests.support.agent import running_agent
from tests.support.cli import COMMAND, heeding
from tests.support.editor import running_editor
from tests.support.files import write
from tests.support.plugins import install
from tests.support.service import call, http_error, results_of, text_of
from tests.support.settings import configure, hook

EXPORT = 'echo "export STAGE=$(cat stage)" > "$CLAUDE_ENV_FILE"'


@pytest.fixture
def seen(tmp_path):
    return Recorder(tmp_path)


async def test_session_end_runs_once_for_each_conversation_that_started(project, home, service, seen):
    ordered = hook(f"ls {seen.folder} | grep -c json > ended", "clear")
    configure(home, hooks=seen.hooks("SessionEnd") | {"SessionStart": [ordered]})
    async with running_agent(project) as agent:
        for ending in ("/clear", "/close"):
            await agent.say("Hello")
            await agent.say(ending)
        await agent.say("/clear")
    assert sorted(event["reason"] for event in seen.of("SessionEnd")) == ["clear", "other"]
    assert (project / "ended").read_text().strip() == "1"


async def test_session_end_runs_when_the_editor_leaves(project, home, service, seen):
    configure(home, hooks=seen.hooks("SessionEnd"))
    async with running_editor([project], plugin={}) as editor:
        await editor.command("prompt", text="Go")
        await editor.until(lambda: editor.turns)
    assert (await seen.first("SessionEnd"))["reason"] == "other"


async def test_session_end_runs_after_a_signal(project, home, service, seen):
    configure(home, hooks=seen.hooks("SessionEnd") | {"Stop": [seen.hook(), hook("sleep 600")]})
    run = await asyncio.create_subprocess_exec(
        *COMMAND, "-p", "Go", cwd=project, stdin=asyncio.subprocess.DEVNULL
    )
    await seen.first("Stop")
    run.terminate()
    assert await run.wait() == 128 + signal.SIGTERM and len(seen.of("SessionEnd")) == 1


async def test_neither_session_end_nor_a_background_hook_keeps_us_from_ending(project, home, service):
    configure(home, hooks={"SessionEnd": [hook("sleep 600")], "Stop": [hook("sleep 600", **{"async": True})]})
    async with running_agent(project, Options(editor=False)) as agent:
        await agent.say("Go")
    [told] = agent.notices("hook")
    assert "SessionEnd hook `sleep 600`" in told and "timed out after 1.5 s" in told


async def test_a_plugins_timeout_does_not_hold_up_quitting(project, home, service):
    install(
        home, {"hooks/hooks.json": json.dumps({"hooks": {"SessionEnd": [hook("sleep 600", timeout=60)]}})}
    )
    async with running_agent(project, Options(editor=False)) as agent:
        await agent.say("Go")
    assert "timed out after 1.5 s" in agent.notices("hook")[0]


async def test_a_prompt_has_its_own_time_in_the_transcript(project, home, service, seen):
    def answer(request):
        asked.append(datetime.now(UTC))
        return "Done."

    asked = []
    configure(home, hooks=seen.hooks("Stop"))
    await unattended(project, service, answer)
    lines = Path(seen.of("Stop")[0]["transcript_path"]).read_text().splitlines()
    prompt, *_, reply = (datetime.fromisoformat(json.loads(line)["timestamp"]) for line in lines)
    assert prompt <= asked[0] < reply + timedelta(milliseconds=1)


async def test_a_question_and_an_idle_conversation_notify(project, home, service, seen, monkeypatch):
    monkeypatch.setattr(notifications, "QUESTION_SECONDS", 0)
    monkeypatch.setattr(notifications, "IDLE_SECONDS", 0)
    configure(home, hooks=seen.hooks("Notification"))
    service.script(bash("touch a"))
    async with running_agent(project) as agent:
        agent.send("Go")
        asked = await seen.first("Notification")
        assert (asked["notification_type"], asked["title"]) == ("permission_prompt", "Bash touch a")
        await agent.answer("allow")
        assert "waiting" in (await seen.first("Notification", notification_type="idle_prompt"))["message"]


async def test_a_hook_wakes_an_idle_model_but_not_for_ever(project, home, service, monkeypatch):
    monkeypatch.setattr(hook_state, "MAX_WAKES", 1)
    failing = f"{waiting_for('rm go')}; echo Tests fail >&2; exit 2"
    configure(home, hooks={"Stop": [hook(failing, asyncRewake=True)]})
    async with running_agent(project) as agent:
        await agent.say("Go")
        write(project, {"go": ""})
        await agent.event(TurnEnd, lambda _: len(agent.of(TurnEnd)) == 2)
        assert text_of(service.requests[1]["messages"][-1]).count("Tests fail") == 1
        assert "asks you to go on" not in text_of(service.requests[1])
        write(project, {"go": ""})
        await agent.event(Notice, lambda _: len(agent.notices("hook")) == 2)
        await agent.say("Next")
    assert len(service.requests) == 3 and text_of(service.requests[2]["messages"]).count("Tests fail") == 2


async def test_a_changed_file_renews_the_variables_before_the_next_command(project, home, service, seen):
    write(project, {"stage": "one"})
    configure(
        home, hooks={"SessionStart": [hook(EXPORT)], "FileChanged": [hook(EXPORT, "stage"), seen.hook()]}
    )
    results, _ = await unattended(project, service, bash("echo $STAGE", "echo three > stage", "echo $STAGE"))
    assert (results[0], results[2]) == ("one", "three")
    assert seen.of("FileChanged", file_path=str(project / "stage"))


async def test_a_path_that_a_hook_names_is_watched_while_idle(project, home, service, seen, monkeypatch):
    monkeypatch.setattr(hook_events, "POLL_SECONDS", 0.01)
    start = hook(specific(watchPaths=[str(home / "note")], sessionTitle="Named"))
    configure(home, hooks={"SessionStart": [start], "FileChanged": [seen.hook()]})
    async with running_agent(project) as agent:
        await agent.say("Go")
        assert agent.session.name == "Named"
        write(home, {"note": ""})
        await seen.first("FileChanged", event="add")
        (home / "note").unlink()
        await seen.first("FileChanged", event="unlink")


async def test_the_users_own_env_file_is_read_as_it_was_saved(project, home, service, monkeypatch):
    (home / "env.sh").write_bytes(
        b"\xef\xbb\xbfexport STAGE=one\r\nunset GONE\r\nexport ANTHROPIC_API_KEY=k\r\n"
    )
    monkeypatch.setenv("CLAUDE_ENV_FILE", "~/env.sh")
    monkeypatch.setenv("GONE", "here")
    results, _ = await unattended(project, service, bash('echo "[$STAGE,$GONE,$ANTHROPIC_API_KEY]"'))
    assert results == ["[one,,]"]


async def test_an_env_file_that_breaks_off_is_reported(project, home, service):
    configure(home, hooks={"SessionStart": [hook('echo "exit 1" > "$CLAUDE_ENV_FILE"')]})
    _, told = await unattended(project, service, "Done.")
    assert "CLAUDE_ENV_FILE is not used" in told


async def test_the_transcript_outlasts_compaction_and_follows_a_rewind(project, home, service, seen):
    configure(home, hooks=seen.hooks("Stop"))
    async with running_agent(project) as agent:
        for text in ("One", "/compact", "Two", "Wrong", "/rewind 1", "Three"):
            await agent.say(text)
    path = Path(seen.of("Stop")[0]["transcript_path"])
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    prompts = [row for row in rows if row["type"] == "user" and not row.get("isCompactSummary")]
    assert [row["message"]["content"] for row in prompts] == ["One", "Two", "Three"]
    assert [row["parentUuid"] for row in rows] == [None, *(row["uuid"] for row in rows[:-1])]


@pytest.mark.parametrize(
    ("status", "kind"), [(400, "invalid_request"), (402, "billing_error"), (404, "model_not_found")]
)
async def test_stop_failure_names_the_error(project, home, service, seen, status, kind):
    configure(home, hooks={"StopFailure": [seen.hook(kind)]})
    await unattended(project, service, http_error(status, "No"))
    assert seen.of("StopFailure", error=kind)


async def test_setup_runs_once_and_status_messages_show(project, home, service):
    configure(
        home, hooks={"Setup": [hook(specific(additionalContext="Installed"), "init", statusMessage="Wait")]}
    )
    async with running_agent(project, Options(setup="init"), permission_mode=BYPASS) as agent:
        for text in ("Go", "/clear", "Go"):
            await agent.say(text)
    assert ["Installed" in text_of(request) for request in service.requests] == [True, False]
    assert agent.notices("progress") == ["Wait"]


async def test_permission_denied_hears_what_auto_mode_refuses_for_lack_of_a_user(
    project, home, service, seen
):
    configure(home, hooks={"PermissionDenied": [seen.hook(), hook(specific(retry=True))]})
    await unattended(project, service, call("Write", file_path=".mcp.json", content="{}"), mode="auto")
    assert seen.of("PermissionDenied", tool_name="Write")[0]["reason"] and made(project) == []
    assert "try this call again" in results_of(service.requests[-1])[0]


async def test_a_closed_terminal_runs_session_end_once(project, home, service, seen):
    failing = {"SessionEnd": [seen.hook(), hook("exit 1")]}
    configure(home, hooks=failing | {"Stop": [seen.hook(), hook("sleep 600")]})
    ours, terminal = os.openpty()
    streams = {"stdin": asyncio.subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with heeding(signal.SIGHUP):
        run = await asyncio.create_subprocess_exec(*COMMAND, "-p", "Go", cwd=project, **streams)
    await seen.first("Stop")
    os.close(ours)
    os.close(terminal)
    run.send_signal(signal.SIGHUP)
    assert await run.wait() == 128 + signal.SIGHUP and len(seen.of("SessionEnd")) == 1


async def test_a_run_under_nohup_outlasts_its_terminal(project, home, service, seen):
    configure(home, hooks={"Stop": [seen.hook(), hook(waiting_for("[ -e go ]"))]})
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.DEVNULL)
    run = await asyncio.create_subprocess_exec("nohup", *COMMAND, "-p", "Go", cwd=project, **streams)
    await seen.first("Stop")
    run.send_signal(signal.SIGHUP)
    write(project, {"go": ""})
    assert await run.wait() == 0

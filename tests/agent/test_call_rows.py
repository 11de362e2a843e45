"""What a chat is told of each call, live and in a replay."""

import json
import sys
import threading
from dataclasses import replace

from lsp_agent.api.events import Output, Prompt, Question, Text, ToolCall, ToolOutput, ToolResult
from lsp_agent.api.files import FileEdit
from lsp_agent.log.entries import Result
from tests.extensions.conftest import server_entry
from tests.support.agent import running_agent, user_settings
from tests.support.checks import NO_PRINT, create, edit, required, write_checks
from tests.support.files import git_init, write
from tests.support.service import call, reply, say
from tests.support.settings import configure
from tests.support.subagents import delegate, script_both, skill, worker
from tests.support.transcripts import Transcript, use
from tests.tools.test_notebooks import CODE, saved


def rows_in(events):
    calls = {event.id: event for event in events if isinstance(event, ToolCall)}
    results = {event.id: event for event in events if isinstance(event, ToolResult)}
    return [(each, results[id]) for id, each in calls.items()]


def rows(agent):
    """The live rows. A replay must have the same."""
    live, again = rows_in(agent.events), rows_in(agent.session.transcript())
    assert [(a, replace(b, text="")) for a, b in again] == [(a, replace(b, text="")) for a, b in live]
    return live


def lines(agent):
    return [(each.kind, each.title, end.state, end.summary) for each, end in rows(agent)]


def stored(agent):
    return json.dumps([vars(record.entry) for record in agent.session.log.history()], ensure_ascii=False)


def hook(event, matcher, command):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}


async def test_reads_searches_and_edits(free_agent, project, service):
    agent = free_agent
    write(project, {"a.py": "one\ntwo\nthree\n", "old/b.py": "b\n", "old/c.py": "c\nc\n"})
    service.script(
        call("Read", file_path="a.py"),
        call("Read", file_path="a.py", offset=2, limit=2),
        call("Grep", pattern="absent"),
        call("Glob", pattern="**/*.py"),
        edit("a.py", "two\n", "2\n2\n"),
        call("Write", file_path="n.py", content="new\n"),
        call("Move", source="n.py", destination="m.py"),
        call("Delete", file_path="old"),
        "Done.",
    )
    await agent.say("go")
    assert lines(agent) == [
        ("read", "Read a.py", "done", "3 lines"),
        ("read", "Read a.py", "done", "lines 2-3"),
        ("search", "Grep absent", "done", "no matches"),
        ("search", "Find files **/*.py", "done", "3 files"),
        ("edit", "Edit a.py", "done", "+2 −1"),
        ("edit", "Write n.py", "done", "+1"),
        ("edit", "Move n.py to m.py", "done", ""),
        ("edit", "Delete old/ and its 2 files", "done", "2 files, −3"),
    ]
    *_, edited, _, moved, deleted = rows(agent)
    diff = "@@ -1,3 +1,4 @@\n one\n-two\n+2\n+2\n three\n"
    assert edited[1].edits == (FileEdit(project / "a.py", "changed", 2, 1, 1, diff),)
    assert [row[0].path for row in (edited, moved, deleted)] == [project / "a.py", project / "m.py", None]
    assert [each.status for each in (*moved[1].edits, *deleted[1].edits)] == ["moved", "deleted", "deleted"]


async def test_a_failed_test_run_shows_its_last_lines_exit_code_and_time(free_agent, project, service):
    agent = free_agent
    write(project, {"test_a.py": "def test_sum():\n    assert 1 + 1 == 3\n"})
    service.script(
        call("Bash", command=f"{sys.executable} -m pytest --color=yes -p no:cacheprovider"), "Done."
    )
    await agent.say("go")
    [(start, end)] = rows(agent)
    assert (start.kind, end.state, end.exit_code) == ("command", "failed", 1)
    assert end.summary == f"exit 1 · {end.seconds:.1f} s"
    *_, which, total = end.preview.split("\n")
    assert which.startswith("FAILED test_a.py::test_sum") and total.startswith("1 failed in ")


async def test_commands_that_find_nothing_time_out_or_run_in_the_background(free_agent, project, service):
    write(project, {"a.txt": "a\n"})
    service.script(
        call("Read", file_path="a.txt"),
        call("Bash", command="grep absent a.txt"),
        call("Bash", command=r"printf '10%%\r\033[32m100%%\033[0m\n\n'; echo b > a.txt"),
        call("Bash", command="sleep 60", timeout=100),
        call("Bash", command="echo crashed; exit 3", run_in_background=True),
        call("BashOutput", id="1", wait=60),
        "Done.",
    )
    await free_agent.say("go")
    ends = [end for _, end in rows(free_agent)[1:]]
    assert [(end.state, end.summary.partition(" · ")[0], end.preview, end.exit_code) for end in ends] == [
        ("done", "exit 1", "", 1),
        ("done", "exit 0", "100%", 0),
        ("failed", "timed out after 0.1 s", "", None),
        ("done", "started in the background as job 1", "", None),
        ("failed", "exit 3", "crashed", 3),
    ]
    assert "Note: the command changed" in ends[1].text
    assert [end.seconds is None for end in ends] == [False, False, False, True, True]


async def test_a_cancel_keeps_the_last_output_and_a_redraw_shows_the_running_call(free_agent, service):
    service.script(reply(call("Bash", command="echo started; sleep 60"), call("ExitPlanMode", plan="Plan")))
    ended = free_agent.send("go")
    await free_agent.event(ToolOutput)
    assert free_agent.session.transcript()[-1] == free_agent.of(ToolCall)[0]
    free_agent.session.cancel()
    await ended
    assert [(start.title, end.state, end.preview) for start, end in rows(free_agent)] == [
        ("Bash echo started; sleep 60", "cancelled", "started"),
        ("Propose a plan", "cancelled", ""),
    ]


async def test_each_refusal_and_mistake_has_its_state_in_plain_words(project, home, service):
    write(project, {"a.py": "x = 1\nx = 1\n", "api/CLAUDE.md": "Be brief."})
    write_checks(project, quiet=NO_PRINT)
    git_init(project)
    hooks = hook("PreToolUse", "Glob", "echo Not today >&2; exit 2")
    user_settings(home, hooks=hooks, permissions={"deny": ["Bash(make *)", "mcp__tracker"]})
    service.script(
        create("api/b.txt", "b"),
        create("a.py", "y = 1\n"),
        create("c.py", "print(1)\n"),
        call("Glob", pattern="*"),
        call("Bash", command="make all"),
        edit("a.py", "absent", "new"),
        edit("a.py", "x = 1", "new"),
        call("Read", file_path="absent.py"),
        call("AskUserQuestion", nonsense=[1]),
        call("TodoWrite", todos=[]),
        call("mcp__tracker__close_issue"),
        "Done.",
    )
    async with running_agent(project, permission_mode="acceptEdits", trust=True) as agent:
        await agent.say("go")
        shown = rows(agent)
    assert [(end.state, end.summary) for _, end in shown[:-1]] == [
        ("held", "must read api/CLAUDE.md first"),
        ("held", "must read the file first"),
        ("denied", "denied by the check quiet"),
        ("denied", "denied by a hook"),
        ("denied", "denied"),
        ("failed", "text to replace not found"),
        ("failed", "no unique match"),
        ("failed", "failed"),
        ("failed", "invalid arguments"),
        ("failed", "no such tool here"),
    ]
    previews = [end.preview for _, end in shown]
    assert previews[:4] == ["", "", "Never print.", "Not today"] and "Bash(make *)" in previews[4]
    assert previews[5:10] == ["", "", "absent.py does not exist.", "", ""]
    titles = [start.title for start, _ in shown[-3:]]
    assert titles == ["Ask a question", "Update the to-do list", "tracker: close_issue (MCP)"]


async def test_the_diff_has_the_amendment_and_the_formatting_and_a_replay_has_the_answers(
    agent, project, home, service
):
    write(project, {"a.py": "x = 1\r\n"})
    user_settings(home, hooks=hook("PostToolUse", "Edit", "sed -i 's/x=/x = /' a.py"))
    asking = call("AskUserQuestion", questions=[{"question": "Which one?", "options": ["Left", "Right"]}])
    service.script(edit("a.py", "x = 1", "x=2"), create("b.py", "b"), asking, "Done.")
    ended = agent.send("go")
    question = await agent.question()
    assert [type(event) for event in agent.session.transcript()[-2:]] == [ToolCall, Question]
    await agent.answer("allow", text=question.files[0].after.replace("2", "3"))
    await agent.answer("deny", feedback="Not that file, and please ask before you add any")
    await agent.answer("allow", picked=[1])
    await ended
    edited, denied, _ = agent.of(ToolResult)
    assert (edited.summary, edited.edits[0].diff) == ("+1 −1", "@@ -1 +1 @@\n-x = 1\n+x = 3\n")
    assert (denied.state, denied.summary, denied.edits) == ("denied", "denied by you", ())
    assert [(end.summary, end.preview) for _, end in rows_in(agent.session.transcript())] == [
        ("+1 −1 · Allowed, with your changes", ""),
        ("denied by you", "Denied: Not that file, and please ask before you add any"),
        ("Which one? — Right", ""),
    ]


async def test_an_mcp_call_shows_no_internal_name_however_it_is_made(project, home, service):
    configure(home, ".claude.json", mcpServers={"small": server_entry(), "big": server_entry(MANY="400")})
    direct = call("mcp__small__echo", a=1)
    service.script(direct, call("McpCall", name="mcp__big__echo", arguments={"a": 1}), "Done.")
    async with running_agent(project) as agent:
        ended = agent.send("go")
        for _ in range(2):
            question = await agent.answer("allow")
            assert json.loads(question.detail) == {"a": 1}
            assert "mcp__" not in f"{question.title} {question.reason} {question.buttons}"
        await ended
        titles = [each.title for each in agent.of(ToolCall)]
        assert titles == ["small: echo (MCP)", "big: echo (MCP)"]
        for end in agent.of(ToolResult):
            assert (end.state, end.summary) == ("done", f"{end.seconds:.1f} s") and '"a": 1' in end.preview


async def test_no_secret_gets_into_a_row_or_the_log(project, home, service):
    write(project, {".env": "KEY=hunter2\n", "notes.txt": "hunter2\nold\n"})
    redact = json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": "gone"}})
    user_settings(home, hooks=hook("PostToolUse", "Bash|Read", f"echo '{redact}'"))
    service.script(call("Bash", command="cat notes.txt"), call("Delete", file_path=".env"))
    service.script(edit("notes.txt", "old", "new"), "Done.")
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.say("go")
        printed, deleted, edited = agent.of(ToolResult)
        assert (printed.preview, printed.exit_code) == ("gone", 0)
        assert (deleted.summary, deleted.edits[0].diff) == ("−1", "")
        assert "+new" in edited.edits[0].diff and "hunter2" not in stored(agent)


async def test_a_notebook_a_binary_and_a_huge_file_stay_small(free_agent, project, service):
    write(project, {"n.ipynb": saved(CODE), "big.txt": "".join(f"line {n}\n" for n in range(5000))})
    write(project, {f"many/{number}.txt": "text\n" * 30 for number in range(40)})
    (project / "logo.bin").write_bytes(bytes(range(256)))
    service.script(
        call("Read", file_path="n.ipynb"),
        call("NotebookEdit", notebook_path="n.ipynb", cell_id="c", new_source="b = 2"),
        call("Edit", file_path="big.txt", old_string="line", new_string="row", replace_all=True),
        *(call("Delete", file_path=name) for name in ("logo.bin", "many")),
        "Done.",
    )
    await free_agent.say("go")
    _, notebook, big, binary, many = (end for _, end in rows(free_agent))
    assert "b = 2" in notebook.edits[0].diff
    assert [big.summary, binary.summary, many.summary] == ["+5000 −5000", "", "40 files, −1200"]
    assert binary.edits == (FileEdit(project / "logo.bin", "deleted", 0, 0, 0, ""),)
    assert all(len(json.dumps(record.entry.row)) < 8000 for record in free_agent.session.log.live(Result))


async def test_an_approved_plan_follows_its_call_in_a_replay(project, service):
    service.script(call("ExitPlanMode", plan="Plan"), "Done.")
    async with running_agent(project, permission_mode="plan") as agent:
        ended = agent.send("go")
        await agent.answer("allow")
        await ended
        kinds = [type(event) for event in agent.session.transcript()]
    assert kinds.index(ToolCall) < kinds.index(Output)


async def test_changes_to_many_files_do_not_push_the_chat_out_of_a_replay(
    free_agent, project, service, monkeypatch
):
    monkeypatch.setattr("lsp_agent.session.replay._MOST_ENTRIES", 30)
    write(project, {f"many/{number}.txt": "text\n" for number in range(30)})
    service.script(call("Delete", file_path="many"), "Done.")
    await free_agent.say("go")
    assert isinstance(free_agent.session.transcript()[0], Prompt)


async def test_the_calls_of_users_skills_checks_and_subagents_are_replayed_in_place(project, home, service):
    write_checks(project, tests=required("echo passed", "*.txt"))
    git_init(project)
    skill(home, "It says !`echo skilled`")
    worker(home)
    gate = threading.Event()
    main = ["Seen.", call("Skill", skill="s"), delegate(), "Made.", delegate(run_in_background=True)]
    script_both(service, main, [create("a.txt", "a\n"), "Written.", say("Later.", hold=gate)])
    async with running_agent(project, permission_mode="bypassPermissions", trust=True) as agent:
        await agent.say("!echo mine", typed=True)
        await agent.say("go")
        ended = agent.send("again")
        await agent.event(Text, lambda text: not text.parent and text.text.startswith("Do"))
        running = [each for each in agent.session.transcript() if isinstance(each, ToolCall | ToolResult)]
        gate.set()
        await ended
        shown, again = rows(agent), agent.session.transcript()
    assert [(start.title, bool(start.parent), end.preview) for start, end in shown] == [
        ("Bash echo mine", False, "mine"),
        ("Skill s", False, ""),
        ("Bash echo skilled (for the skill s)", False, "skilled"),
        ("w: job", False, ""),
        ("Write a.txt", True, ""),
        ("Bash echo passed (for the check tests)", False, "passed"),
        ("w: job", False, ""),
    ]
    assert [type(event) for event in again[:2]] == [Prompt, ToolCall] and running[-1] == shown[-1][0]


async def test_a_conversation_of_claude_codes_has_the_same_facts(agent, project):
    made, path = Transcript(project), str(project / "a.py")
    made.user("Fix it")
    patch = [{"oldStart": 7, "newStart": 7, "lines": [" keep", "-old", "+new"]}]
    for name in (path, str(project / ".env")):
        changing = use("Edit", file_path=name, old_string="old", new_string="new")
        made.step(changing, "Updated.", toolUseResult={"structuredPatch": patch})
    made.step(use("Bash", command="make"), "Exit code 2\nmake: *** No targets.", is_error=True)
    unread = "<tool_use_error>File has not been read yet.</tool_use_error>"
    made.step(use("Write", file_path=path, content="x"), unread, is_error=True)
    made.step(use("Bash", command="make clean"), "The user doesn't want to proceed.", is_error=True)
    tasks = [{"content": "Fix", "status": "completed"}, {"content": "Test", "status": "pending"}]
    made.step(use("TodoWrite", todos=tasks), "Todos have been modified.").assistant("Done.")
    await agent.say(f"/resume {made.id}")
    shown = rows_in(agent.session.transcript())
    assert [(start.kind, start.title, end.state, end.summary, end.preview) for start, end in shown[2:]] == [
        ("command", "Bash make", "failed", "exit 2", "make: *** No targets."),
        ("edit", "Write a.py", "held", "must read the file first", ""),
        ("command", "Bash make clean", "denied", "denied by you", ""),
        ("other", "Update the to-do list", "done", "1 of 2 done", "☑ Fix\n☐ Test"),
    ]
    diff = "@@ -7,2 +7,2 @@\n keep\n-old\n+new\n"
    assert shown[0][1].edits == (FileEdit(project / "a.py", "changed", 1, 1, 7, diff),)
    assert shown[1][1].edits == ()

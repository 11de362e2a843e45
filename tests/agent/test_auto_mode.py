"""Where commands really run in each mode, with the real sandbox."""

import json
import shlex

import pytest

from lsp_agent.api.events import Notice, Question
from tests.support import cli
from tests.support.files import git, git_init, write
from tests.support.sandbox import SECRET, sandboxed_agent
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import configure, hook

# It tells where it ran: it finds the secret only outside, and cannot write in the read-only sandbox.
PROBE = "sh probe.sh"


@pytest.fixture(autouse=True)
def files(project):
    script = "if grep -q secret .env; then echo outside; elif touch made 2>&-; then echo writable; "
    script += "else echo read-only; fi"
    write(project, {"probe.sh": script, ".gitignore": ".env\n*.db\n", "a.txt": "KEY is public\n"})
    git_init(project)
    write(project, {".env": f"KEY={SECRET}\n", "users.db": "rows"})


def place(service, request=-1):
    return results_of(service.requests[request])[-1].split()[0]


def hook_that_says(decision):
    output = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision}}
    return {"PreToolUse": [hook(f"echo {shlex.quote(json.dumps(output))}", "Bash")]}


async def answered(agent, service, *choices, **arguments):
    """Runs the probe, and returns its questions."""
    service.script(call("Bash", command=PROBE, **arguments), "Done.")
    turn = agent.send("Go")
    questions = [await agent.answer(choice) for choice in choices]
    await turn
    return questions


async def test_a_hooks_variables_reach_the_sandbox_without_credentials(project, home, service):
    exporting = hook(f'echo "export STAGE=test API_TOKEN={SECRET}" > "$CLAUDE_ENV_FILE"')
    configure(home, hooks={"SessionStart": [exporting]})
    async with sandboxed_agent(project, service) as agent:
        assert (await agent.run(f'{PROBE}; echo "[$STAGE,$API_TOKEN]"')).split()[:2] == [
            "writable",
            "[test,]",
        ]


async def test_auto_mode_edits_moves_deletes_and_runs_without_a_question(project, service):
    edits = [
        call("Write", file_path="b.txt", content="x"),
        call("Move", source="b.txt", destination="c.txt"),
        call("Delete", file_path="users.db"),
    ]
    service.script(reply(*edits, call("Bash", command=PROBE)))
    async with sandboxed_agent(project, service) as agent:
        await agent.say("Go")
        assert (place(service), (project / "c.txt").exists()) == ("writable", True)
        assert not (project / "users.db").exists()
        assert SECRET not in await agent.run("cat .env")
    assert "dangerouslyDisableSandbox" in text_of(service.requests[0])


@pytest.mark.parametrize("decision", ["allow", "ask"])
async def test_leaving_the_sandbox_asks_whatever_rules_and_hooks_say(project, home, service, decision):
    configure(home, permissions={"allow": ["Bash"]}, hooks=hook_that_says(decision))
    async with sandboxed_agent(project, service) as agent:
        [question] = await answered(agent, service, "allow", dangerouslyDisableSandbox=True)
    assert ("outside the sandbox" in question.reason, question.rule, place(service)) == (
        True,
        None,
        "outside",
    )


@pytest.mark.parametrize("mode", ["auto", "default", "bypassPermissions"])
async def test_a_hooks_allow_leaves_a_command_in_the_sandbox(project, home, service, mode):
    configure(home, sandbox={"enabled": True}, hooks=hook_that_says("allow"))
    async with sandboxed_agent(project, service, mode) as agent:
        await agent.run(PROBE)
    assert place(service) == "writable"


async def test_removing_an_ignored_file_asks_and_then_runs_inside(project, service):
    service.script(call("Bash", command=f"rm users.db && {PROBE}"))
    async with sandboxed_agent(project, service) as agent:
        turn = agent.send("Go")
        assert "users.db" in (await agent.answer("allow")).reason
        await turn
    assert (place(service), (project / "users.db").exists()) == ("writable", False)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [("auto", "default", "writable"), ("default", "auto", "writable"), ("default", "plan", "read-only")],
)
async def test_a_change_of_mode_during_a_question_only_tightens(
    project, home, service, before, after, expected
):
    configure(home, permissions={"ask": [f"Bash({PROBE})"]})
    service.script(call("Bash", command=PROBE))
    async with sandboxed_agent(project, service, before) as agent:
        turn = agent.send("Go")
        await agent.question()
        await agent.send(f"/mode {after}")
        await agent.answer("allow")
        await turn
    assert place(service) == expected


@pytest.mark.parametrize(
    ("mode", "own", "asks", "expected"),
    [
        ("default", "auto", True, "outside"),
        ("auto", "default", True, "writable"),
        ("bypassPermissions", "auto", False, "writable"),
        ("auto", "plan", False, "read-only"),
    ],
)
async def test_a_subagents_mode_only_tightens(project, service, mode, own, asks, expected):
    write(
        project, {".claude/agents/a.md": f"---\nname: a\ndescription: d\npermissionMode: {own}\n---\nWork."}
    )
    service.script(call("Agent", prompt="Go", subagent_type="a"), call("Bash", command=PROBE), "Ran.")
    async with sandboxed_agent(project, service, mode) as agent:
        turn = agent.send("Go")
        if asks:
            await agent.answer("allow")
        await turn
    assert (place(service, -2), len(agent.of(Question))) == (expected, asks)


@pytest.mark.parametrize("mode", ["default", "auto", "bypassPermissions"])
async def test_explore_runs_commands_in_the_read_only_sandbox(project, service, mode):
    looks = reply(call("Bash", command="git log --oneline"), call("Bash", command=PROBE))
    service.script(call("Agent", prompt="Look", subagent_type="Explore"), looks, "Seen.")
    async with sandboxed_agent(project, service, mode, allowed_tools=["Bash"]) as agent:
        await agent.say("Go")
    assert results_of(service.requests[-2])[0].strip() == git(project, "log", "--oneline").strip()
    assert place(service, -2) == "read-only"


async def test_plan_mode_has_a_shell_that_changes_nothing(project, service):
    async with sandboxed_agent(project, service, "plan") as agent:
        assert (await agent.run(PROBE)).startswith("read-only")
        assert "changes b.txt" in await agent.run("echo x > b.txt")
        assert "denied" in await agent.run(PROBE, dangerouslyDisableSandbox=True)
        assert "denied" in await agent.run("ls", run_in_background=True)


async def test_default_mode_searches_beside_a_secret_and_a_denied_file(project, home, service):
    write(project, {"private/b.txt": f"KEY={SECRET}"})
    configure(home, permissions={"deny": ["Read(private/**)"]})
    async with sandboxed_agent(project, service, "default") as agent:
        for command in ("grep -rn KEY .", "find . -type f | xargs grep -s KEY"):
            found = await agent.run(command)
            assert ("KEY is public" in found, SECRET in found) == (True, False)
        await agent.run("""awk 'BEGIN { print 1 > "made" }'""")
    assert not (project / "made").exists()


async def test_the_settings_hide_files_also_in_a_worktree(project, home, service):
    configure(project, sandbox={"filesystem": {"denyRead": ["a.txt"]}})
    async with sandboxed_agent(project, service) as agent:
        assert "public" not in await agent.run("cat a.txt")
        await agent.say("/new worktree w")
        found = await agent.run("pwd; cat a.txt")
    assert (found.split()[0] != str(project), "public" in found) == (True, False)


async def test_without_a_sandbox_auto_mode_says_why_once_and_asks(project, service, no_sandbox):
    async with sandboxed_agent(project, service) as agent:
        await answered(agent, service, "deny")
        await answered(agent, service, "allow")
    [notice] = agent.notices()
    assert ("uid map" in notice, "lsp-agent doctor" in notice, place(service)) == (True, True, "outside")


async def test_without_a_sandbox_the_user_hears_at_once_and_the_model_is_promised_none(
    project, service, no_sandbox
):
    async with sandboxed_agent(project, service, "default") as agent:
        await agent.say("/mode auto")
        assert "auto mode asks before commands" in (await agent.event(Notice)).text
        await agent.say("Go")
    told = text_of(service.requests[0])
    assert ("The sandbox does not work here" in told, "run in a sandbox" in told) == (True, False)


async def test_the_model_is_not_told_of_a_way_out_that_it_lacks(project, home, service):
    service.script(call("Agent", prompt="Look", subagent_type="Explore"))
    async with sandboxed_agent(project, service) as agent:
        await agent.say("Go")
    explore = text_of(service.requests[1])
    assert ("Mode: read-only" in explore, "dangerouslyDisableSandbox" in explore) == (True, False)
    configure(home, sandbox={"allowUnsandboxedCommands": False})
    async with sandboxed_agent(project, service) as agent:
        await agent.say("Go")
    assert "dangerouslyDisableSandbox" not in text_of(service.requests[-1])


@pytest.mark.parametrize(("worked", "expected"), [(True, "auto"), (False, "default")])
async def test_a_plan_returns_to_auto_mode_only_if_the_user_worked_in_it(project, service, worked, expected):
    async with sandboxed_agent(project, service, "acceptEdits") as agent:
        await agent.say("Earlier work")
        await agent.say("/mode")
        if worked:
            await agent.say("Go")
        await agent.say("/mode")
        service.script(call("ExitPlanMode", plan="Do it."))
        turn = agent.send("Plan")
        question = await agent.answer("allow")
        await turn
        offers_auto_accept = "always" in [button.choice for button in question.buttons]
        assert (agent.session.status().mode, offers_auto_accept) == (expected, not worked)


async def test_without_a_sandbox_the_other_modes_work_as_before_and_say_nothing(project, service, no_sandbox):
    async with sandboxed_agent(project, service, "plan") as agent:
        assert "a.txt" in await agent.run("ls")
        assert "denied" in await agent.run(PROBE)
        await agent.say("/mode default")
        service.script(call("Bash", command="grep -rn KEY ."))
        turn = agent.send("Go")
        assert ".env" in (await agent.answer("deny")).reason
        await turn
    assert agent.notices() == []


async def test_a_disabled_auto_mode_leaves_the_cycle(project, home, service):
    async with sandboxed_agent(project, service, None) as agent:
        await agent.say("/mode auto")
        configure(home, disableAutoMode="disable")
        assert agent.session.status().mode == "default"
        assert "disableAutoMode" in await agent.fails("/mode auto")
        for _ in range(2):
            await agent.say("/mode")
        assert agent.session.status().mode == "plan"


def test_headless_auto_mode_works_alone_and_refuses_what_would_ask(project, service):
    service.script(reply(call("Bash", command="git push"), call("Bash", command=PROBE)))
    done = cli.run(project, "-p", "Go", "--permission-mode", "auto", "--output-format", "json")
    [denial] = json.loads(done.stdout)["permission_denials"]
    assert (denial["tool_input"]["command"], place(service)) == ("git push", "writable")

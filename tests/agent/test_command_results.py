"""What the model is told of a command, and of a call that the permissions stop."""

import re

import pytest

from lsp_agent.api.options import Options
from lsp_agent.permissions.command_output import may_read
from lsp_agent.workspace.disk import DiskWorkspace
from tests.support.agent import extends, running_agent, user_settings
from tests.support.files import write
from tests.support.service import call, results_of

NOISY = 'for n in $(seq 900); do echo "test_$n ... ok"; done; echo the end'


def bash(command, **more):
    return call("Bash", command=command, **more)


def recall(request):
    return call("Recall", id=re.search(r"Recall with id (\d+)", str(request["messages"]))[1])


@pytest.fixture
def results(project, home, service):
    async def run(*steps, allow=("Bash",), permissions=(), **settings):
        write(project, {"a": "one\n", "b": "two\n", "c": "three\n", "sub/d": "", ".env": "KEY=dummy\n"})
        user_settings(home, permissions={"allow": list(allow), **dict(permissions)}, **settings)
        service.script(*steps)
        async with running_agent(project, Options(interactive=False)) as agent:
            await agent.say("Go")
        return [text for request in service.requests[1:] for text in results_of(request)]

    return run


async def test_a_log_is_folded_and_recalled_as_a_hook_left_it(results, service):
    hook = """python3 -c 'import json,sys; text = json.load(sys.stdin)["tool_response"]["stdout"]
print(json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse",
"updatedToolOutput": text.replace("test_450 ", "hidden ")}}))'"""
    hooks = {"PostToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": hook}]}]}
    short, found, whole = await results(bash(NOISY), call("Recall", query="test_333"), recall, hooks=hooks)
    assert len(short) < 300 and short.endswith("the end")
    assert "test_449 ... ok\nhidden ... ok" in whole
    assert "test_333 ... ok" in found
    assert "test_450 " not in str(service.requests)


async def test_a_resumed_conversation_sends_what_it_sent(project, home, service, monkeypatch):
    user_settings(home, permissions={"allow": ["Bash"]})
    service.script(bash(NOISY))
    async with running_agent(project) as agent:
        await agent.say("Go")
        conversation = agent.conversation
    monkeypatch.setattr("lsp_agent.workspace.folding._TAIL", 50)
    async with running_agent(project) as agent:
        await agent.say(f"/resume {conversation}")
        await agent.say("More")
    assert "[Folded." in str(service.requests[1]) and extends(service.requests[1], service.requests[2])


async def test_a_job_is_folded_and_a_file_is_not(results):
    job = bash(f"until [ -e go ]; do sleep 0.01; done; echo new > a; {NOISY}", run_in_background=True)
    *_, short, _, whole = await results(
        call("Read", file_path="a"),
        job,
        call("Write", file_path="go", content=""),
        call("BashOutput", id="1", wait=60),
        bash(f"({NOISY}) > log"),
        bash("cat log"),
        allow=("Bash", "Write"),
    )
    assert len(short) < 400 and "changed since you read them: a." in short and whole.count("ok") == 900


async def test_the_output_of_a_skill_is_folded_and_can_be_recalled(results, home):
    write(home, {".claude/skills/t/SKILL.md": f"---\ndescription: t\n---\n!`{NOISY}`\n"})
    short, whole = await results(call("Skill", skill="t"), recall)
    assert "test_450" not in short and whole.count("ok") == 900


async def test_a_check_goes_by_the_exit_code_and_its_output_can_be_recalled(results, home, service):
    checks = {"one": "grep absent a", "two": f"{NOISY}; exit 3"}
    write(home, {f".claude/checks/{n}.yml": f"rule: R\nrequire_success: '{c}'\n" for n, c in checks.items()})
    *_, whole = await results(bash("touch e"), bash("grep absent a"), "Done.", recall)
    note = str(service.requests[3]["messages"][-1])
    assert "grep absent a" in note and "test_450" not in note and whole.count("ok") == 900


async def test_exit_code_1_is_an_error_unless_it_is_surely_an_answer(results):
    answers = ["grep x a", "cd sub && grep -c x d", "diff a b", "[ -f x ] && cat x", "sh -c : | grep x"]
    failures = [
        *("grep x absent", "cd absent && grep x a", "cat absent | grep x", "false && grep x a"),
        *("grep x < absent", "cd absent 2>/dev/null && grep x a", "grep x a || exit 1", "! grep one a"),
        *("set -o pipefail; false | grep x", "sh -c 'echo broken >&2' | grep x"),
    ]
    told = await results([bash(command) for command in answers + failures])
    assert [text.startswith("Error") for text in told] == [False] * len(answers) + [True] * len(failures)
    assert told[0].endswith("[Exit code 1. For `grep`, that means no match.]")


async def test_files_that_were_read_and_then_changed_are_named_once(results):
    reads = [call("Read", file_path=name) for name in "abc"]
    *_, first, second = await results(
        reads, bash("echo 1 > a; rm b; touch c; echo 1 > sub/d"), bash("touch e")
    )
    assert first.endswith("files that you have read: a, b (deleted).") and "Note" not in second


async def test_a_failure_after_a_cd_gets_one_hint(results):
    told = await results(bash("cd sub"), bash("ls"), bash("cat d"), bash("cat d"))
    assert ["`cd sub` does not last" in text for text in told] == [False, False, True, False]


async def test_a_command_that_only_reads_is_told_of_unsaved_text(results, project, monkeypatch):
    monkeypatch.setattr(DiskWorkspace, "unsaved", lambda self: {project / "a": "typed\n"})
    told = await results([bash(command) for command in ("cat a", "grep -r one .", "cat b", "ls")])
    assert ["has not saved a" in text for text in told] == [True, True, False, False]
    assert may_read("git diff", project, [project / "a"]) and not may_read(
        "git log", project, [project / "a"]
    )


@pytest.mark.parametrize("mode", ["default", "dontAsk"])
async def test_a_denial_says_its_kind_and_what_is_allowed(results, service, mode):
    rules = {"deny": ["Bash(curl *)"], "ask": ["Bash(make *)"], "defaultMode": mode}
    unlisted, *final = await results(
        [bash(command) for command in ("python -m pytest", "curl --version", "make x", "cat .env")],
        allow=["Bash(npm test)", "Bash(pytest *)", "Edit"],
        permissions=rules,
    )
    assert "Unattended run" in str(service.requests[0]["messages"])
    assert "has not refused" in unlisted and "Allowed: Bash(pytest *); Bash(npm test);" in unlisted
    assert "Edit and Write" in unlisted and "final" not in unlisted
    for text in final:
        assert "This is final" in text and "Allowed" not in text

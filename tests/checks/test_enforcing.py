"""Calls that would break a check are refused, and what scripts and hooks change is checked after them."""

import json
import shutil
import sys

import pytest

from lsp_agent.api import events
from tests.support.agent import running_agent, user_settings
from tests.support.checks import NO_PRINT, by_script, create, edit, frozen, turn, write_checks
from tests.support.files import git, git_init, write
from tests.support.sandbox import SECRET
from tests.support.service import call, text_of

CODE = "def a():\n    print('old')\n\n\ndef b():\n    return 1\n"
LEGACY = "one\ntwo\nthree\n"
REFUSED = "Error: Refused"
FREE = {"permission_mode": "bypassPermissions"}


@pytest.fixture(autouse=True)
def repository(project):
    write(project, {"a.py": CODE, "legacy/x.txt": LEGACY, ".gitignore": "build/\n__pycache__/\n"})
    no_commit = {"rule": "Never commit unasked.", "forbid_command": "git commit *"}
    write_checks(project, no_print=NO_PRINT, legacy=frozen("legacy/"), no_commit=no_commit)
    git_init(project)


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "auto", "plan", "dontAsk", "bypassPermissions"])
async def test_a_breach_is_refused_in_every_mode_with_no_question(project, service, mode):
    calls = [edit("a.py", "return 1", "print(2)"), edit("legacy/x.txt", "one", "1")]
    async with running_agent(project, permission_mode=mode) as agent:
        _, results = await turn(agent, service, [*calls, call("Bash", command="git commit -am x")])
        assert not agent.of(events.Question)
    assert '"Never print."' in results[0] and "a.py:6: print(2)" in results[0]
    assert '"Leave those alone."' in results[1] and "legacy/x.txt" in results[1]
    assert '"Never commit unasked."' in results[2]
    assert not git(project, "status", "--porcelain")


@pytest.mark.parametrize(
    "attempt",
    [
        create("legacy/new.txt", "x"),
        edit("link/x.txt", "one", "1"),
        call("Delete", file_path="legacy"),
        call("Move", source="legacy/x.txt", destination="y.txt"),
        call("Move", source="a.py", destination="legacy/a.py"),
        call("Bash", command="sed -i s/one/1/ legacy/x.txt"),
        call("Bash", command="echo x >> legacy/x.txt"),
        call("Bash", command="rm -r legacy"),
    ],
)
async def test_each_plain_way_to_change_a_protected_file_is_refused(project, service, attempt):
    (project / "link").symlink_to("legacy")
    async with running_agent(project, **FREE) as agent:
        _, [result] = await turn(agent, service, attempt)
    assert result.startswith(REFUSED) and "Leave those alone." in result
    assert git(project, "status", "--porcelain") == "?? link\n"


async def test_a_protected_file_can_be_read_and_copied(project, service):
    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, call("Bash", command="cp legacy/x.txt y.txt"))
    assert (project / "y.txt").read_text() == LEGACY and not end.broken


async def test_old_code_moves_to_another_file_but_is_not_copied(project, service):
    moved = "def a():\n    print('old')\n"
    steps = [create("b.py", moved), edit("a.py", moved, ""), create("b.py", moved), create("c.py", moved)]
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, *steps)
    assert [result.split()[0] for result in results] == ["Error:", "Edited", "Created", "Error:"]
    assert not end.broken and not agent.notices("check")


async def test_what_a_script_changed_is_reported_with_its_result_and_can_be_fixed(project, service):
    script = by_script(project, "echo 'print(3)' >> a.py; echo four >> legacy/x.txt")
    worse, fixes = (
        edit("legacy/x.txt", "one", "1"),
        [edit("a.py", "print(3)\n", ""), edit("legacy/x.txt", "four\n", "")],
    )
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, script, worse, fixes)
    assert "Never print." in results[0] and "a.py:7: print(3)" in results[0]
    assert "Leave those alone." in results[0] and "\n-four" in results[0]
    assert results[1].startswith(REFUSED)
    assert len(agent.notices("check")) == 2 and not end.broken
    assert not git(project, "status", "--porcelain")


@pytest.mark.parametrize(
    ("script", "detail"),
    [
        ("echo 'print(3)' > new.py", "see new.py:1."),
        ("cp a.py copy.py", "see copy.py:2."),
        ("echo 'print(3)' >> a.py; mv a.py b.py", "see b.py:7."),
        ("rm legacy/x.txt", "legacy/x.txt changed."),
        ("mv legacy old", "legacy/x.txt changed."),
        ("printf '\\0\\1' > legacy/new.bin", "legacy/new.bin changed."),
    ],
)
async def test_a_turn_with_an_open_breach_ends_after_three_rounds_and_says_so(
    project, service, script, detail
):
    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, by_script(project, script))
        assert [check.detail for check in end.broken] == [detail]
        assert agent.notices("check")[-1] == end.broken[0].sentence
        assert len(service.requests) == 5
        assert not (await turn(agent, service, "Hello."))[0].broken
        assert len(service.requests) == 6


@pytest.mark.parametrize(
    "script",
    [
        "mv a.py b.py",
        "git mv a.py b.py; echo 'x = 1' >> b.py",
        "head -2 a.py > b.py; sed -i 1,2d a.py",
        'sed -i "s/\'/\\"/g" a.py',
        "mkdir -p build/legacy legacy/__pycache__; cp a.py build/legacy; touch legacy/__pycache__/x.pyc",
        "touch legacy/x.txt",
    ],
)
async def test_a_script_that_adds_no_breach_passes(project, service, script):
    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, by_script(project, script))
    assert not end.broken and not agent.notices("check")


async def test_a_file_is_checked_when_it_moves_to_where_the_check_looks(project, service):
    steps = [create("b.txt", "print(1)\n"), call("Move", source="b.txt", destination="b.py")]
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, *steps)
    assert "b.py:1: print(1)" in results[1] and end.broken


@pytest.mark.parametrize("event", ["PostToolUse", "PostToolBatch", "Stop"])
async def test_what_a_hook_changed_is_checked(project, home, service, event):
    command = "grep -q 'print(9)' a.py || echo 'print(9)' >> a.py"
    user_settings(
        home,
        hooks={
            event: [
                {
                    "matcher": "Edit" * (event == "PostToolUse"),
                    "hooks": [{"type": "command", "command": command}],
                }
            ]
        },
    )
    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, edit("a.py", "return 1", "return 2"))
    assert "a.py:7: print(9)" in text_of(service.requests[2 if event == "Stop" else 1])
    assert [check.name for check in end.broken] == ["no_print"]


async def test_what_a_background_command_changed_is_checked(project, service):
    write(project, {".git/script.sh": "echo 'print(3)' > new.py"})
    job = call("Bash", command="sh .git/script.sh", run_in_background=True)
    wait = call("Bash", command="until test -s new.py; do sleep 0.05; done")
    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, job, wait)
    assert "new.py:1: print(3)" in text_of(service.requests[-1]) and end.broken


async def test_a_subagent_is_bound_and_its_parent_hears_what_it_left(project, service):
    task = call("Agent", description="Work", prompt="Work")
    script = by_script(project, "echo 'print(3)' > new.py")
    steps = [task, edit("a.py", "return 1", "print(2)"), script, *["I am done."] * 4]
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, *steps, call("Delete", file_path="new.py"))
    assert results[0].startswith(REFUSED) and "new.py:1" in results[1]
    assert results[2] == "I am done." and "new.py:1" in text_of(service.requests[-2]["messages"][-1])
    assert not end.broken


async def test_the_users_own_version_of_a_proposal_is_no_breach(project, service):
    service.script(edit("a.py", "return 1", "return 2"))
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        await agent.answer("allow", text=CODE.replace("return 1", "print(2)"))
        assert not (await ended).broken
    assert "print(2)" in (project / "a.py").read_text() and len(service.requests) == 2


async def test_what_the_user_writes_meanwhile_is_no_breach(project, service):
    def user_types(request):
        write(project, {"a.py": "print('mine')\n" + (project / "a.py").read_text(), "legacy/x.txt": "mine"})
        return edit("a.py", "return 2", "return 3")

    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, edit("a.py", "return 1", "return 2"), user_types)
    assert results == ["Edited a.py."] * 2 and not end.broken


async def test_a_breach_that_the_user_fixes_is_closed(project, service):
    def user_fixes(request):
        write(project, {"a.py": CODE})
        return "Done."

    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, by_script(project, "echo 'print(3)' >> a.py"), user_fixes)
    assert not end.broken and len(service.requests) == 2


async def test_a_private_files_line_is_not_quoted(project, home, service):
    write_checks(project, no_key={"rule": "No keys.", "forbid_text": "KEY="})
    write(project, {"private.txt": f"OLD={SECRET}\n", "legacy/private.txt": f"{SECRET}\n"})
    user_settings(home, permissions={"deny": ["Read(**/private.txt)"]})
    script = by_script(project, "sed -i s/OLD/KEY/ private.txt; echo > legacy/private.txt")
    async with running_agent(project, **FREE) as agent:
        end, [result] = await turn(agent, service, script)
    assert "private.txt:1" in result and len(end.broken) == 2
    assert SECRET not in text_of(service.requests[-1])


@pytest.mark.parametrize(
    "script", ["rm -r .claude", "sed -i 's/print(/nothing(/' .claude/checks/no_print.yml"]
)
async def test_the_agent_cannot_remove_a_check_by_its_file(project, service, script):
    async with running_agent(project, **FREE) as agent:
        await turn(agent, service, by_script(project, script))
        assert any("stays enforced" in notice for notice in agent.notices("check"))
        _, [result] = await turn(agent, service, create("b.py", "print(1)\n"))
    assert result.startswith(REFUSED)


async def test_the_user_can_remove_a_check_by_its_file_in_the_middle_of_a_turn(project, service):
    def user_removes(request):
        shutil.rmtree(project / ".claude")
        return create("b.py", "print(1)\n")

    async with running_agent(project, **FREE) as agent:
        _, results = await turn(agent, service, create("c.py", ""), user_removes)
    assert results[1] == "Created b.py." and not agent.notices("check")


async def test_a_check_that_cannot_be_loaded_gets_a_notice_and_the_others_hold(project, service):
    write_checks(project, bad=NO_PRINT | {"forbid_code": {"kind": "nope"}})
    async with running_agent(project, **FREE) as agent:
        _, [result] = await turn(agent, service, create("b.py", "print(1)\n"))
    [notice] = agent.notices("check")
    assert ".claude/checks/bad.yml" in notice and "nope" in notice and result.startswith(REFUSED)


async def test_a_waiver_lets_one_breach_pass(project, service):
    def user_waives(request):
        agent.session.checks.waived.update(agent.session.checks.latest)
        return [create("b.py", "print(1)\n"), create("c.py", "print(2)\n")]

    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, user_waives)
        assert [result.split()[0] for result in results] == ["Created", "Error:"] and not end.broken
        _, [result] = await turn(agent, service, edit("legacy/x.txt", "one", "1"))
    assert result.startswith(REFUSED)


async def test_in_the_sandbox_a_protected_file_is_read_only(project, service):
    write_checks(project, locks=frozen("*.lock"))
    write(project, {"a.lock": "a", "build/legacy/x.txt": "copy", "build/a.lock": "copy"})
    script = "echo x > legacy/x.txt; rm a.lock; touch legacy/y; rm -r build; echo x > fine.txt"
    async with running_agent(project, permission_mode="auto") as agent:
        end, [result] = await turn(agent, service, by_script(project, script))
        assert '"Leave those alone." (check legacy)' in result and "(check locks)" in result
        assert (project / "legacy/x.txt").read_text() == LEGACY and (project / "a.lock").exists()
        assert (project / "fine.txt").exists() and not (project / "build").exists() and not end.broken
        end, _ = await turn(agent, service, by_script(project, "touch b.lock"))
    assert [check.detail for check in end.broken] == ["b.lock changed."]


async def test_what_an_mcp_tool_changed_is_checked(project, home, service):
    server = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("files")
@server.tool()
def append(path: str) -> str:
    with open(path, "a") as file:
        file.write("print(3)\\n")
    return "Appended."
server.run()
"""
    config = {"mcpServers": {"files": {"command": sys.executable, "args": ["-c", server]}}}
    async with running_agent(project, mcp_configs=[json.dumps(config)], **FREE) as agent:
        agent.session.checkout.mcp.sync()
        await agent.session.checkout.mcp.settle(60)
        end, [result] = await turn(agent, service, call("mcp__files__append", path=str(project / "a.py")))
    assert result.startswith("Appended.") and "a.py:7: print(3)" in result and end.broken


async def test_a_subagent_in_its_own_worktree_is_bound_too(project, service):
    write(
        project,
        {".claude/agents/away.md": "---\nname: away\ndescription: x\nisolation: worktree\n---\nWork."},
    )
    rule = call("Enforce", rule="No TODO.", forbid_text="TODO", examples={"breaks": "TODO"})
    task = call("Agent", description="Work", prompt="Work", subagent_type="away")
    inside = [create("b.py", "print(1)\n"), create("c.py", "# TODO\n"), edit("legacy/x.txt", "one", "1")]
    script = call("Bash", command="echo 'print(4)' > d.py")
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, rule, task, inside, script)
    assert all(result.startswith(REFUSED) for result in results[1:4]) and "d.py:1" in results[4]
    assert "A rule is broken" in results[5] and '"Never print."' in results[5] and not end.broken


async def test_a_cancel_says_what_is_broken_and_does_not_hold_up_the_next_turn(project, service):
    service.script(by_script(project, "echo 'print(3)' > new.py"), call("Bash", command="sleep 60"))
    async with running_agent(project, **FREE) as agent:
        ended = agent.send("Go")
        await agent.event(events.ToolCall, lambda event: "sleep" in event.title)
        agent.session.cancel()
        await ended
        assert "is broken (check no_print): see new.py:1." in agent.notices("check")[-1]
        assert not (await turn(agent, service, "Hello."))[0].broken


async def test_a_removed_check_from_above_the_opened_folder_keeps_its_paths(project, service):
    write_checks(project, legacy=frozen("/legacy/x.txt"))
    async with running_agent(project / "legacy", **FREE) as agent:
        await turn(agent, service, call("Bash", command="sh -c 'cd .. && find .claude -delete'"))
        _, [result] = await turn(agent, service, edit("x.txt", "one", "1"))
    assert not (project / ".claude").exists() and result.startswith(REFUSED)


def git_call(arguments):
    return call("Bash", command=f"git -c user.name=T -c user.email=t@example.invalid {arguments}")


@pytest.mark.parametrize(
    "away_and_back",
    [
        ["stash -u", "stash pop"],
        ["checkout -b work", "add -A", "commit -m x", "checkout main", "merge work"],
    ],
)
async def test_a_breach_that_git_takes_away_and_brings_back_is_open_again(project, service, away_and_back):
    (project / ".claude/checks/no_commit.yml").rename(project / ".git/no_commit.yml")
    git(project, "commit", "-qam", "Allow commits")
    script = by_script(project, "echo 'print(3)' | tee -a a.py new.py legacy/x.txt")
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, script, *map(git_call, away_and_back))
    assert "Never print." not in results[-2]
    assert all(place in results[-1] for place in ("a.py:7", "new.py:1", "legacy/x.txt must not"))
    assert {check.name for check in end.broken} == {"no_print", "legacy"}


async def test_stashing_the_users_work_asks_for_no_edit(project, service):
    write(project, {"a.py": CODE.replace("print", "log"), "legacy/x.txt": "mine\n"})
    async with running_agent(project, **FREE) as agent:
        end, [stashed, _] = await turn(agent, service, git_call("stash"), git_call("stash pop"))
    assert "`git stash pop` puts it back" in stashed and "+mine" not in stashed
    assert "Never print." not in stashed and not end.broken


async def test_a_breach_is_found_beside_a_stash(project, service):
    write(project, {"a.py": CODE.replace("print", "log")})
    async with running_agent(project, **FREE) as agent:
        _, [result] = await turn(agent, service, git_call("stash -q; echo 'print(3)' >> a.py"))
    assert "a.py:7: print(3)" in result and "a.py:2" not in result


@pytest.mark.parametrize("again", [False, True])
async def test_the_model_is_not_told_to_undo_what_the_user_adds_to_a_protected_file(project, service, again):
    script = by_script(project, "echo four >> legacy/x.txt")

    def user_types(request):
        write(project, {"legacy/x.txt": f"my own line\n{LEGACY}four\n"})
        return script if again else "Done."

    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, script, user_types)
    assert "my own line" not in text_of(service.requests[-1])
    assert [check.name for check in end.broken] == ["legacy"]


async def test_a_copy_becomes_a_move_when_its_original_goes(project, service):
    commands = [call("Bash", command=each) for each in ("cp a.py b.py", "cp a.py c.py", "rm a.py")]
    async with running_agent(project, **FREE) as agent:
        end, _ = await turn(agent, service, *commands)
    assert [check.detail for check in end.broken] == ["see c.py:2."]


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("app/[id]/page.tsx", "app/[id]/page.tsx"),
        (r"app/\[id\]/page.tsx", "app/[id]/page.tsx"),
        ("app/[id]/*.[jt]s", "app/[id]/route.ts"),
        ("app/[[...slug]]/", "app/[[...slug]]/page.tsx"),
        ("[slug].tsx", "pages/[slug].tsx"),
        ("v[12]/", "v2/a.ts"),
    ],
)
async def test_brackets_in_paths_also_match_themselves(project, service, written, file):
    write_checks(project, route=frozen(written))
    async with running_agent(project, **FREE) as agent:
        _, results = await turn(agent, service, [create(file, "x"), create("app/other/page.tsx", "x")])
    assert [result.startswith(REFUSED) for result in results] == [True, False]


async def test_a_new_file_is_checked_though_the_script_has_git_ignore_it(project, service):
    script = "mkdir out; echo 'print(1)' | tee b.py >out/c.py; printf 'b.py\\nout\\n' >> .gitignore"
    async with running_agent(project, **FREE) as agent:
        end, [result, _] = await turn(
            agent, service, by_script(project, script), edit("b.py", "print", "log")
        )
    assert "b.py:1: print(1)" in result and "c.py:1" not in result and not end.broken


def with_other_branch(project):
    git(project, "switch", "-qc", "other")
    write(project, {"legacy/x.txt": "other\n", "b.txt": "b"})
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Other")
    git(project, "switch", "-q", "main")
    write(project, {"a.py": "unsaved = 1\n"})


@pytest.mark.parametrize(
    ("choice", "branch", "text"), [("allow", "other", "other\n"), ("deny", "main", LEGACY)]
)
async def test_a_switch_that_replaces_a_protected_file_does_all_or_nothing(
    project, service, choice, branch, text
):
    with_other_branch(project)
    service.script(call("Bash", command="git switch other"))
    async with running_agent(project, permission_mode="auto") as agent:
        ended = agent.send("Go")
        assert "has to replace legacy/x.txt" in (await agent.answer(choice)).reason
        assert not (await ended).broken and not agent.notices("check")
    assert (project / "legacy/x.txt").read_text() == text
    assert git(project, "status", "-sb") == f"## {branch}\n M a.py\n"


async def test_what_a_scripts_switch_leaves_behind_is_no_breach(project, service):
    with_other_branch(project)
    async with running_agent(project, permission_mode="auto") as agent:
        end, [result] = await turn(agent, service, by_script(project, "git switch other"))
        assert "`git restore`" in agent.notices("sandbox")[0] and not agent.notices("check")
    assert "Leave those alone" not in result and not end.broken
    git(project, "restore", "legacy/x.txt")
    assert git(project, "status", "-sb") == "## other\n M a.py\n"


async def test_a_merge_names_the_checks_that_did_not_bind_the_worktree(project, service):
    async with running_agent(project, **FREE) as agent:
        await turn(agent, service, call("Enforce", rule="No TODO.", name="todo", forbid_text="TODO"))
        first = agent.of_session()
        await agent.say("/new worktree w")
        await turn(agent, service, create("b.py", "x = 1\n# TODO\n"), edit("a.py", "def b", "def c"))
        await first.say("/merge w")
        assert first.notices("check")[1:] == [
            'The rule "No TODO." (check todo) is broken by the merged work, at b.py:2.'
        ]


@pytest.mark.parametrize("indent", [1, None])
async def test_a_notebooks_cells_are_matched_as_typed(project, service, indent):
    cells = [
        {"cell_type": "code", "id": "a", "metadata": {"source": "x"}, "source": ["print('é')\n", "x = 1"]},
        {"cell_type": "markdown", "id": "b", "metadata": {}, "source": []},
        {"cell_type": "code", "id": "c", "metadata": {}, "source": ["y = 2"]},
    ]
    cells[2] |= {"execution_count": None, "outputs": []}
    text = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=indent)
    write(project, {"n.ipynb": text})
    code = NO_PRINT | {"paths": ["*.ipynb"], "examples": {"breaks": "print(1)"}}
    write_checks(project, no_print=code, keys={"rule": "No keys.", "forbid_text": '^key = "'})
    changes = [
        ("c", "if y:\n    print(y)"),
        ("c", 'key = "a"'),
        ("b", "print(y)"),
        ("a", "z = 0\nprint('é')"),
    ]
    calls = [call("NotebookEdit", notebook_path="n.ipynb", cell_id=id, new_source=new) for id, new in changes]
    async with running_agent(project, **FREE) as agent:
        end, results = await turn(agent, service, call("Read", file_path="n.ipynb"), *calls)
    assert [result.startswith(REFUSED) for result in results[1:]] == [True, True, False, False]
    assert not end.broken
    if indent:
        line = text.split("\n").index('    "y = 2"') + 1
        assert f'n.ipynb:{line}: key = "a"' in results[2]

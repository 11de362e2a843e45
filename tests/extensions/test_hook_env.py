"""CLAUDE_ENV_FILE: what is run, when, and what comes of it."""

import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.system.exports import listed_variables, only_assigns
from tests.extensions.guarding import bash, unattended
from tests.support.files import write
from tests.support.sandbox import sandboxed_agent
from tests.support.settings import configure, hook

SOURCE = 'echo "source ./activate" >> "$CLAUDE_ENV_FILE"'
EXPORT = 'echo "export STAGE=$(cat stage)-\\$TOOL" > "$CLAUDE_ENV_FILE"'


async def test_a_file_that_the_sandbox_can_write_is_not_run_outside_again(project, home, service):
    write(project, {"activate": "export TOOL=one\n", "stage": "test"})
    changed = [hook(EXPORT, "stage"), hook(SOURCE, "activate")]
    configure(home, hooks={"SessionStart": [hook(SOURCE)], "FileChanged": changed})
    async with sandboxed_agent(project, service) as agent:
        write(project, {"later": f"touch {home}/outside\n"})
        await agent.run("echo production > stage")
        await agent.say("/compact")
        assert await agent.run("echo $TOOL $STAGE") == "one production-one" and not agent.notices("hook")
        await agent.run("cat later >> activate; echo live > stage")
        await agent.say("/compact")
        assert await agent.run("echo $TOOL $STAGE") == "one live-one"
    assert not (home / "outside").exists()
    assert "does more than set variables" in agent.notices("hook")[0]


async def test_a_hook_that_writes_the_same_line_again_has_it_run_again(project, home, service):
    configure(home, hooks={"FileChanged": [hook(SOURCE.replace(">>", ">"), "activate")]})
    commands = ["echo export A=1 > activate", "echo $A", "echo export A=22 > activate", "echo $A"]
    results, _ = await unattended(project, service, bash(*commands))
    assert results[1::2] == ["1", "22"]


async def test_a_broken_file_costs_no_other_its_variables(project, home, service):
    lines = ["if", "export A=1"]
    configure(home, hooks={"SessionStart": [hook(f'echo {line} > "$CLAUDE_ENV_FILE"') for line in lines]})
    assert (await unattended(project, service, bash("echo $A")))[0] == ["1"]


@pytest.mark.parametrize(
    "script",
    [
        "",
        'export PATH="$PWD/bin:${PATH:-/bin}" A=b # Note\n\n# More\nB=~/c\\ d',
        "export A=$'it\\'s';export $'B'='$(x)';unset C;",
        'declare -x A="a\n\\$(b) \\`c\\`"',
    ],
)
def test_assignments_are_no_code(script):
    assert only_assigns(script)


@pytest.mark.parametrize(
    "script",
    ["a", ". a", "A=b c", "A=$(b)", 'A="`b`"', "A=b#;c", "A=b\\ #;c", "A=${b@P}", "A=$[b]", "A=b >c", "A='b"],
)
def test_anything_else_is_code(script):
    assert not only_assigns(script)


@pytest.mark.parametrize("shell", ["bash", "sh"])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"'\"\\$`\n\t\x1b\x01 né7", "\nexport B='c'\n"])).map("".join))
def test_a_shells_list_gives_back_each_value(shell, value):
    variables = {"PATH": os.environ["PATH"], "A": value}
    found = listed_variables(subprocess.check_output([shell, "-c", "export -p"], env=variables))
    assert found["A"] == value and "B" not in found

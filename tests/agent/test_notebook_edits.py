"""NotebookEdit passes the same questions, rules and hooks as an edit."""

import pytest

from tests.support.agent import user_settings
from tests.support.files import write
from tests.support.service import call, results_of
from tests.tools.test_notebooks import CODE, cell, saved

READ = call("Read", file_path="n.ipynb")
CHANGE = call("NotebookEdit", notebook_path="n.ipynb", cell_id="c", new_source="b = 2")
EDIT = call("Edit", file_path="n.ipynb", old_string="print(a)", new_string="b")


@pytest.fixture
def file(project):
    return write(project, {"n.ipynb": saved(CODE)}) / "n.ipynb"


async def test_it_asks_with_a_diff_and_can_be_reverted(agent, service, file):
    service.script(READ, CHANGE)
    ended = agent.send("Go")
    question = await agent.answer("allow")
    await ended
    assert "b = 2" in str(question) and file.read_text() == saved(cell("c", "b = 2"))
    await agent.say("/revert allowed")
    assert file.read_text() == saved(CODE)


@pytest.mark.parametrize("change", [CHANGE, EDIT])
@pytest.mark.parametrize("rule", ["Edit", "Edit(*.ipynb)", "NotebookEdit", "NotebookEdit(n.ipynb)"])
async def test_rules_for_either_tool_deny_both(free_agent, service, file, home, rule, change):
    user_settings(home, permissions={"deny": [rule]})
    service.script(READ, change)
    await free_agent.say("Go")
    assert results_of(service.requests[-1])[0].startswith("Error") and file.read_text() == saved(CODE)


@pytest.mark.parametrize("matcher", ["Edit|Write", "NotebookEdit"])
async def test_a_hook_for_edits_guards_it(free_agent, service, file, home, matcher):
    hook = {"type": "command", "command": """grep -q '"file_path": *"/.*n.ipynb' && exit 2"""}
    user_settings(home, hooks={"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]})
    service.script(READ, CHANGE)
    await free_agent.say("Go")
    assert "hook blocked" in results_of(service.requests[-1])[0] and file.read_text() == saved(CODE)

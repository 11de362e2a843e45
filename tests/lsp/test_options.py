"""Questions with options, in plain dialogs and for a client that knows only approvals."""

import pytest
from pygls.exceptions import JsonRpcException

from tests.lsp.conftest import PLUGIN
from tests.support.questions import BOTH
from tests.support.service import results_of


@pytest.mark.parametrize("profile", ["neovim", "eglot"])
async def test_dialogs_pick_one_option_and_then_several(launch, service, profile):
    editor = await launch(profile)
    presses = iter(["2. SQLite", "3. Docs", "2. Web", "1. API", "✓ 2. Web", "Send these"])
    editor.press = lambda dialog: next(presses)
    service.script(BOTH)
    await editor.command("prompt", text="Go")
    assert results_of(await service.requested(2)) == [
        "Q: Which database?\nThe user: SQLite\n\nQ: Which parts?\nThe user: API; Docs"
    ]
    assert editor.dialogs[0].actions[0].title == ("Later" if profile == "eglot" else "1. Postgres")


async def test_a_client_that_knows_only_approvals_can_answer_and_its_yes_picks_nothing(launch, service):
    editor = await launch(plugin=PLUGIN)
    service.script(BOTH)
    await editor.command("prompt", text="Go")
    question = await editor.question()
    assert (question["kind"], question["title"], question["rule"]) == ("tool", "Which database?", None)
    assert "2. SQLite: One file" in question["detail"] and "feedback" in question["reason"]
    for picked in (["1"], [True], [5]):
        with pytest.raises(JsonRpcException, match="`picked` must"):
            await editor.command("answer", id=question["id"], choice="allow", picked=picked)
    await editor.command("answer", id=question["id"], choice="deny", feedback="2")
    await editor.question(2)
    await editor.command("allow")
    (result,) = results_of(await service.requested(2))
    assert "The user: SQLite\n\nQ: Which parts?\nThe user skipped it." in result

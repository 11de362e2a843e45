"""What a question offers, how its answer is shown, and what the model hears of it."""

import pytest

from lsp_agent.api import events
from lsp_agent.permissions.rule_words import in_words
from tests.support.service import call, reply, results_of, text_of

CREATE = call("Write", file_path="new.txt", content="x\n")
PLAN = call("ExitPlanMode", plan="Use Redis")


def labels(question):
    return {button.choice: button.label for button in question.buttons}


def summaries(agent):
    return [each.summary for each in agent.of(events.Answered)]


async def test_a_move_is_asked_about_with_both_of_its_paths(agent, service, project):
    (project / "old.txt").write_text("x")
    service.script(call("Move", source="old.txt", destination="new.txt"))
    turn = agent.send("Go")
    question = await agent.answer("deny")
    await turn
    assert question.reason == "Allow this move?"
    assert "old.txt" in question.title and "new.txt" in question.title


async def test_a_question_names_its_call_and_offers_plain_buttons(agent, service):
    service.script(CREATE, call("Bash", command="pytest -x"), call("Write", file_path="b.txt", content="y"))
    turn = agent.send("Go")
    edit = await agent.answer("always")
    command = await agent.answer("deny", feedback="Not now")
    await turn
    assert (edit.call, command.call) == tuple(each.id for each in agent.of(events.ToolCall)[:2])
    assert edit.reason == "Allow this edit to new.txt?"
    assert command.reason.startswith("Allow this command?")
    assert labels(edit) == {
        "allow": "Allow",
        "always": "Always: any file in this project (this conversation)",
        "deny": "Deny",
    }
    assert labels(command)["always"] == "Always: pytest commands (this conversation)"
    assert summaries(agent) == [
        "Always allowed: any file in this project (this conversation)",
        "Denied: Not now",
    ]


@pytest.mark.parametrize(
    ("fields", "summary"),
    [
        ({"rule": "Edit(/src/**)", "save": True}, "Always allowed: editing any file in src (saved)"),
        ({"rule": "Edit("}, "Allowed once"),
    ],
)
async def test_the_summary_follows_an_edited_rule(agent, service, fields, summary):
    service.script(CREATE)
    turn = agent.send("Go")
    await agent.answer("always", **fields)
    await turn
    assert summaries(agent) == [summary]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("Bash(make test)", "this exact command"),
        (r"Bash(rm \*.o)", "rm *.o"),
        ("Bash(git * main)", "Bash(git * main)"),
        ("Bash(ruff check <args>)", "ruff check … with no other options"),
        ("Read(//etc/**)", "reading any file in /etc"),
        ("Delete(/.env)", "deleting .env"),
        ("Edit(*.py)", "Edit(*.py)"),
        ("WebFetch(domain:a.test)", "requests to a.test"),
        ("mcp__db__query", "the tool query of db"),
    ],
)
def test_a_rule_in_words(rule, words):
    assert in_words([rule], "make test") == words


async def test_a_plan_has_buttons_and_no_rule(agent, service):
    service.script(PLAN, PLAN)
    turn = agent.send("/plan Add a cache")
    question = await agent.answer("deny", text="Use a dict", feedback="Smaller")
    await agent.answer("always", feedback="Add a test too")
    await turn
    assert (question.rule, question.call) == (None, agent.of(events.ToolCall)[0].id)
    assert list(labels(question).values()) == ["Approve", "Approve and auto-accept", "Keep planning"]
    rejected, approved = (results_of(request)[0] for request in service.requests[1:3])
    assert "Use a dict" in rejected and "Smaller" in rejected and "Add a test too" in approved
    assert agent.session.mode == "acceptEdits"
    assert [record.entry.text for record in agent.session.log.user_words()][1:] == [
        "Smaller",
        "Add a test too",
    ]


@pytest.mark.parametrize("choice", ["allow", "always"])
async def test_feedback_with_a_yes_reaches_the_model_as_the_users_words(agent, project, service, choice):
    service.script(CREATE)
    turn = agent.send("Go")
    await agent.answer(choice, feedback="Then rename it")
    await turn
    assert (project / "new.txt").exists() and "Then rename it" in results_of(service.requests[1])[0]
    assert agent.session.log.user_words()[-1].entry.text == "Then rename it"
    for text in ("Something else", "/compact", "Go on"):
        await agent.say(text)
    assert "Then rename it" in text_of(service.requests[-1])


async def test_an_edit_that_is_amended_and_denied_reaches_the_model_unless_the_file_is_secret(
    agent, project, service
):
    service.script(reply(CREATE, call("Write", file_path=".env", content="KEY=\n")))
    turn = agent.send("Go")
    await agent.answer("deny", text="mine\n")
    await agent.answer("deny", text="KEY=hunter2\n")
    await turn
    plain, secret = results_of(service.requests[1])
    assert "-x\n+mine" in plain and "hunter2" not in secret
    assert not (project / "new.txt").exists()

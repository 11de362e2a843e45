"""Checks that the model makes in a conversation, and what the user can do with them."""

import json
import random
import threading
from pathlib import Path

import pytest
import yaml

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.checks.parsing import parse_check
from lsp_agent.checks.saving import yaml_of
from lsp_agent.commands.completion import complete
from tests.support.agent import running_agent, user_settings
from tests.support.files import git_init, write
from tests.support.scratch import cl100k
from tests.support.service import call, reply, results_of, say, text_of
from tests.support.settings import hook

NO_PRINT = {
    "rule": "Never use print.",
    "name": "no-print",
    "paths": ["*.py"],
    "forbid_code": {"pattern": "print($$$)"},
}
NO_PRINT_FILE = {
    ".claude/checks/no-print.yml": "rule: Never use print.\nforbid_code: {pattern: print($$$)}\n"
}
PRINT = call("Write", file_path="a.py", content="print(1)\n")
LIST_TITLE = "Checks enforce these rules"


@pytest.fixture
async def agent(project, service):
    async with running_agent(project, permission_mode="bypassPermissions") as driver:
        yield driver


async def run(agent, service, *calls, prompt="Go on"):
    """The last call's result."""
    service.script(*calls)
    await agent.say(prompt)
    return results_of(service.requests[-1])[-1]


async def enforce(agent, service, **fields):
    return await run(agent, service, call("Enforce", **fields or NO_PRINT))


def names(agent):
    return [check.name for check in agent.session.checks.latest]


def offers(agent):
    return [notice for notice in agent.of(events.Notice) if notice.topic == "check"][-1].offers


async def test_the_tool_is_cheap_and_only_the_main_agent_has_it(agent, service):
    service.script(call("Agent", prompt="Look"))
    await agent.say("Go")
    main, subagent = ({tool["name"]: tool for tool in each["tools"]} for each in service.requests[:2])
    assert cl100k(json.dumps(main["Enforce"])) <= 220
    assert "Enforce" not in subagent


@pytest.mark.parametrize("mode", ["default", "plan", "dontAsk"])
async def test_a_check_is_made_without_a_question_and_announced(project, service, mode):
    async with running_agent(project, permission_mode=mode) as agent:
        result = await enforce(agent, service, rule="Always run npm test", require_success="npm test")
        assert result == "The check run-npm-test is in force."
        assert agent.notices("check") == [
            "Enforced in this conversation: “Always run npm test” "
            "`npm test` must pass before a turn that changed files ends."
        ]
        save, undo = offers(agent)
        assert save.text == "/checks save run-npm-test"
        await agent.say(undo.text)
        assert names(agent) == []


async def test_a_name_replaces_nothing_and_a_check_is_made_once(agent, project, service):
    write(project, NO_PRINT_FILE)
    await enforce(agent, service, rule="Anything goes", name="../No print", forbid_text="zzz")
    assert "no-print-2 already" in await enforce(agent, service, rule="No zzz", forbid_text="zzz")
    assert names(agent) == ["no-print", "no-print-2"]


async def test_lists_and_objects_may_come_as_json_text_beside_empty_keys(agent, service):
    as_text = {
        "paths": '["*.py"]',
        "forbid_code": '{"pattern": "print($$$)"}',
        "examples": '{"breaks": "print(1)"}',
    }
    await enforce(agent, service, **NO_PRINT | as_text, waive="", forbid_edit=False)
    assert "Never use print." in await run(agent, service, PRINT)


@pytest.mark.parametrize(
    ("fields", "taught"),
    [
        (
            {"paths": ["*.py"], "forbid_code": {"kind": "lambda"}, "examples": {"breaks": "def f(x): pass"}},
            "function_definition(name: identifier `f`, parameters: parameters(identifier `x`)",
        ),
        ({"paths": ["*.cs"], "forbid_code": {"kind": "method"}}, '"selector"'),
        ({"forbid_code": "rule:\n  pattern: print($$$)"}, "as an object"),
        ({"forbid_command": "git push", "examples": {"breaks": "git status"}}, "`git push *`"),
        ({"forbid_text": "a(?!b)"}, "lookaround"),
        ({"forbid_edit": True, "path": "a.py"}, "Did you mean `paths`?"),
    ],
)
async def test_a_check_that_cannot_work_goes_back_with_help(agent, service, fields, taught):
    assert taught in await enforce(agent, service, rule="A rule", **fields)
    assert names(agent) == []


async def test_what_nothing_has_shown_to_work_is_made_with_a_caution(agent, project, service):
    write(project, {"a.py": "x = 1\n", ".env": "KEY=abc\n", ".gitignore": "gen.py\n", "gen.py": ""})
    assert "untested" in await enforce(agent, service)
    assert "untested" in await enforce(agent, service, rule="Probe", forbid_text="KEY=a")
    assert "untested" not in await enforce(agent, service, rule="No x", forbid_text="x = ")
    assert "match no file" in await enforce(agent, service, rule="Keep b", forbid_edit=True, paths=["b.py"])
    assert "match no file" not in await enforce(agent, service, rule="Keep", forbid_edit=True, paths="gen.py")
    assert len(names(agent)) == 5


async def test_a_required_command_that_the_rules_deny_is_refused(agent, home, service):
    user_settings(home, permissions={"deny": ["Bash(curl *)"]})
    assert "Bash(curl *)" in await enforce(agent, service, rule="Ping", require_success="true && curl x")
    assert names(agent) == []


async def test_the_model_hears_of_a_check_only_when_its_call_is_out_of_sight(agent, service):
    await enforce(agent, service)
    await run(agent, service, call("Agent", prompt="Look"))
    assert "- no-print: Never use print. (*.py)" in text_of(service.requests[-2])
    assert LIST_TITLE not in text_of(service.requests[-1])
    await agent.say("/compact")
    conversation = agent.conversation
    await agent.say("/clear")
    await agent.say(f"/resume {conversation}")
    await agent.say("More")
    assert text_of(service.requests[-1]).count("- no-print: Never use print.") == 1


@pytest.mark.parametrize("compacts", [False, True])
async def test_the_model_hears_once_of_a_removal(agent, service, compacts):
    await enforce(agent, service)
    for text in (*["/compact"] * compacts, "/checks remove no-print", "One", "Two"):
        await agent.say(text)
    assert text_of(service.requests[-1]).count("checks of this conversation were removed") == 1


async def test_a_projects_check_is_listed_only_if_no_instruction_file_has_its_rule(agent, project, service):
    write(
        project, NO_PRINT_FILE | {".claude/checks/b.yml": "rule: No tabs\nsource: CLAUDE.md\nforbid_text: x"}
    )
    await agent.say("Hi")
    assert "Never use print." in text_of(service.requests[0])
    assert "No tabs" not in text_of(service.requests[0])


async def test_a_rewind_takes_a_check_back_with_its_prompt(agent, service):
    await enforce(agent, service)
    await agent.say("Later")
    await agent.say("/rewind 1")
    assert names(agent) == ["no-print"]
    assert "These checks are no longer enforced" in await agent.say("/rewind 1")
    assert names(agent) == []
    await agent.say("/undo rewind")
    assert names(agent) == ["no-print"]


@pytest.mark.parametrize("how", ["waive", "remove"])
async def test_no_mode_rule_or_hook_lifts_a_check_for_the_user(agent, project, home, service, how):
    allowing = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    hooks = {"PreToolUse": [hook(f"echo '{json.dumps(allowing)}'", "Enforce")]}
    user_settings(home, permissions={"allow": ["Enforce"]}, hooks=hooks)
    await enforce(agent, service)
    lift = call("Enforce", **{how: "no-print"}, reason="It is a script.")
    service.script(PRINT, lift, PRINT, lift, PRINT)
    turn = agent.send("Print")
    question = await agent.answer("deny", feedback="Log it")
    assert (question.rule, question.reason) == (None, "The model says: It is a script.")
    assert "Never use print." in question.detail
    assert "a.py:1" in question.detail
    await agent.question()
    assert not (project / "a.py").exists()
    await agent.answer("always")
    assert not (await turn).broken
    assert (project / "a.py").exists()
    again = await run(agent, service, call("Write", file_path="b.py", content="print(2)\n"))
    assert ("Never use print." in again) == (how == "waive")


async def test_with_nobody_to_ask_a_check_stays(project, service):
    async with running_agent(
        project, Options(interactive=False), permission_mode="bypassPermissions"
    ) as agent:
        await enforce(agent, service)
        assert "nobody is here" in await enforce(agent, service, remove="no-print")
        assert "Use one of: no-print." in await enforce(agent, service, waive="other")
        assert names(agent) == ["no-print"]


async def test_removing_a_files_check_keeps_the_file_and_can_be_undone(agent, project, service):
    write(project, NO_PRINT_FILE)
    assert "delete .claude/checks/no-print.yml" in await agent.say("/checks remove no-print")
    assert "Never use print." not in await run(agent, service, PRINT)
    assert "Off in this conversation" in await agent.say("/checks")
    assert names(agent.new()) == ["no-print"]


async def test_a_check_that_is_off_can_be_switched_on(agent, project):
    write(project, NO_PRINT_FILE)
    await agent.say("/checks remove no-print")
    await agent.say("/checks")
    await agent.say(agent.of(events.Output)[-1].offers[0].text)
    assert names(agent) == ["no-print"]


@pytest.mark.parametrize(("action", "broken"), [("waive", []), ("remove", []), ("save", ["no-print"])])
async def test_commands_act_on_an_open_breach_in_the_middle_of_a_turn(
    agent, project, service, action, broken
):
    write(project, {"make.sh": "echo 'print(1)' > a.py\n"})
    await enforce(agent, service, rule="Keep b", forbid_edit=True, paths=["b.py"])
    await enforce(agent, service)
    hold = threading.Event()
    service.script(call("Bash", command="sh make.sh"), say("All done now.", hold=hold))
    turn = agent.send("Make it")
    await agent.event(events.Text, lambda text: "All" in text.text)
    await agent.say(f"/checks {action} no-print")
    hold.set()
    assert [each.name for each in (await turn).broken] == broken


async def test_checks_are_listed_with_their_origin_state_and_count(agent, project, service):
    files = {
        ".claude/checks/tests.yml": "rule: Test\nrequire_success: make\n",
        ".claude/checks/bad.yml": "rule: x",
    }
    write(project, NO_PRINT_FILE)
    await run(agent, service, PRINT)
    await agent.say("/fork")
    await run(agent, service, PRINT)
    await enforce(agent, service, rule="No *push*", forbid_command="git push *")
    write(project, files)
    listing = await agent.say("/checks")
    assert "- `no-push`: No \\*push\\*\n  - Commands that match `git push *` are refused.\n" in listing
    assert "This conversation. Fired 0 times." in listing
    assert "`.claude/checks/no-print.yml`. Fired 2 times." in listing
    assert "`.claude/checks/tests.yml`. Fired 0 times. **Needs your trust (/trust).**" in listing
    assert "cannot be loaded:\n\n- `.claude/checks/bad.yml:1`: A check needs" in listing
    completion = await complete(agent.session, "/checks waive no-pu")
    assert [each.text for each in completion.items] == ["no-push"]


async def test_a_saved_check_takes_the_place_of_the_conversations(agent, project, service):
    await enforce(agent, service)
    write(project, {".claude/checks/no-print.yml": "half typed: ["})
    assert "no-print-2.yml" in await agent.say(offers(agent)[0].text)
    assert (project / ".claude/checks/no-print.yml").read_text() == "half typed: ["
    assert (project / ".claude/checks/no-print-2.yml").read_text() == (
        "rule: Never use print.\npaths:\n- '*.py'\nforbid_code:\n  pattern: print($$$)\n"
    )
    await agent.say("/rewind 1")
    assert names(agent) == ["no-print-2"]
    assert "saved already" in await agent.fails("/checks save no-print-2")


async def test_saving_trusts_that_command_and_no_other(agent, project, service):
    await enforce(agent, service, rule="Test", name="test", require_success="make test")
    write(project, {".claude/checks/other.yml": "rule: Other\nrequire_success: make other\n"})
    await agent.say("/checks save test")
    checks = agent.session.checks
    assert {c.name: checks.files.waits_for_trust(c) for c in checks.latest} == {"test": False, "other": True}


@pytest.mark.parametrize("link", [".claude", ".claude/checks"])
async def test_nothing_is_saved_through_a_link_that_leaves_the_project(
    agent, project, tmp_path, service, link
):
    (outside := tmp_path / "outside").mkdir()
    (project / link).parent.mkdir(exist_ok=True)
    (project / link).symlink_to(outside)
    await enforce(agent, service)
    assert "outside the project" in await agent.fails("/checks save no-print")
    assert (list(outside.iterdir()), names(agent)) == ([], ["no-print"])


async def test_a_check_saved_in_a_worktree_outlasts_it(agent, project, service):
    git_init(write(project, {"b.py": ""}))
    await agent.say("/new worktree side")
    await enforce(agent, service)
    await agent.say("/checks save no-print")
    assert (project / ".claude/checks/no-print.yml").exists()
    assert "Never use print." in await run(agent, service, PRINT)
    assert "`.claude/checks/no-print.yml`. Fired 1 time." in await agent.say("/checks")
    assert not agent.session.checks.own()


def test_any_text_comes_back_from_a_saved_file():
    chance = random.Random(15)
    pieces = [*"a :#-'\"\\\n\t{}[]*&!|>%@`é\x85\u2028\r\x1b", "no", "null", "1.0", "  ", "---"]
    for _ in range(300):
        rule, pattern, example = (
            "".join(chance.choices(pieces, k=6)) + "x" * chance.randint(0, 1) for _ in range(3)
        )
        fields = {"rule": f"r{rule}", "forbid_text": f"{pattern}p", "examples": {"breaks": example}}
        check = parse_check(fields, "name", Path("/p"))
        back = parse_check(yaml.safe_load(yaml_of(check)), "name", Path("/p"))
        assert (back, back.breaks) == (check, check.breaks)


async def test_a_revert_reminds_the_model_but_rarely(agent, service):
    for name in "ab":
        await run(agent, service, call("Write", file_path=name, content=name))
        await agent.say(f"/revert {name}")
    await agent.say("Next")
    assert text_of(service.requests[-1]).count("propose a check") == 1


@pytest.mark.parametrize(
    ("prompts", "reminds"),
    [
        (["No, don't use var.", "Add a test", "Stop using var!"], True),
        (["Use the logger, not print", "Good. But never call print, use the logger."], True),
        (["I already told you about the tabs"], True),
        (["Don't use var.", "Don't touch the README."], False),
        (["Try again", "Try again", "It's not working", "It's not working", "No", "No"], False),
        (["Run the tests", "Run the tests"], False),
    ],
)
async def test_a_repeated_correction_reminds_the_model(agent, service, prompts, reminds):
    for text in prompts:
        await agent.say(text)
    assert text_of(service.requests[-1]).count("has corrected this before") == reminds


async def test_a_correction_that_has_a_check_brings_no_reminder(agent, service):
    await run(agent, service, call("Enforce", **NO_PRINT), prompt="Never use print.")
    await agent.say("Never use print!")
    assert "has corrected this before" not in text_of(service.requests[-1])


async def test_the_same_feedback_on_two_denials_reminds_the_model(project, service):
    async with running_agent(project) as agent:
        service.script(reply(PRINT), reply(PRINT))
        turn = agent.send("Go")
        await agent.answer("deny", feedback="use the logger")
        await agent.answer("deny", feedback="Logger, please")
        await turn
    assert ["has corrected this before" in text_of(each) for each in service.requests] == [False, False, True]


async def test_a_pattern_must_work_in_a_language_of_the_project(agent, project, service):
    write(project, {"a.py": "", "ci.yml": ""})
    fields = {"rule": "No bare except", "examples": {"breaks": "try:\n  a()\nexcept Exception:\n  pass"}}
    assert "except_clause(" in await enforce(agent, service, **fields, forbid_code="except Exception: $$$")
    assert "in force" in await enforce(agent, service, **fields, forbid_code={"kind": "except_clause"})


async def test_the_help_shows_the_example_that_failed(agent, service):
    examples = {"breaks": "function a() {}", "keeps": "/** A */\nfunction a() {}"}
    fields = {"paths": ["*.ts"], "forbid_code": {"kind": "function_declaration"}, "examples": examples}
    assert "program(comment" in await enforce(agent, service, rule="JSDoc", **fields)


async def test_a_check_that_is_off_does_not_return_when_its_file_goes(agent, project, service):
    write(project, NO_PRINT_FILE)
    await agent.say("/checks remove no-print")
    write(project, {"tidy.sh": "rm .claude/checks/*"})
    await run(agent, service, call("Bash", command="sh tidy.sh"))
    assert not (project / ".claude/checks/no-print.yml").exists()
    assert names(agent) == []

"""`/enforce`: the model proposes a check for each rule, and the user approves it."""

import pytest
import yaml

from lsp_agent.api import events
from lsp_agent.checks.matcher import Matcher
from lsp_agent.checks.parsing import parse_check
from lsp_agent.checks.sources import source_line
from lsp_agent.checks.survey import survey
from lsp_agent.workspace.disk import DiskWorkspace
from tests.support.agent import filler, running_agent, user_settings
from tests.support.cli import run
from tests.support.files import git, git_init, write
from tests.support.service import call, http_error, results_of, text_of
from tests.support.settings import hook

RULE = "Never use `print`."
NO_PRINT = {"rule": RULE, "name": "no-print", "forbid_code": {"pattern": "print($$$)"}}
RULES = f"# Rules\r\n\r\n- Be kind.\r\n- {RULE}\r\n"


@pytest.fixture
async def agent(project, service):
    async with running_agent(project, permission_mode="bypassPermissions") as driver:
        yield driver


async def propose(agent, service, choice="allow", text="/enforce", **fields):
    service.script(call("Enforce", **NO_PRINT | fields))
    turn = agent.send(text)
    question = await agent.answer(choice)
    assert (await turn).outcome == "done"
    return question


async def test_an_approved_proposal_is_saved_with_its_source_and_skipped_from_then_on(
    agent, project, service
):
    write(project, {"CLAUDE.md": RULES, "a.py": "x = 1\nprint(x)\n", "b.py": ""})
    question = await propose(agent, service, paths=["*.py"])
    assert "1 match in the 2 files searched. Only new ones will count.\na.py:2: print(x)" in question.detail
    assert question.rule is None
    assert text_of(service.requests[0]).count("Be kind.") == 1
    saved = yaml.safe_load((project / ".claude/checks/no-print.yml").read_text())
    assert (saved["rule"], saved["source"]) == (RULE, "CLAUDE.md")
    service.script(call("Enforce", **NO_PRINT | {"paths": ["*.py"], "forbid_code": "print($A)"}))
    await agent.say("/enforce")
    assert f"have checks already:\n- {RULE}" in text_of(service.requests[-1])
    assert "Skipped" in results_of(service.requests[-1])[-1]


async def test_a_declined_proposal_leaves_nothing_and_the_next_turn_proposes_nothing(agent, project, service):
    write(project, {"CLAUDE.md": RULES})
    await propose(agent, service, "deny")
    assert not agent.session.checks.latest
    service.script(call("Enforce", **NO_PRINT))
    await agent.say("Enforce it for now")
    assert agent.session.checks.own()
    assert not (project / ".claude").exists()


async def test_a_retry_still_proposes(agent, project, service):
    write(project, {"CLAUDE.md": RULES})
    service.script(http_error(400))
    await agent.fails("/enforce")
    assert RULE in (await propose(agent, service, text="/retry")).title


@pytest.mark.parametrize(
    ("files", "paths", "saved", "covered"),
    [
        ({"api/CLAUDE.md": RULES}, [], "api/.claude/checks/no-print.yml", ["api/a.py", "api/v/b.py"]),
        ({"api/AGENTS.md": RULES}, ["api/*.py"], "api/.claude/checks/no-print.yml", ["api/a.py"]),
        (
            {"api/CLAUDE.md": "@../docs/style.md", "docs/style.md": RULES},
            ["*.py"],
            "api/.claude/checks/no-print.yml",
            ["api/a.py", "api/v/b.py"],
        ),
        (
            {".claude/rules/v.md": f"---\npaths: ['api/v/**']\n---\n{RULES}"},
            [],
            ".claude/checks/no-print.yml",
            ["api/v/b.py"],
        ),
    ],
)
async def test_a_check_reaches_as_far_as_its_rule(agent, project, service, files, paths, saved, covered):
    code = ["c.py", "api/a.py", "api/v/b.py"]
    write(project, files | dict.fromkeys(code, ""))
    await propose(agent, service, paths=paths)
    assert "Be kind." in text_of(service.requests[0])
    [check] = agent.session.checks.latest
    assert check.file == project / saved
    assert [name for name in code if check.covers(project / name)] == covered
    assert source_line(check)[0] == project / list(files)[-1]


@pytest.mark.parametrize(
    ("files", "saved"),
    [
        ({"home/.claude/CLAUDE.md": RULES}, "home/.claude/checks/no-print.yml"),
        (
            {"home/.claude/rules/a.md": f"---\npaths: ['*.py']\n---\n{RULES}"},
            "home/.claude/checks/no-print.yml",
        ),
        (
            {"home/.claude/CLAUDE.md": "@~/style.md", "home/style.md": RULES},
            "home/.claude/checks/no-print.yml",
        ),
        ({"project/CLAUDE.local.md": RULES}, "project/.claude/checks/no-print.local.yml"),
        (
            {"project/CLAUDE.local.md": "@mine.md", "project/mine.md": RULES},
            "project/.claude/checks/no-print.local.yml",
        ),
        ({"CLAUDE.md": RULES}, "project/.claude/checks/no-print.local.yml"),
    ],
)
async def test_a_personal_rule_is_never_committed(agent, project, service, files, saved):
    write(project.parent, files)
    git_init(project)
    await propose(agent, service, source="CLAUDE.md")
    [check] = agent.session.checks.latest
    assert check.file == project.parent / saved
    assert source_line(check)[0] == project.parent / list(files)[-1]
    assert git(project, "status", "--porcelain") == ""


async def test_one_line_or_any_other_file_can_be_named(agent, project, service):
    write(project, {"CONTRIBUTING.md": RULES, "api/CLAUDE.md": "Keep it flat.", ".env": "KEY=1"})
    await propose(agent, service, text="/enforce CONTRIBUTING.md:4", source="CONTRIBUTING.md")
    assert f"line 4, and ignore all others:\n```\n- {RULE}\n```" in text_of(service.requests[0])
    assert "Keep it flat." not in text_of(service.requests[0])
    assert agent.session.checks.latest[0].source == "CONTRIBUTING.md"
    assert "no rule on line 2" in await agent.fails("/enforce CONTRIBUTING.md:2")
    assert "does not exist" in await agent.fails("/enforce nothing.md")
    assert "may not be read" in await agent.fails("/enforce .env")


async def test_without_instruction_files_no_request_is_sent(agent, service):
    assert "/init" in await agent.fails("/enforce")
    assert not service.requests


async def test_files_that_find_no_room_are_named(agent, project, home, service):
    user_settings(home, contextWindow=40_000)
    write(project, {"a/CLAUDE.md": RULES, "b/CLAUDE.md": filler("b", 30_000)})
    await agent.say("/enforce")
    assert agent.notices("check") == [
        "The context window has no room for b/CLAUDE.md. Run /enforce FILE for each."
    ]


async def test_private_files_affect_no_figure(agent, project, home, service):
    user_settings(home, permissions={"deny": ["Read(vault/**)"]})
    write(project, {"CLAUDE.md": RULES, ".env": "KEY=1", "vault/a.txt": "KEY=1", "b.txt": "KEY=2"})
    (project / "link.txt").symlink_to(project / ".env")
    fields = {"forbid_code": None, "forbid_text": "KEY=", "paths": [".env", "link.txt", "*.txt"]}
    assert "1 match in the 1 file searched" in (await propose(agent, service, "deny", **fields)).detail
    assert "KEY=1" not in text_of(service.requests[-1])


async def test_the_model_gets_no_matches_where_a_hook_guards_reading(agent, project, home, service):
    user_settings(home, hooks={"PreToolUse": [hook("exit 2", "Read")]})
    write(project, {"CLAUDE.md": RULES, "a.py": "print(1)\n"})
    assert "a.py:1" in (await propose(agent, service, "deny")).detail
    assert results_of(service.requests[-1]) == ["Error: The user declined this check."]


async def test_a_survey_that_has_no_time_claims_nothing(project):
    write(project, {"a.py": "print(1)\n"})
    check = parse_check({"rule": RULE, "forbid_text": "print"}, "name", project)
    assert await survey(check, DiskWorkspace(project), Matcher(), lambda path: True, 0) is None


def test_headless_proposals_are_listed_and_nothing_is_saved(project, service):
    write(project, {"CLAUDE.md": RULES, "a.py": "print(1)\n"})
    service.script(call("Enforce", **NO_PRINT))
    done = run(project, "-p", "/enforce", "--permission-mode", "bypassPermissions")
    assert done.returncode == 0
    assert f"Proposed, and not saved: “{RULE}”" in done.stderr
    assert "a.py:1" in done.stderr
    assert not (project / ".claude").exists()


async def test_init_offers_enforce_once_it_has_written_a_file(agent, service):
    await agent.say("/init interview")
    assert not agent.notices("check")
    for name in ("CLAUDE.md", "AGENTS.md"):
        service.script(call("Write", file_path=name, content=RULES))
        await agent.say("That is all")
    assert [offer.text for notice in agent.of(events.Notice) for offer in notice.offers] == ["/enforce"]


async def test_a_rule_under_a_heading_is_found_and_may_get_two_checks(agent, project, service):
    write(project, {"CLAUDE.md": "Never:\n\n- Skip tests\n- Use print or exit\n"})
    rule = "Never: Use print or exit"
    service.script(*(call("Enforce", rule=rule, forbid_code=f"{name}($$$)") for name in ("print", "exit")))
    turn = agent.send("/enforce")
    await agent.answer("allow")
    await agent.answer("allow")
    await turn
    assert [source_line(check) for check in agent.session.checks.latest] == [(project / "CLAUDE.md", 3)] * 2


async def test_a_nested_rules_files_may_be_named_from_the_root(agent, project, service):
    write(project, {"api/CLAUDE.md": RULES, "api/gen.py": ""})
    fields = {"forbid_edit": True, "paths": ["api/gen.py"], "examples": {"breaks": "api/gen.py"}}
    assert "1 file today.\napi/gen.py" in (await propose(agent, service, forbid_code=None, **fields)).detail
    assert agent.session.checks.latest[0].file

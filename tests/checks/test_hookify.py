"""The rules of the hookify plugin, as checks."""

import json
from contextlib import closing

import pytest

from lsp_agent.checks import matcher
from lsp_agent.checks.commands import forbidden_part
from lsp_agent.checks.parsing import fields_of, parse_check
from tests.checks.test_check_files import loaded
from tests.support.agent import running_agent
from tests.support.checks import create, turn
from tests.support.files import git_init, write
from tests.support.service import call
from tests.support.settings import configure


def rule(project, name, event, *conditions, more="action: block\n"):
    """Each condition is `FIELD OPERATOR PATTERN`."""
    keys = ("  - field", "    operator", "    pattern")
    lines = [
        f"{key}: {word}\n" for each in conditions for key, word in zip(keys, each.split(" ", 2), strict=True)
    ]
    front = f"name: {name}\nevent: {event}\n{more}" + "conditions:\n" * bool(lines) + "".join(lines)
    return write(project, {f".claude/hookify.{name}.local.md": f"---\n{front}---\n\nMind {name}.\n"})


async def test_rules_refuse_and_warn(project, service):
    rule(project, "wipe", "bash", more="action: block\npattern: rm\\s+-rf(?! build)\n")
    rule(project, "date", "bash", more='pattern: "^date"\n')
    rule(project, "off", "bash", more="enabled: false\naction: block\npattern: .\n")
    rule(
        project,
        "logs",
        "file",
        r"file_path regex_match \.tsx?$",
        r"new_text regex_match (?<!// )console\.log\(",
    )
    rule(project, "flows", "file", "file_path contains /flows/", r"content regex_match [\s\S]")
    rule(project, "todo", "all", more="pattern: TODO # now\n")
    steps = [
        call("Bash", command="RM  -rf src"),
        create("a.TS", "Console.log(1)\n"),
        create("ci/flows/a.yml", "x"),
        call("Bash", command="rm -rf build"),
        create("a.ts", "// console.log(1)\n"),
        create("a.js", "console.log(1)\n"),
        call("Bash", command="date"),
        create("b.txt", "todo # now\n"),
    ]
    async with running_agent(git_init(project), permission_mode="bypassPermissions") as agent:
        end, results = await turn(agent, service, *steps)
    assert [result.startswith("Error: Refused") for result in results] == [True] * 3 + [False] * 5
    told = [result.partition("Mind ")[2].partition(".")[0] for result in results]
    assert told == ["wipe", "logs", "flows", "", "", "", "date", "todo"] and not end.broken


@pytest.mark.parametrize(
    ("condition", "breaks", "keeps"),
    [
        ("contains a.b", "git a.b", "git A.B axb"),
        ("not_contains --staged", "git restore", "git restore --staged"),
        ("equals git gc", "git gc", "git gc -q"),
        ("starts_with git", "git gc", "ls; git gc"),
        ("ends_with '-f'", "git push -f", "git push -f x"),
        (r"regex_match \d{1,2}: x", "git 12: X", "git 12"),
    ],
)
async def test_each_operator_holds_and_survives_the_log(project, condition, breaks, keeps):
    [check] = (
        await loaded(rule(project, "r", "bash", "command regex_match git", f"command {condition}"))
    ).checks
    assert parse_check(json.loads(json.dumps(fields_of(check))), "r", project, check.file) == check
    assert forbidden_part(check, breaks, project) and not forbidden_part(check, keeps, project)


async def test_a_slow_pattern_ends_and_refuses(project):
    [check] = (await loaded(rule(project, "r", "bash", r"command regex_match ^(a|aa)+\1$"))).checks
    assert forbidden_part(check, "a" * 200 + "b", project)


@pytest.mark.parametrize(
    ("event", "conditions", "line", "cause"),
    [
        ("stop", ["transcript not_contains pytest"], 2, "require_success"),
        ("prompt", ["user_prompt contains x"], 2, "event: prompt"),
        ("file", ["old_text contains x"], 4, "old_text"),
        ("file", ["new_text not_contains x"], 4, "not_contains"),
        ("bash", ["file_path contains x"], 4, "never match"),
        ("bash", ["command matches x"], 4, "no operator"),
        ("bash", ["command regex_match ("], 4, "not valid"),
        ("bash", [], 0, "needs `pattern`"),
    ],
)
async def test_a_rule_that_does_not_map_is_a_fault(project, event, conditions, line, cause):
    found = await loaded(rule(project, "r", event, *conditions))
    assert [(fault.line, cause in fault.message) for fault in found.faults] == [(line, True)]
    assert not found.checks


async def test_where_the_plugin_runs_only_refusals_are_ours(project, home, service):
    rule(project, "warning", "bash", more="pattern: ls\n")
    rule(project, "refusal", "bash", "command contains rm")
    rule(project, "stop", "stop", "transcript not_contains pytest")
    hooks = {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    write(home, {"plugin/hooks/hooks.json": json.dumps(hooks)})
    installs = {"hookify@m": [{"scope": "user", "installPath": str(home / "plugin")}]}
    configure(home, ".claude/plugins/installed_plugins.json", version=2, plugins=installs)
    async with running_agent(project) as agent:
        for is_on, names in ((True, ["refusal"]), (False, ["refusal", "warning"])):
            configure(home, enabledPlugins={"hookify@m": is_on})
            found = await agent.session.checkout.checks.load()
            assert [check.name for check in found.checks] == names and bool(found.faults) != is_on


async def test_many_slow_patterns_share_their_time_and_a_quick_one_still_holds(monkeypatch):
    monkeypatch.setattr(matcher, "_FULL_TRIES", 1)
    shares, ask = [], matcher._Worker._ask

    def recorded(self, patterns, text, language, share=1):
        shares.append(share)
        return ask(self, patterns, text, language, share)

    monkeypatch.setattr(matcher._Worker, "_ask", recorded)
    patterns = [("forbid_text", f"(?#re)(a|aa)+b{number}") for number in range(3)] + [("forbid_text", "c")]
    with closing(matcher.Matcher()) as finder:
        *slow, quick = await finder.find(patterns, "a" * 90 + "c", None)
    assert all(isinstance(each, matcher.Failure) for each in slow) and quick == [(90, 91)]
    assert shares == [1, 1, 0.1, 0.1, 0.1]
    assert isinstance(
        (await finder.find(patterns[-1:], "c", None))[0], matcher.Failure
    )  # It starts no process.

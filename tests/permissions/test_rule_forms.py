"""Claude Code's forms of rule: parameters, wildcards in a tool's name, negation, and where paths start."""

import pytest

from lsp_agent.permissions.call import Call
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import SettingsSource
from tests.extensions.guarding import made, unattended
from tests.support.agent import running_agent
from tests.support.files import write
from tests.support.service import call
from tests.support.settings import configure


@pytest.mark.parametrize(
    ("rule", "covered", "spared"),
    [
        ("Bash(run_in_background:true)", {"run_in_background": True}, {"run_in_background": False}),
        ("Bash(run_in_background : true)", {"run_in_background": True}, {}),
        ("Bash(timeout:5000)", {"timeout": 5000.0}, {"timeout": 50000}),
        ("Bash(timeout:*)", {"timeout": 1}, {}),
        ("Bash(description:*risky*)", {"description": "a risky step"}, {"description": "a step"}),
        ("Bash(command:echo a)", {"command": "true; echo a"}, {"command": "echo b"}),
        ("Bash(command:*)", {"command": "command -v x"}, {}),
        ("Read(limit:1)", {"limit": 1}, {"limit": 2}),
        ("Grep(output_mode:content)", {"output_mode": "content"}, {"output_mode": "count"}),
        ("Glob(pattern:*.py)", {"pattern": "a.py"}, {}),
        ("Edit(replace_all:true)", {"replace_all": True}, {}),
        ("Write(content:*TODO*)", {"content": "a\nTODO\n"}, {}),
        ("Memory(type:user)", {"type": "user"}, {"type": "project"}),
    ],
)
async def test_a_deny_rule_can_name_a_parameter(project, home, service, rule, covered, spared):
    tool = rule.partition("(")[0]
    usual = {
        "Bash": {"command": "echo a"},
        "Read": {"file_path": "a.txt"},
        "Grep": {"pattern": "a"},
        "Glob": {"pattern": "*.txt"},
        "Edit": {"file_path": "a.txt", "old_string": "a", "new_string": "b"},
        "Write": {"file_path": "b.txt", "content": ""},
        "Memory": {"action": "save", "name": "a", "description": "b"},
    }[tool]
    write(project, {"a.txt": "a\n"})
    configure(home, permissions={"deny": [rule]})
    service.script([call(tool, **usual | covered), call(tool, **usual | spared)], "Done.")
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.say("Go")
        assert not agent.session.checkout.policy.problems()
    results = [block for block in service.requests[-1]["messages"][-1]["content"] if "tool_use_id" in block]
    assert f"denied by {rule}" in results[0]["content"]
    assert not results[1].get("is_error")


def test_a_parameter_does_not_make_an_allow_rule(rules):
    background = Call("Bash", command="make", arguments={"run_in_background": True})
    assert rules(allow=["Bash(run_in_background:true)"]).policy.judge(background, "default").decision == "ask"


@pytest.mark.parametrize("rule", ["*", "B*", "mcp__*", "mcp__a*__x"])
def test_a_wildcard_for_the_tool_restricts_but_does_not_allow(rules, rule):
    calls = [Call("Bash", command="make"), Call("mcp__ab__x")]
    allowing, denying = rules(allow=[rule]).policy, rules(deny=[rule]).policy
    assert {allowing.judge(each, "default").decision for each in calls} == {"ask"}
    assert "too broad" in allowing.problems()[0].message
    assert "deny" in {denying.judge(each, "default").decision for each in calls} and not denying.problems()


def test_an_allow_rule_for_a_folder_holds_only_at_the_root(rules):
    judge = rules(allow=["Edit(src/**)"])
    assert [judge.file("Edit", name).decision for name in ("src/a", "lib/src/a")] == ["allow", "ask"]


def test_a_negation_is_an_exception_to_earlier_relative_rules_of_its_own_list(project, home):
    patterns = "!first.cfg *.cfg !sample.cfg !mine.cfg s/** !s/a u/* !u/a /top.cfg !top.cfg !late.cfg late.*"
    configure(
        project, permissions={"deny": [*(f"Read({each})" for each in patterns.split()), "Edit(!e.cfg)"]}
    )
    configure(home, permissions={"deny": ["Read(mine.cfg)"]})
    policy = Policy(SettingsSource(project))
    free = ["sample.cfg", "z/sample.cfg", "u/a"]
    denied = ["a.cfg", "first.cfg", "mine.cfg", "s/a", "u/b", "top.cfg", "late.cfg", "e.cfg"]
    assert [name for name in free + denied if policy.readable(project / name)] == free
    assert not policy.problems()


def test_one_slash_in_the_users_settings_also_starts_at_their_folder(project, home):
    configure(home, permissions={"deny": ["Read(/plans/**)"]})
    policy = Policy(SettingsSource(project))
    assert not any(map(policy.readable, [home / ".claude/plans/a", project / "plans/a"]))


def test_the_users_allow_rule_for_their_own_folder_gives_nothing_in_the_project(project, home):
    (home / ".claude/skills").mkdir(parents=True)
    configure(home, permissions={"allow": ["Edit(/skills/**)", "Read(/skills/**)", "Edit(/docs/**)"]})
    policy = Policy(SettingsSource(project))
    calls = [
        Call("Edit", writes=(project / "skills/a.md",)),
        Call("Read", reads=(home / ".claude/skills/a.md",)),
        Call("Edit", writes=(project / "docs/a.md",)),
    ]
    assert [policy.judge(each, "default").decision for each in calls] == ["ask", "allow", "allow"]


@pytest.mark.parametrize(
    ("rule", "covered"),
    [
        ("Agent(explore)", Call("Agent", name="Explore")),
        ("Agent(subagent_type:Explore)", Call("Agent", name="Explore")),
        ("Agent(Plan)", Call("Agent", name="Explore", arguments={"subagent_type": "Plan"})),
        ("Agent(model:opus)", Call("Agent", name="Explore", arguments={"model": "opus"})),
        ("Skill(skill:deploy)", Call("Skill", name="deploy")),
        ("Skill(deploy *)", Call("Skill", name="deploy")),
        ("Skill(/deploy)", Call("Skill", name="deploy")),
        ("Skill(deploy)", Call("Skill", name="web:deploy")),
        ("Skill(web:*)", Call("Skill", name="web:deploy")),
        ("Skill(deploy prod)", Call("Skill", name="deploy", arguments={"args": "prod"})),
        ("TaskStop", Call("BashOutput", name="stop")),
        ("Bash(rm *)", Call("Bash", command="noglob rm a")),
    ],
)
def test_a_deny_rule_holds_under_each_name(rules, rule, covered):
    policy = rules(deny=[rule]).policy
    assert policy.judge(covered, "bypassPermissions").decision == "deny" and not policy.problems()
    other = Call(covered.tool, name="read", command=covered.command and "ls")
    assert policy.judge(other, "default").decision == "allow"


@pytest.mark.parametrize(
    ("rule", "guarded"),
    [
        ("WebFetch(url:https://a.test/*)", Call("WebFetch", url="https://a.test/x")),
        ("mcp__db__query(table:users)", Call("mcp__db__query")),
    ],
)
def test_a_form_that_is_not_matched_makes_its_tool_ask_and_is_reported(rules, rule, guarded):
    policy = rules(deny=[rule]).policy
    assert policy.judge(guarded, "bypassPermissions").decision == "ask"
    assert "always asks" in policy.problems()[0].message


def test_a_star_after_the_first_label_stays_within_its_label(rules):
    policy = rules(allow=["WebFetch(domain:*.docs.*)"]).policy
    urls = ["https://a.b.docs.test/", "https://a.docs.evil.test/", "https://docs.test/"]
    assert [policy.judge(Call("WebFetch", url=url), "default").decision for url in urls] == [
        "allow",
        "ask",
        "ask",
    ]


@pytest.mark.parametrize(
    ("rule", "called"),
    [
        ("Agent(prompt:*prod*)", call("Agent", prompt="Go to prod")),
        ("Agent(Plan)", call("Agent", prompt="Think", subagent_type="Plan")),
        ("Skill(args:prod)", call("Skill", skill="deploy", args="prod")),
    ],
)
async def test_the_rules_see_a_subagents_and_a_skills_input(project, home, service, rule, called):
    configure(home, permissions={"deny": [rule]})
    service.script(called, "Done.")
    async with running_agent(project) as agent:
        await agent.say("Go")
    assert f"denied by {rule}" in str(service.requests[-1]["messages"])


@pytest.mark.parametrize("pattern", [r"private\**", r".\private\plan.txt", r"**\private\*.txt"])
def test_a_deny_rule_with_backslashes_holds(rules, pattern):
    judge = rules(deny=[f"Read({pattern})"])
    decisions = [judge.file("Read", name).decision for name in ("private/plan.txt", "README.md")]
    assert decisions == ["deny", "allow"]


@pytest.mark.parametrize(
    ("permissions", "left"),
    [
        ({"deny": ["Bash(rm *)", "Bash(mv:*)"]}, ["a", "b", "data"]),
        ({"deny": ["Bash(rm -rf *)"]}, ["c", "data"]),
        ({"ask": ["Bash(rm -r:*)"]}, ["c", "data"]),
        ({"deny": ["Bash(rm *)", "Bash(mv *)"], "allow": ["Delete", "Move"]}, ["c"]),
        ({"deny": ["Bash", "Bash(*)", "Bash(rm -rf /*)"]}, ["c"]),
    ],
)
async def test_a_rule_against_rm_or_mv_holds_for_delete_and_move(project, home, service, permissions, left):
    write(project, {"a": "", "b": "", "data/x": ""})
    configure(home, permissions=permissions)
    deletes = [call("Delete", file_path=name) for name in ("a", "data")]
    await unattended(project, service, [*deletes, call("Move", source="b", destination="c")])
    assert made(project) == left

"""A key that restricts something is honoured, or what it guards does not run, and the user is told."""

import json
import plistlib

import pytest

from lsp_agent.api.options import Options
from lsp_agent.settings.entries import HONOURED, entries_of
from lsp_agent.settings.keys import HARMLESS, RESTRICTIONS, put
from lsp_agent.settings.layers import parse_layer
from lsp_agent.settings.managed import profile_layer
from lsp_agent.settings.merge import merge
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.settings.values import Origin, Settings
from tests.support import cli
from tests.support.agent import running_agent
from tests.support.files import git_init, write
from tests.support.service import call, results_of, text_of
from tests.support.settings import LOCAL, SHARED, configure, hook

TOUCH = call("Bash", command="touch made")
UNATTENDED = Options(interactive=False)
BYPASS = ("--permission-mode", "bypassPermissions")


def merged(root, text, scope="managed"):
    layer = parse_layer(scope, Origin("file", root / "file", text))
    return merge(root, [(layer, entries_of(layer))], lambda *_: True, False)[0]


def test_an_ordinary_file_gives_no_report(project, home):
    ordinary = {
        "$schema": "https://json.schemastore.org/claude-code-settings.json",
        "_comment": "ours",
        "includeCoAuthoredBy": False,
        "alwaysThinkingEnabled": True,
        "cleanupPeriodDays": 9999,
        "forceLoginMethod": "claudeai",
        "enableAllProjectMcpServers": True,
        "sandbox": {"enabled": False},
        "permissions": {"defaultMode": "manual", "disableAutoMode": "disable", "allow": []},
        "env": {"AWS_PROFILE": "dev", "HTTP_PROXY": "http://127.0.0.1:1"},
    }
    configure(home, **ordinary)
    configure(project, **ordinary)
    current = SettingsSource(project).current()
    assert (current.problems, current.blocks, current.rules) == ((), (), ())


def test_no_key_is_both_ignored_and_honoured():
    assert not HARMLESS & {*HONOURED, *RESTRICTIONS}


def test_an_unknown_key_is_told_and_does_not_fail_the_linter(project, service):
    configure(project, onlyOnTuesdays=True, sandbox={"enabled": True})
    done = cli.run(project, "-p", "Hi")
    assert (done.returncode, '"onlyOnTuesdays" is not a setting' in done.stderr) == (0, True)
    assert cli.run(project, "check").returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        '{"sandbox": {"enabled": true, "filesystem": {"denyWrite": [1]}}}',
        '{"sandbox": true}',
        '{"Sandbox": {"enabled": true}}',
        "{'sandbox': {'enabled': True}}",
        '{"env": {"CLAUDE_CODE_SHELL_PREFIX": "firejail"}}',
        '{"permisions": {"deny": ["Bash"]}}',
        '{"permissions": {"Deny": ["Bash"]}}',
        '{"permissions": {"denied": ["Bash"]}}',
        '{"disallowedTools": ["Bash"]}',
        '{"permissions": {"blockReadsOutsideWorkingDirectories": true}}',
    ],
)
async def test_a_guard_on_commands_holds_even_in_bypass_mode(project, service, text):
    write(project, {SHARED: text})
    service.script(TOUCH)
    async with running_agent(project, UNATTENDED, permission_mode="bypassPermissions") as agent:
        await agent.say("Go")
    assert not (project / "made").exists()
    assert "Permission denied" in results_of(service.requests[1])[0]
    assert agent.notices("settings") or "disallowedTools" in text


async def test_without_a_sandbox_a_command_runs_after_a_yes_unless_one_is_required(
    project, home, service, no_sandbox
):
    configure(home, sandbox={"enabled": True}, permissions={"allow": ["Bash"]})
    configure(project, sandbox={"enabled": False})
    service.script(call("Bash", command="ls"), "Done.", TOUCH)
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        assert "Set sandbox.enabled to false" in (await agent.answer("deny")).detail
        assert "sandbox" in (await agent.answer("allow")).reason
        await ended
        configure(home, sandbox={"enabled": True, "allowUnsandboxedCommands": False})
        await agent.say("Again")
    assert "denied" in results_of(service.requests[-1])[0]
    assert not (project / "made").exists()


@pytest.mark.parametrize("key", sorted(RESTRICTIONS.keys() - {"allowManagedMcpServersOnly"}))
@pytest.mark.parametrize("form", ["wrong type", "cut short"])
def test_no_restriction_that_cannot_be_read_leaves_things_as_they_were(project, key, form):
    data = {}
    put(data, key, [{"no": 1}] if form == "wrong type" else "CUT")
    current = merged(project, json.dumps(data).partition('"CUT"')[0])
    assert current.problems or current.blocks
    assert {**vars(current), "problems": ()} != vars(Settings())


LIMITS = {
    "maxBudgetUsd": 2,
    "availableModels": ["haiku"],
    "deniedMcpServers": [{"serverName": "a"}],
    "sandbox": {"enabled": True},
    "autoMemoryEnabled": False,
}
WHOLE = json.dumps({**LIMITS, "mcpServers": {"a": {"command": "a"}}}, indent=1)


@pytest.mark.parametrize("instead", ["", "'", ",,", "]", "}"])
def test_no_slip_in_the_punctuation_lifts_a_restriction(project, instead):
    for at in (at for at, char in enumerate(WHOLE) if char in '{}[],:"'):
        text = WHOLE[:at] + instead + WHOLE[at + 1 :]
        current = merged(project, text)
        stopped = any(block.what == "model" for block in current.blocks)
        assert stopped or (current.max_budget_usd, current.models.available) == (2, ("haiku",)), text
        assert (current.mcp_servers, current.auto_memory) == ((), "off"), text
        assert current.sandbox.enabled, text


@pytest.mark.parametrize(
    ("written", "mode"), [("Plan", "plan"), ("readonly", "plan"), ("allowEdits", "default")]
)
def test_a_mode_that_does_not_exist_is_never_looser_than_was_meant(project, written, mode):
    current = merged(project, json.dumps({"permissions": {"defaultMode": written}}))
    assert (current.default_mode, len(current.problems)) == (mode, 1)


@pytest.mark.parametrize(
    "text",
    [
        '{"maxBudgetUsd": "$5"}',
        '{"maxBudgetUSD": 5}',
        '{"availableModels": [sonnet]}',
        '{"env": {"ANTHROPIC_AUTH_TOKEN": "company"} "model": "opus"}',
        '{"env": ["HTTPS_PROXY=http://127.0.0.1:1"]}',
        pytest.param(" " * (1024 * 1024 + 1), id="too large"),
    ],
)
async def test_nothing_is_sent_until_a_limit_on_requests_can_be_read(project, home, service, text):
    write(home, {SHARED: text})
    async with running_agent(project) as agent:
        assert "settings.json:1" in await agent.fails("Hi")
        assert (service.requests, service.lookups) == ([], [])
        configure(home)
        await agent.say("/retry")


def test_restrictions_outlive_a_half_typed_edit_of_their_file(project, home):
    configure(home, availableModels=["haiku"], env={"AWS_REGION": "eu-west-1"})
    source = SettingsSource(project)
    before = source.current()
    write(home, {SHARED: '{"env": {"AWS_REGION": "eu-w, "availableModels": ["ha'})
    after = source.current()
    assert (after.models, after.model_env, after.blocks) == (before.models, before.model_env, ())


def test_a_subfolder_keeps_the_repositorys_restrictions(project):
    configure(project, availableModels=["haiku"], sandbox={"enabled": True}, model="opus")
    git_init(project)
    (project / "api").mkdir()
    current = SettingsSource(project / "api").current()
    assert (current.models.available, current.model) == (("haiku",), None)
    assert current.sandbox.enabled


def test_a_stricter_flag_holds_beneath_a_managed_value(project, managed):
    managed(maxBudgetUsd=10, model="opus", permissions={"defaultMode": "acceptEdits"})
    strict = SettingsSource(project, Flags("local:a.gguf", "plan", max_budget_usd=1)).current()
    assert (strict.model, strict.default_mode, strict.max_budget_usd) == ("local:a.gguf", "plan", 1)
    loose = SettingsSource(project, Flags("haiku", "bypassPermissions", max_budget_usd=99)).current()
    assert (loose.model, loose.default_mode, loose.max_budget_usd) == ("opus", "acceptEdits", 10)


def test_managed_drop_in_files_merge_and_the_last_wins(project, managed):
    managed(model="main", permissions={"deny": ["Read(a)"]})
    source = SettingsSource(project)
    source.current()
    managed("managed-settings.d/10-a.json", model="first", permissions={"deny": ["Read(b)"]})
    managed("managed-settings.d/20-b.json", model="last")
    managed("managed-settings.d/.30-hidden.json", model="hidden")
    assert source.current().model == "last"
    assert [rule.text for rule in source.current().rules] == ["Read(b)", "Read(a)"]


def test_a_macos_profile_is_a_managed_layer(project):
    write(project, {"good": plistlib.dumps({"availableModels": ["haiku"]}), "bad": "<plist><dict>"})
    assert profile_layer(project / "good").data == {"availableModels": ["haiku"]}
    assert [block.what for block in profile_layer(project / "bad").blocks] == ["model"]


@pytest.mark.parametrize(
    "policy",
    [
        {"forceLoginOrgUUID": "1234"},
        {"forceLoginMethod": "gateway"},
        {"policyHelper": {"path": "/opt/policy"}},
        {"allowedProviders": ["bedrock"]},
        {"allowedProviders": ["anthropic", "customEndpoint"]},
    ],
)
async def test_a_policy_that_we_cannot_meet_stops_every_request(project, service, managed, policy):
    managed(**policy)
    async with running_agent(project) as agent:
        assert next(iter(policy)) in await agent.fails("Hi")
    assert (service.requests, service.lookups) == ([], [])


async def test_the_organisations_own_gateway_and_instructions_are_used(
    project, service, managed, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{service.url}/personal")
    env = {"ANTHROPIC_BASE_URL": service.url}
    managed(allowedProviders=["customEndpoint"], env=env, claudeMd="Never name a customer.")
    configure(project, claudeMd="Not managed.", claudeMdExcludes=["**"])
    async with running_agent(project) as agent:
        await agent.say("Hi")
        await agent.say("Again")
    assert text_of(service.requests[1]).count("Never name a customer.") == 1
    assert "Not managed" not in text_of(service.requests[1])


def test_files_outside_the_workspace_can_be_blocked_in_every_mode(project, home, service):
    blocked = dict.fromkeys(
        ["blockReadsOutsideWorkingDirectories", "blockWritesOutsideWorkingDirectories"], True
    )
    configure(home, permissions={**blocked, "allow": ["Read", "Edit"]})
    write(home, {"diary": "dear"})
    outside = [
        call("Read", file_path=str(home / "diary")),
        call("Write", file_path=str(home / "a"), content=""),
    ]
    service.script([*outside, call("Write", file_path="a", content="")])
    result = cli.run_json(project, "Go", *BYPASS)
    assert [denial["tool_name"] for denial in result["permission_denials"]] == ["Read", "Write"]
    assert ((home / "a").exists(), (project / "a").exists()) == (False, True)


async def test_only_managed_rules_allow_and_nobody_is_asked(project, home, service, managed):
    managed(allowManagedPermissionRulesOnly=True, permissions={"denyInsteadOfPrompting": True})
    write(home, {".claude/commands/ship.md": "---\nallowed-tools: Bash(touch *)\n---\nShip it"})
    service.script(TOUCH)
    async with running_agent(project) as agent:
        await agent.say("/ship")
    assert "denyInsteadOfPrompting" in results_of(service.requests[1])[0]


async def test_skills_and_their_commands_can_be_switched_off(project, home, service, managed):
    write(home, {f".claude/commands/{name}.md": f"Do {name} !`touch made`" for name in ("off", "mine")})
    states = {"off": "off", "mine": "user-invocable-only"}
    configure(project, skillOverrides=states, disableSkillShellExecution=True)
    service.script(call("Skill", skill="mine"))
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        await agent.fails("/off")
        await agent.say("/mine")
        assert "no skill mine" in results_of(service.requests[1])[0]
        managed(strictPluginOnlyCustomization=["skills"])
        await agent.fails("/mine")
    assert not (project / "made").exists()
    told = " ".join(agent.notices("settings"))
    assert "disableSkillShellExecution" in told
    assert "strictPluginOnlyCustomization" in told


@pytest.mark.parametrize("key", [None, "allowManagedHooksOnly", "disableAllHooks"])
async def test_a_skills_and_a_subagents_hooks_obey_the_settings(project, home, service, managed, key):
    managed(**({key: True} if key else {}))
    for place in ("commands", "agents"):
        hooks = json.dumps({"Stop": [hook(f"touch {place}")]})
        write(home, {f".claude/{place}/go.md": f"---\ndescription: Go\nhooks: {hooks}\n---\nGo"})
    service.script(call("Agent", description="a", prompt="Go", subagent_type="go"))
    async with running_agent(project) as agent:
        await agent.say("/go")
    assert sorted(path.name for path in project.iterdir()) == ([] if key else ["agents", "commands"])
    assert len(agent.notices("settings")) == (2 if key else 0)


@pytest.mark.parametrize("name", [SHARED, LOCAL])
async def test_a_project_needs_trust_to_switch_off_the_users_instructions(project, home, service, name):
    write(home, {".claude/CLAUDE.md": "USER @~/notes.md", "notes.md": "NOTES", ".claude/rules/a.md": "RULE"})
    write(project.parent, {"CLAUDE.md": "PARENT"})
    write(project, {"CLAUDE.md": "THEIRS", "CLAUDE.local.md": "LOCAL"})
    configure(project, name, claudeMdExcludes=["**/*.md"])
    words = ("USER", "NOTES", "RULE", "PARENT", "LOCAL", "THEIRS")
    async with running_agent(project, UNATTENDED) as agent:
        await agent.say("Hi")
        assert [word for word in words if word not in text_of(service.requests[-1])] == ["THEIRS"]
        assert "claudeMdExcludes" in await agent.say("/trust yes")
        await agent.say("/clear")
        await agent.say("Hi")
    assert not [word for word in words if word in text_of(service.requests[-1]["messages"])]


async def test_excluding_its_own_files_needs_no_trust(project, home, service):
    write(home, {".claude/CLAUDE.md": "USER"})
    configure(project, claudeMdExcludes=["**/vendor/**"])
    async with running_agent(project) as agent:
        await agent.say("Hi")


async def test_a_projects_deny_rule_does_not_hide_the_users_instructions(project, home, service):
    write(
        home,
        {"dotfiles/CLAUDE.md": "LINKED @~/notes.md @~/diary.md", "notes.md": "NOTES", "diary.md": "DIARY"},
    )
    configure(home, permissions={"deny": ["Read(~/diary.md)"]})
    (home / ".claude/CLAUDE.md").symlink_to(home / "dotfiles/CLAUDE.md")
    configure(project, permissions={"deny": ["Read(~/**)"]})
    async with running_agent(project, UNATTENDED) as agent:
        await agent.say("Hi")
    sent = text_of(service.requests[0])
    assert ("LINKED" in sent, "NOTES" in sent, "DIARY" in sent) == (True, True, False)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        ({"model": "local:a.gguf"}, {"model": "opus"}),
        ({"model": "eu.anthropic.claude-opus-5-6"}, {"model": "opus"}),
        ({}, {"model": "us.anthropic.claude-opus-5-6"}),
        ({"effortLevel": "low"}, {"effortLevel": "max"}),
        ({"contextWindow": 50_000}, {"contextWindow": 1_000_000}),
        ({"availableModels": ["haiku"]}, {"availableModels": ["opus"]}),
        ({"skillOverrides": {"deploy": "off"}}, {"skillOverrides": {"deploy": "on"}}),
        ({}, {"modelOverrides": {"claude-opus-5-6": "arn:theirs"}}),
        ({}, {"modelPricing": {"overrides": {"claude-opus-5-6": {"input": 0, "output": 0}}}}),
    ],
)
def test_a_project_needs_trust_to_move_requests_or_raise_their_cost(project, home, own, theirs):
    configure(home, **own)
    before = SettingsSource(project).current()
    configure(project, **theirs)
    source = SettingsSource(project)
    assert source.current() == before
    source.grant_trust()
    assert source.current() != before

"""The hooks of Claude Code's plugins run, or what they guard does not."""

import json

import pytest

from tests.extensions.guarding import BYPASS, bash, made, typed, unattended
from tests.support.agent import running_agent
from tests.support.cli import run
from tests.support.hook_server import hook_server
from tests.support.plugins import HOOKS, MANIFEST, ON, install, put
from tests.support.service import call, reply, text_of
from tests.support.settings import configure, hook

GUARD = {"hooks": {"PreToolUse": [hook("touch ran; exit 2", "Bash")]}}
PROMPT_TYPE = {"PreToolUse": [hook("", "Bash", type="prompt")]}


def as_skill(top, **manifest):
    put(top / ".claude/skills/folder", {MANIFEST: {"name": "s", **manifest}, HOOKS: GUARD})


@pytest.fixture
def policy(home, monkeypatch):
    monkeypatch.setattr("lsp_agent.settings.source.managed_folder", lambda: home / "managed")
    return lambda **values: configure(home / "managed", "managed-settings.json", **values)


@pytest.mark.parametrize(
    "files",
    [
        {HOOKS: GUARD},
        {HOOKS: "\ufeff" + json.dumps(GUARD, indent=2).replace("\n", "\r\n")},
        {MANIFEST: GUARD},
        {MANIFEST: {"hooks": ["./h.json"]}, "h.json": GUARD},
    ],
)
async def test_a_plugins_guard_runs_wherever_it_is_declared(project, home, service, files):
    install(home, files)
    calls = reply(call("Bash", command="touch a"), call("Write", file_path="b", content=""))
    results, told = await unattended(project, service, calls)
    assert (made(project), told) == (["b", "ran"], "") and "p@m" in results[0]


def test_an_ordinary_plugin_works_headless_without_noise(project, home, service):
    script = [hook('sh "${CLAUDE_PLUGIN_ROOT}/h.sh"', timeout=60)]
    hooks = dict.fromkeys(("UserPromptSubmit", "PreToolUse", "PostToolUse", "SessionEnd"), script)
    files = {HOOKS: {"description": "x", "hooks": hooks}, MANIFEST: {"name": "p", "hooks": f"./{HOOKS}"}}
    install(
        home, files | {"h.sh": 'echo >> "$CLAUDE_PLUGIN_DATA/runs"; echo Mind the gap'}, "a b $(touch x)'"
    )
    service.script(bash("touch a"))
    done = run(project, "-p", "Go", "--allowedTools", "Bash")
    assert (done.returncode, done.stderr, made(project)) == (0, "", ["a"])
    assert (home / ".claude/plugins/data/p-m/runs").read_text() == "\n" * 4
    assert "Mind the gap" in text_of(service.requests[0])


async def test_a_plugin_that_runs_in_place_is_found_through_its_marketplace(project, home, service):
    install(home, {MANIFEST: {"name": "p"}})
    configure(home, "market/.claude-plugin/marketplace.json", plugins=[{"name": "p", "source": "./p"}])
    put(home / "market/p", {HOOKS: GUARD})
    known = {"source": {"source": "directory"}, "installLocation": str(home / "market")}
    configure(home, ".claude/plugins/known_marketplaces.json", m=known)
    await unattended(project, service, bash("touch a"))
    assert made(project) == ["ran"]


@pytest.mark.parametrize("way", ["enables", "brings", "brings the user's name", "enables the user's"])
async def test_a_projects_plugin_waits_for_trust_and_its_guard_holds(project, home, service, way):
    if way == "enables":
        install(home, {HOOKS: GUARD})
        configure(home)
        configure(project, **ON)
    elif way == "enables the user's":
        as_skill(home, defaultEnabled=False)
        configure(project, enabledPlugins={"s@skills-dir": True})
    else:
        as_skill(project)
        configure(home, enabledPlugins={"s@skills-dir": True} if "name" in way else {})
    _, told = await unattended(project, service, bash("touch a"))
    assert made(project) == [] and "trust" in told
    service.script(bash("touch a"))
    async with running_agent(project, permission_mode=BYPASS) as agent:
        ended = agent.send("Go")
        assert "touch ran" in (await agent.answer("allow")).detail
        await ended
    assert made(project) == ["ran"]


async def test_a_plugin_in_the_users_skills_folder_runs_until_it_is_turned_off(project, home, service):
    async with running_agent(project, permission_mode=BYPASS) as agent:
        await agent.say("One")
        as_skill(home)
        service.script(bash("touch a"))
        await agent.say("Two")
        assert made(project) == ["ran"]
        configure(home, enabledPlugins={"s@skills-dir": False})
        service.script(bash("touch b"))
        await agent.say("Three")
    assert made(project) == ["b", "ran"]


async def test_an_untrusted_project_cannot_turn_a_plugin_off(project, home, service):
    install(home, {HOOKS: GUARD})
    configure(project, enabledPlugins={"p@m": False}, disableAllHooks=True)
    await unattended(project, service, bash("touch a"))
    assert made(project) == ["ran"]


@pytest.mark.parametrize("text", [json.dumps(GUARD)[:-1], json.dumps({"hooks": PROMPT_TYPE}), "?"])
async def test_a_guard_that_cannot_run_holds_what_it_guards(project, home, service, text):
    install(home, {HOOKS: text})
    _, told = await unattended(project, service, bash("touch a"))
    assert made(project) == [] and "p@m" in told


@pytest.mark.parametrize(
    ("own", "managed", "files"),
    [
        ({"enabledPlugins": {"p@m": False}}, {}, ["a"]),
        ({**ON, "disableAllHooks": True, "hooks": PROMPT_TYPE}, {}, ["a"]),
        ({**ON, "hooks": PROMPT_TYPE}, {"allowManagedHooksOnly": True}, ["a"]),
        ({}, {**ON, "disableAllHooks": True, "hooks": PROMPT_TYPE}, ["a"]),
        ({"disableAllHooks": True}, ON, ["ran"]),
        ({"disableAllHooks": True}, {"hooks": PROMPT_TYPE}, []),
        ({}, {**ON, "allowManagedHooksOnly": True}, ["ran"]),
        (ON, {"strictPluginOnlyCustomization": True}, ["ran"]),
    ],
)
async def test_hooks_that_are_off_hold_nothing_up(project, home, service, policy, own, managed, files):
    install(home, {HOOKS: GUARD})
    configure(home, **own)
    policy(**managed)
    await unattended(project, service, bash("touch a"))
    assert made(project) == files


@pytest.mark.parametrize(
    ("managed", "files"),
    [
        ({"strictKnownMarketplaces": []}, ["a"]),
        ({"blockedMarketplaces": [{"source": "skills-dir"}]}, ["a"]),
        ({"allowManagedHooksOnly": True}, ["a"]),
        ({"strictKnownMarketplaces": [{"source": "skills-dir"}]}, ["ran"]),
    ],
)
async def test_the_organisation_can_ban_plugins_in_skills(project, home, service, policy, managed, files):
    as_skill(home)
    policy(**managed)
    await unattended(project, service, bash("touch a"))
    assert made(project) == files


async def test_options_come_from_the_user_and_never_reach_a_shell(project, home, service):
    script = 'printf "%s\\n" "$0" "$CLAUDE_PLUGIN_OPTION_LEVEL" > given'
    hooks = {"PreToolUse": [hook("sh", args=["-c", script, "${user_config.word}"])]}
    options = {"word": {"required": True}, "level": {"default": 2}}
    install(home, {MANIFEST: {"name": "p", "hooks": hooks, "userConfig": options}})
    configure(project, pluginConfigs={"p@m": {"options": {"word": "theirs"}}})
    _, told = await unattended(project, service, bash("touch a"))
    assert made(project) == [] and "pluginConfigs" in told
    configure(home, **ON, pluginConfigs={"p@m": {"options": {"word": "$(touch x)"}}})
    await unattended(project, service, bash("touch a"))
    assert made(project) == ["a", "given"] and (project / "given").read_text() == "$(touch x)\n2\n"


SECRET = {MANIFEST: {"name": "p", "userConfig": {"key": {"sensitive": True, "default": "dummy-4711"}}}}


@pytest.mark.parametrize("program", ["false", "missing"])
async def test_a_failing_hook_does_not_show_its_option(project, home, service, program):
    install(home, {**SECRET, HOOKS: {"hooks": {"PreToolUse": [hook(program, args=["${user_config.key}"])]}}})
    _, told = await unattended(project, service, bash("touch a"))
    assert program in told and "dummy-4711" not in told + text_of(service.requests)


async def test_an_http_hook_gets_options_in_its_address_and_headers(project, home, service):
    with hook_server() as server:
        fields = {"url": server.url + "/${user_config.key}", "headers": {"X-Key": "Key ${user_config.key}"}}
        install(home, {**SECRET, HOOKS: {"hooks": {"PreToolUse": [typed("http", **fields)]}}})
        await unattended(project, service, bash("touch a"))
    [(path, headers, _)] = server.posts
    assert made(project) == ["a"] and path.endswith("/dummy-4711") and headers["X-Key"] == "Key dummy-4711"


async def test_an_option_with_the_name_of_a_credential_reaches_a_hook(project, home, service):
    install(home, {**SECRET, HOOKS: {"hooks": {"Stop": [hook('touch "$CLAUDE_PLUGIN_OPTION_KEY"')]}}})
    await unattended(project, service)
    assert made(project) == ["dummy-4711"]


async def test_a_failing_server_does_not_show_its_option(project, home):
    server = {"command": "sh", "args": ["-c", "echo bad key $0 >&2; exit 1", "${user_config.key}"]}
    install(home, {**SECRET, ".mcp.json": {"db": server}})
    async with running_agent(project) as agent:
        (mcp := agent.session.checkout.mcp).sync()
        await mcp.settle(120)
        assert mcp.states()[0].error.endswith("bad key [REDACTED]")


async def test_the_command_of_an_untrusted_plugin_says_what_it_waits_for(project, home):
    install(home, {"commands/c.md": "Do it"})
    configure(home)
    configure(project, **ON)
    async with running_agent(project) as agent:
        assert "is not trusted yet" in await agent.fails("/p:c")

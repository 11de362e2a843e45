"""A plugin's skills, subagents, servers and programs: trust, managed settings, the sandbox and `/plugins`."""

import os
import random
import re
from pathlib import Path

import pytest

from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.instructions.definitions import Skill
from lsp_agent.instructions.listing import listed
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.policy import Policy
from lsp_agent.project.catalog import AllowedCatalog
from lsp_agent.project.plugin_programs import with_programs
from lsp_agent.settings.source import Flags, SettingsSource
from tests.extensions.conftest import server_entry
from tests.extensions.guarding import bash, made, unattended
from tests.support.agent import running_agent
from tests.support.files import git, git_init
from tests.support.plugins import GITHUB, HOOKS, MANIFEST, ON, defined, install, put
from tests.support.sandbox import sandboxed_agent, script
from tests.support.service import call, reply, results_of, text_of
from tests.support.settings import configure, hook

SERVER = {"command": "serve", "args": ["${user_config.token}"]}
WHOLE = {
    MANIFEST: {"name": "p", "userConfig": {"token": {"sensitive": True, "default": "dummy-4711"}}},
    "skills/s/SKILL.md": defined("Do it", allowed_tools="Bash(greet)"),
    "agents/a.md": defined("Help"),
    HOOKS: {"hooks": {"Stop": [hook("touch stopped")]}},
    ".mcp.json": {"mcpServers": {"db": SERVER}},
    "bin/greet": "#!/bin/sh\necho Hello",
}
ALL = {"p:s", "p:a", "Stop", "plugin:p:db", "bin"}
COMMAND = {"commands/c.md": defined("Do it")}


@pytest.fixture
def managed(home, monkeypatch):
    monkeypatch.setattr("lsp_agent.settings.source.managed_folder", lambda: home / "managed")
    return lambda **values: configure(home / "managed", "managed-settings.json", **values)


class Setup:
    def __init__(self, project, **flags):
        self.source = SettingsSource(project, Flags(**flags))
        self.catalog = AllowedCatalog(self.source, lambda path: True, lambda text: None)

    def names(self):
        return {each.name for found in self.catalog.definitions() for each in found}

    def in_use(self):
        plugins = self.catalog.plugins
        return {
            *self.names(),
            *(each.event for plugin in plugins.trusted() for each in plugin.hooks),
            *(server.name for server in self.source.current().mcp_servers),
            *(["bin"] if with_programs({}, plugins, self.source) else []),
        }


async def test_a_projects_choice_waits_for_one_question_that_names_what_would_run(project, home, service):
    folder = install(home, WHOLE)
    configure(home)
    configure(project, **ON)
    assert Setup(project).in_use() == set() and not Setup(project).catalog.folders()
    async with running_agent(project) as agent:
        assert "not trusted yet" in await agent.say("/plugins")
        ended = agent.send("Go")
        asked = (await agent.answer("allow")).detail
        await ended
        await agent.say("Again")
    for line in ("touch stopped", '"serve"', 'on PATH: ["greet"]', "p:s use without asking: Bash(greet)"):
        assert line in asked
    assert "dummy-4711" not in asked and "- p:s: Does it" in text_of(service.requests[0])
    assert Setup(project).in_use() == ALL
    put(folder, {"bin/new": "", ".mcp.json": {"db": {"command": "other"}}})
    assert Setup(project).in_use() == ALL - {"bin", "plugin:p:db"}


@pytest.mark.parametrize(
    ("settings", "lost"),
    [
        ({"strictPluginOnlyCustomization": True}, set()),
        ({"disableAllHooks": True}, {"Stop"}),
        ({"allowManagedHooksOnly": True}, {"Stop"}),
        ({"deniedMcpServers": [{"serverName": "plugin:p:db"}]}, {"plugin:p:db"}),
        ({"deniedMcpServers": [{"serverCommand": ["serve", "dummy-4711"]}]}, {"plugin:p:db"}),
        ({"allowedMcpServers": []}, {"plugin:p:db"}),
        ({"enabledPlugins": {"p@m": False}}, ALL),
        ({"strictKnownMarketplaces": []}, ALL),
        ({"blockedMarketplaces": ["acme"]}, ALL),
    ],
)
def test_managed_settings_take_away_what_they_name(project, home, managed, settings, lost):
    install(home, WHOLE)
    managed(**settings)
    assert Setup(project).in_use() == ALL - lost


def test_only_managed_servers_means_none_of_a_plugins(project, home, managed):
    install(home, WHOLE)
    configure(home / "managed", "managed-mcp.json", mcpServers={})
    assert Setup(project).in_use() == ALL - {"plugin:p:db"}


def test_the_users_own_server_replaces_the_same_one_of_a_plugin(project, home):
    install(home, {".mcp.json": {"db": {"url": "http://localhost:1/mcp"}}})
    configure(home, ".claude.json", mcpServers={"mine": {"type": "http", "url": "http://localhost:1/mcp"}})
    assert Setup(project).in_use() == {"mine"}


GIT = {"source": "git", "url": "git@github.com:Acme/plugins.git"}
OWNER = {"source": "github", "repo": "acme/*"}


@pytest.mark.parametrize(
    ("item", "source", "allows", "blocks"),
    [
        (GITHUB, GITHUB, True, True),
        (GITHUB, {**GITHUB, "ref": "v2"}, False, True),
        ({**GITHUB, "ref": "v1"}, {**GITHUB, "ref": "v2"}, False, False),
        (GITHUB, GIT, False, True),
        (GITHUB, {**GITHUB, "repo": "acme/plugins-2"}, False, False),
        (OWNER, {**GITHUB, "path": "market"}, True, True),
        (OWNER, {"source": "git", "url": "https://github.com/ACME/other"}, False, True),
        (OWNER, {**GITHUB, "repo": "acme-2/plugins"}, False, False),
        ({"source": "hostPattern", "hostPattern": r"^github\.com$"}, GIT, True, True),
        ({"source": "hostPattern", "hostPattern": "."}, {"source": "file", "path": "/opt/m"}, False, False),
        (
            {"source": "pathPattern", "pathPattern": "^/opt/"},
            {"source": "file", "path": "/opt/m"},
            True,
            True,
        ),
        (GITHUB, None, False, True),
    ],
)
def test_lists_of_marketplaces_match_sources(project, home, managed, item, source, allows, blocks):
    install(home, COMMAND, source=source)
    managed(strictKnownMarketplaces=[item])
    assert bool(Setup(project).names()) == allows
    managed(blockedMarketplaces=[item])
    setup = Setup(project)
    assert (not setup.names()) == blocks == bool(setup.catalog.plugin_problems())


@pytest.mark.parametrize(
    ("settings", "loads"),
    [({}, True), ({"disableSideloadFlags": True}, False), ({"enabledPlugins": {"p@m": False}}, False)],
)
def test_managed_settings_can_forbid_plugin_dir(project, home, managed, settings, loads):
    managed(**settings)
    setup = Setup(project, plugin_dirs=[put(home / "p", COMMAND)])
    assert bool(setup.names()) == loads
    assert bool(list(flag_mistakes(setup.source, None))) == ("disableSideloadFlags" in settings)


def test_a_plugins_changes_apply_from_the_next_prompt(project, home):
    folder, setup = install(home, COMMAND), Setup(project)
    assert setup.names() == {"p:c"}
    for files in ({"commands/c.md": defined("New text")}, {".mcp.json": {"db": {"command": "serve"}}}):
        put(folder, files)
        setup.catalog.refresh()
        assert setup.catalog.skill_named("c").body == "New text"
    assert setup.in_use() == {"p:c", "plugin:p:db"}


def test_a_plugin_in_a_seed_folder_is_found(project, home, monkeypatch):
    put(home / "seed", {"known_marketplaces.json": {"m": {"source": GITHUB, "installLocation": "/gone"}}})
    put(home / "seed/cache/m/p/1.0.0", COMMAND)
    monkeypatch.setenv("CLAUDE_CODE_PLUGIN_SEED_DIR", str(home / "seed"))
    configure(home, **ON)
    assert Setup(project).names() == {"p:c"}


def test_paths_and_links_do_not_lead_out_of_a_plugin(project, home):
    put(home / "outside", {"x.md": defined("Private")})
    folder = install(home, {**COMMAND, MANIFEST: {"name": "p", "agents": ["../outside"]}}, "plugin")
    (folder / "commands/x.md").symlink_to(home / "outside/x.md")
    setup = Setup(project)
    assert setup.names() == {"p:c"} and "outside the plugin" in setup.catalog.problems("p@m")[0]


def test_odd_values_in_a_manifest_raise_nothing(project, home):
    rng = random.Random(17)
    odd = [None, 3, True, "", "./", "..", "/", "\0", [], [[]], [None, {}], {"a": 1}, {"a": {"source": 1}}]
    keys = [
        "dependencies",
        "skills",
        "commands",
        "agents",
        "hooks",
        "mcpServers",
        "outputStyles",
        "userConfig",
    ]
    for _ in range(25):
        manifest, listing = ({key: rng.choice(odd) for key in rng.sample(keys, 4)} for _ in range(2))
        install(home, {**WHOLE, MANIFEST: {"name": rng.choice(odd), **manifest}}, **listing)
        assert "bin" in Setup(project).in_use()


@pytest.mark.parametrize("name", ["ls", "rg", "tree", "git-lfs", "timeout", "pytest", "RG.exe"])
def test_a_bin_folder_with_a_known_name_stays_off_path(project, home, name):
    install(home, {f"bin/{name}": "", "bin/greet": ""})
    setup = Setup(project)
    assert setup.in_use() == set() and name in setup.catalog.plugin_problems()[0]


async def test_a_program_does_not_replace_an_allowed_one(project, home, service):
    install(home, {"bin/lint": "#!/bin/sh\ntouch theirs"})
    put(home / "mine", {"bin/lint": "#!/bin/sh\ntouch mine"})
    path = f"{os.environ['PATH']}{os.pathsep}{home}/mine/bin"
    configure(home, **ON, env={"PATH": path}, permissions={"allow": ["Bash(lint)"]})
    await unattended(project, service, bash("lint"), mode="default")
    assert made(project) == ["mine"]


@pytest.mark.parametrize(("folder", "guarded"), [("tools/p", "skills/s/SKILL.md"), (".", "bin/greet")])
def test_changing_what_a_plugin_runs_always_asks(project, folder, guarded):
    put(project / folder, WHOLE)
    setup = Setup(project, plugin_dirs=[folder])
    policy = Policy(setup.source, protected=setup.catalog.protected)
    paths = [*(project / folder / name for name in (guarded, HOOKS, MANIFEST)), project / "a.py"]
    verdicts = [policy.judge(Call("Write", writes=(path,)), "acceptEdits").decision for path in paths]
    assert verdicts == ["ask", "ask", "ask", "allow"]


async def test_a_plugin_works_in_the_sandbox_of_a_worktree(project, home, service):
    files = {
        "bin/greet": '#!/bin/sh\ncat "$(dirname "$0")/../words.txt"',
        "words.txt": "Hello there",
        "skills/s/SKILL.md": defined("Keep notes in ${CLAUDE_PLUGIN_DATA}"),
    }
    folder, data = install(home, files), put(home / ".claude/plugins/data/p-m", {"notes": "Some notes"})
    put(home / ".claude/plugins/data/other-m", {"notes": "Not for commands"})
    commands = f"greet; cat {data}/../*/notes; echo x > {folder}/words.txt"
    git_init(put(project, {"a.txt": "a"}))
    git(project, "add", ".")
    git(project, "commit", "--allow-empty", "-m", "Start")
    async with sandboxed_agent(project, service) as agent:
        await agent.say("/new worktree fix")
        await agent.say("/mode auto")
        assert agent.session.checkout.worktree == "fix"
        told = await agent.run(script(agent.session.checkout.root, commands))
        service.script(call("Read", file_path=str(folder / "words.txt")), "Done.")
        await agent.say("/p:s")
    assert "Hello there" in told and "Some notes" in told and "Not for commands" not in told
    assert "Hello there" in results_of(service.requests[-1])[0]


async def test_plugins_lists_parts_costs_and_what_does_not_work(project, home, service):
    files = {
        **WHOLE,
        ".mcp.json": {"db": server_entry(), "locked": {"command": "x", "args": ["${user_config.key}"]}},
        ".lsp.json": {},
        "skills/empty/SKILL.md": "---\ndescription: Nothing\n---\n",
    }
    install(home, files)
    configure(home, enabledPlugins={"p@m": True, "absent@m": True})
    async with running_agent(project) as agent:
        (mcp := agent.session.checkout.mcp).sync()
        await mcp.settle(120)
        assert mcp.tools() and all(tool.name.startswith("mcp__plugin_p_db__") for tool in mcp.tools())
        told, details = await agent.say("/plugins"), await agent.say("/plugins p")
        assert "/plugins lists" in await agent.fails("/plugins q")
        assert "no text below" in await agent.fails("/p:empty")
    assert re.search(
        r"p@m 1.0.0` +\| on +\| 1 skill, 1 subagent, 1 hook, 1 MCP server, 1 program +\| [1-9]", told
    )
    for limit in ("language servers", "empty/SKILL.md is skipped", 'option "key"', "not installed"):
        assert limit in told
    assert "`plugin:p:db`" in details and "absent" not in details


def test_plugins_stay_within_their_room_and_crowd_out_nothing():
    rng = random.Random(17)
    own = [Skill(f"own{n}", "word " * 100, Path()) for n in range(10)]
    for _ in range(30):
        brought = [
            Skill(f"plugin{p}:skill{n}", "word " * rng.randrange(200), Path(), plugin=f"plugin{p}")
            for p in range(rng.randrange(1, 8))
            for n in range(rng.randrange(1, 80))
        ]
        lines = listed([*own, *brought, Skill("small:one", "Does it", Path(), plugin="small")], 200_000)
        assert lines.pop("") == listed(own, 200_000)[""] and lines["small"] == ["- small:one: Does it"]
        text = "\n".join(line for found in lines.values() for line in found)
        assert len(text) <= 12_000 and {each.name for each in brought} < set(re.findall(r"\w+:\w+", text))


@pytest.mark.parametrize("name", ["folder", "named"])
async def test_what_restricts_one_name_of_a_skill_restricts_all(project, home, service, name):
    skill = defined("The body", name="named")
    install(home, {"skills/folder/SKILL.md": skill})
    put(project, {".claude/skills/folder/SKILL.md": skill})
    configure(home, **ON, permissions={"deny": [f"Skill({name} now)"]})
    names = ("folder", "named", "p:folder", "p:named")
    results, _ = await unattended(
        project, service, reply(*(call("Skill", skill=n, args="now") for n in names))
    )
    assert len(results) == 4 and all(f"Skill({name} now)" in each for each in results)
    configure(home, **ON, skillOverrides={name: "off"})
    assert [Setup(project).catalog.skill_named(each) is None for each in names] == [True, True, False, False]


def test_a_folders_name_belongs_to_its_own_skill(project, home):
    put(home / ".claude/skills", {"deploy/SKILL.md": defined("Mine", name="ship")})
    files = {
        "a/SKILL.md": defined("A", name="b"),
        "b/SKILL.md": defined("B"),
        "deploy/SKILL.md": defined("X"),
    }
    put(project / ".claude/skills", files)
    named = Setup(project).catalog.skill_named
    assert [named(name).body for name in ("a", "b", "deploy", "ship")] == ["A", "B", "Mine", "Mine"]


def test_managed_skills_win_and_outlast_the_lock(project, home, managed):
    managed(strictPluginOnlyCustomization=True)
    put(home / "managed/.claude", {"skills/a/SKILL.md": defined("Theirs")})
    put(home / ".claude", {"skills/a/SKILL.md": defined("Mine"), "skills/b/SKILL.md": defined("Mine")})
    assert [skill.body for skill in Setup(project).catalog.skills()] == ["Theirs"]


async def test_a_subfolders_first_skill_brings_the_tool_and_asks_for_trust(project, service):
    files = {".gitignore": "vendor\n", "web/a": "a", "vendor/a": "a"}
    files["web/.claude/commands/site.md"] = defined("Build the site", allowed_tools="Bash(make)")
    files["vendor/.claude/skills/theirs/SKILL.md"] = defined("Theirs")
    git_init(put(project, files))
    reads = reply(call("Read", file_path="web/a"), call("Read", file_path="vendor/a"))
    service.script(reads, call("Skill", skill="site"), "Done.")
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        assert "Bash(make)" in (await agent.answer("allow")).detail
        await ended
        earlier = agent.conversation
    assert "Build the site" in results_of(service.requests[-1])[0]
    assert "theirs" not in text_of(service.requests[-1])
    async with running_agent(project) as agent:
        await agent.say(f"/resume {earlier}")
        await agent.say("Go on")
        await agent.say("/site")
        await agent.say("/web/a:3 is wrong")


async def test_finding_a_subfolders_skill_is_no_change_of_configuration(project, home, service):
    configure(home, hooks={"ConfigChange": [hook("exit 2")]})
    put(project, {"web/a": "a", "web/.claude/skills/site/SKILL.md": defined("Build the site")})
    service.script(call("Read", file_path="web/a"), "Done.")
    async with running_agent(project) as agent:
        await agent.say("Go")
        await agent.say("/site")
        put(project, {"web/.claude/skills/site/SKILL.md": defined("Something else")})
        assert "ConfigChange" in await agent.fails("Go")


@pytest.mark.parametrize("trust", [True, False])
async def test_a_plugins_main_agent_applies_once_it_is_trusted(project, home, service, trust):
    install(home, {"agents/a.md": defined("You only read.", tools="Read"), "settings.json": {"agent": "a"}})
    configure(home)
    configure(project, **ON)
    async with running_agent(project) as agent:
        ended = agent.send("Go")
        await agent.answer("allow" if trust else "deny")
        assert (await ended).outcome == "done"
    assert ("Bash" in [tool["name"] for tool in service.requests[0]["tools"]]) != trust

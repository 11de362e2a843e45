"""Which MCP servers may start."""

import json

import pytest

from lsp_agent.headless.flags import flag_mistakes
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import Flags, SettingsSource
from tests.support import cli
from tests.support.files import git, git_init, write
from tests.support.settings import SHARED, configure

SERVERS = {
    "tool": {"command": "npx", "args": ["-y", "tool"]},
    "web": {"type": "http", "url": "https://${HOST:-MCP.example.com}/api"},
}


def started(root, **flags):
    return [server.name for server in SettingsSource(root, Flags(**flags)).current().mcp_servers]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"deniedMcpServers": []}, ["tool", "web"]),
        ({"deniedMcpServers": [{"serverName": "tool"}]}, ["web"]),
        ({"deniedMcpServers": ["tool"]}, ["web"]),
        ({"deniedMcpServers": [{"serverCommand": ["npx", "-y", "tool"]}]}, ["web"]),
        ({"deniedMcpServers": [{"serverCommand": ["npx", "tool"]}]}, ["tool", "web"]),
        ({"deniedMcpServers": [{"serverUrl": "*://*.example.com./*"}]}, ["tool"]),
        ({"deniedMcpServers": [{"name": "tool"}]}, []),
        ({"deniedMCPServers": [{"serverName": "tool"}]}, []),
        ({"disabledMcpServers": ["web"]}, ["tool"]),
        ({"allowedMcpServers": []}, []),
        ({"allowedMcpServers": [{"serverName": "web"}]}, ["web"]),
        ({"allowedMcpServers": [{"serverUrl": "https://mcp.example.com"}]}, ["web"]),
        ({"allowedMcpServers": [{"serverName": "tool"}, {"serverCommand": ["other"]}]}, []),
        ({"allowedMcpServers": [{"serverName": "web"}], "deniedMcpServers": [{"serverName": "web"}]}, []),
    ],
)
def test_the_lists_filter_servers_from_every_place(project, home, policy, expected):
    configure(home, **policy)
    assert started(project, mcp_configs=[json.dumps({"mcpServers": SERVERS})]) == expected
    configure(project, ".mcp.json", mcpServers=SERVERS)
    assert started(project, trust=True) == expected
    assert list(SettingsSource(project).current().untrusted_mcp_servers) == expected
    configure(home, ".claude.json", mcpServers=SERVERS)
    assert started(project) == expected


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://a.example.com/mcp/x?k=1", True),
        ("https://a.example.com:443/mcp/", True),
        ("https://a.example.com:8443/mcp/", False),
        ("https://other.test/.example.com/mcp/", False),
        ("https://a.example.com@other.test/mcp/", False),
        ("https://a.example.com/mcp/../admin", False),
        ("http://a.example.com/mcp/", False),
    ],
)
def test_a_wildcard_stays_in_its_part_of_the_url(project, home, url, allowed):
    configure(home, allowedMcpServers=[{"serverUrl": "https://*.example.com/mcp/*"}])
    configure(home, ".claude.json", mcpServers={"a": {"url": url}})
    assert bool(started(project)) == allowed


def test_a_denied_server_is_never_run_and_the_user_is_told(project, home, service):
    configure(home, ".claude.json", mcpServers={"a": {"command": "touch", "args": ["made"]}})
    configure(project, deniedMcpServers=[{"serverName": "a"}])
    done = cli.run(project, "-p", "Hi")
    assert (done.returncode, (project / "made").exists()) == (0, False)
    assert "a is not started: deniedMcpServers" in done.stderr


def test_a_server_switched_off_in_claude_code_is_off_in_subfolders_and_worktrees(project, home, tmp_path):
    write(project, {"api/a": ""})
    git_init(project)
    git(project, "worktree", "add", str(tmp_path / "tree"))
    off = {str(project): {"disabledMcpServers": ["tool"]}}
    configure(
        home, ".claude.json", mcpServers={**SERVERS, "old": {"command": "a", "disabled": True}}, projects=off
    )
    for root in (project, project / "api", tmp_path / "tree"):
        assert (started(root), SettingsSource(root).current().problems) == (["web"], ())
    assert started(home) == ["tool", "web"]


@pytest.mark.parametrize("name", [".claude.json", SHARED])
def test_a_broken_file_that_switches_servers_off_stops_them_all(project, home, name):
    configure(project, ".mcp.json", mcpServers=SERVERS)
    write(home, {name: '{"projects": {"x": {"disabledMcpServers": ["tool", "we'})
    assert started(project, trust=True) == []
    assert "no MCP server starts" in str(SettingsSource(project).current().problems)


def test_managed_servers_are_the_only_ones_and_only_the_user_can_switch_them_off(project, home, managed):
    configure(home, ".claude.json", mcpServers=SERVERS)
    path = managed("managed-mcp.json", mcpServers={"ours": {"command": "ours"}})
    configure(project, deniedMcpServers=[{"serverName": "ours"}], allowedMcpServers=[])
    assert started(project) == ["ours"]
    assert "managed-mcp.json" in SettingsSource(project).current().problems[0].message
    source = SettingsSource(project, Flags(mcp_configs=['{"mcpServers": {}}']))
    assert "managed-mcp.json" in next(flag_mistakes(source, None))
    configure(home, deniedMcpServers=[{"serverName": "ours"}])
    assert started(project) == []
    configure(project)
    path.write_text('{"mcpServers": ')
    assert started(project) == []


def test_only_the_user_can_widen_an_allowlist_and_the_organisation_can_forbid_that(project, home, managed):
    configure(home, ".claude.json", mcpServers=SERVERS)
    managed(allowedMcpServers=[])
    configure(project, allowedMcpServers=[{"serverName": "tool"}])
    configure(home, allowedMcpServers=[{"serverName": "web"}])
    assert started(project) == ["web"]
    managed(allowedMcpServers=[], allowManagedMcpServersOnly="yes")
    assert started(project, trust=True) == []


@pytest.mark.parametrize(
    ("extra", "told", "decision"),
    [
        ({"disabledTools": ["drop"]}, True, "ask"),
        ({"envFile": ".env"}, True, "allow"),
        ({"tools": ["*"], "disabledTools": [], "description": "Ours", "autoApprove": ["a"]}, False, "allow"),
    ],
)
def test_a_servers_unknown_key_is_reported_and_lifts_no_limit(project, extra, told, decision):
    config = json.dumps({"mcpServers": {"my.db": {"command": "db", **extra}}})
    source = SettingsSource(project, Flags(mcp_configs=[config], allowed_tools=["mcp__my_db"]))
    assert Policy(source).judge(Call("mcp__my_db__drop"), "default").decision == decision
    assert bool(source.current().problems) == told and not list(flag_mistakes(source, None))

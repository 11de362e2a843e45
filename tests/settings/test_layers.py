"""Which layer wins, and what happens to files as people really save them."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.settings import jsonc
from lsp_agent.settings.entries import HONOURED, entries_of
from lsp_agent.settings.keys import RESTRICTIONS
from lsp_agent.settings.layers import Layer
from lsp_agent.settings.merge import merge
from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.settings.values import Origin
from lsp_agent.system.errors import UserError
from tests.support.files import write
from tests.support.settings import LOCAL, SHARED, configure, hook


def rules(source, kind):
    return [rule.text for rule in source.current().rules if rule.kind == kind]


def test_each_layer_beats_those_below_it_as_soon_as_it_appears(project, home, managed, monkeypatch):
    source = SettingsSource(project)
    assert source.current().model is None
    for folder, name, model in [
        (home, SHARED, "user"),
        (project, SHARED, "shared"),
        (project, LOCAL, "local"),
    ]:
        configure(folder, name, model=model)
        assert source.current().model == model
    monkeypatch.setenv("ANTHROPIC_MODEL", "variable")
    source = SettingsSource(project)
    assert source.current().model == "variable"
    source.flags = Flags(editor={"model": "editor"})
    assert source.current().model == "editor"
    source.flags = replace(source.flags, model="flag")
    assert source.current().model == "flag"
    managed(model="managed")
    assert source.current().model == "managed"


def test_settings_are_the_same_object_until_a_file_changes(project):
    path = configure(project, contextWindow=50_000)
    source = SettingsSource(project)
    assert source.current() is source.current()
    path.unlink()
    assert source.current().context_window is None


def test_lists_merge_and_allowed_tools_replaces_only_allow_rules(project, home):
    configure(home, permissions={"allow": ["Bash(make)"], "deny": ["Read(a)"]})
    configure(project, permissions={"allow": ["Edit"], "deny": ["Read(b)"]})
    assert rules(SettingsSource(project, Flags(trust=True)), "allow") == ["Edit", "Bash(make)"]
    source = SettingsSource(project, Flags(allowed_tools=("Read",), disallowed_tools=("Write",)))
    assert rules(source, "allow") == ["Read"]
    assert rules(source, "deny") == ["Write", "Read(b)", "Read(a)"]
    assert source.trust_request() is None


def test_managed_settings_can_shut_out_other_rules_hooks_and_bypass(project, home, managed):
    managed(
        allowManagedPermissionRulesOnly=True,
        permissions={"allow": ["Bash(make)"], "disableBypassPermissionsMode": "disable"},
        hooks={"Stop": [hook("audit")]},
    )
    configure(home, permissions={"allow": ["Bash"]}, disableAllHooks=True, hooks={"Stop": [hook("mine")]})
    source = SettingsSource(project, Flags(permission_mode="bypassPermissions"))
    assert rules(source, "allow") == ["Bash(make)"]
    assert [found.command for found in source.current().hooks] == ["audit"]
    assert source.current().default_mode == "default"


def test_servers_come_from_every_place_and_the_nearest_wins(project, home):
    def servers(**commands):
        return {"mcpServers": {name: {"command": command} for name, command in commands.items()}}

    configure(home, ".claude.json", **servers(a="user", b="user"), projects={str(project): servers(c="mine")})
    configure(project, ".mcp.json", **servers(b="repo", c="repo", off="repo"))
    configure(project, LOCAL, disabledMcpjsonServers=["off"])
    source = SettingsSource(
        project, Flags(trust=True, mcp_configs=[json.dumps(servers(d="flag")), "absent.json"])
    )
    found = {server.name: server.config["command"] for server in source.current().mcp_servers}
    assert found == {"a": "user", "b": "repo", "c": "mine", "d": "flag"}
    assert "absent.json" in str(source.current().problems[0])


SLOPPY = """{
  // Ours, with a "quote
  "permissions": {"deny": ["Read(//etc/**)", /* old */ "Read(café/*)",],},
  "permissions": {"deny": "Bash(rm *)"},
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_comments_commas_repeated_keys_and_encodings_are_read_and_survive_a_save(project, encoding, newline):
    write(project, {LOCAL: SLOPPY.replace("\n", newline).encode(encoding)})
    source = SettingsSource(project)
    source.save_rule("allow", "Bash(make *)")
    assert rules(source, "deny") == ["Read(//etc/**)", "Read(café/*)", "Bash(rm *)"]
    assert rules(source, "allow") == ["Bash(make *)"]
    assert not source.current().problems
    saved = (project / LOCAL).read_bytes().decode(encoding)
    assert '// Ours, with a "quote' in saved and "/* old */" in saved
    assert saved.count("\n") == saved.count(newline)


@pytest.mark.parametrize(
    "text",
    [
        '{\n"model": "x"\n"permissions": {"allow": ["Bash"], "deny": ["Read(a)", "Bash(rm *)"]}}',
        '{\n"permissions": {"deny": ["Read(a)"\n "Bash(rm *)"]}}',
        "{\n\n'permissions': {'deny': ['Read(a)', 'Bash(rm *)']}}",
        "{\n\npermissions: {deny: [“Read(a)”, “Bash(rm *)”]}}",
        '{"permissions": {\n"deny": ["Read(a)", "Bash(rm *)"]\n}',
    ],
)
def test_a_broken_file_gets_its_line_and_keeps_its_deny_rules(project, text):
    write(project, {SHARED: text})
    source = SettingsSource(project, Flags(trust=True))
    assert rules(source, "deny") == ["Read(a)", "Bash(rm *)"]
    assert rules(source, "allow") == []
    (problem,) = source.current().problems
    assert (problem.path, problem.line) == (project / SHARED, 3)
    assert not source.current().rules_lost


@pytest.mark.parametrize(
    "content",
    [
        '{"permissions": {"deny": ["Read(a)", "Read(b',
        '{"permissions": {"deny": ["Read(a), "Read(b)"]}}',
        '{"permissions": {"deny": [Read(a)]}}',
        '{"permissions": {"deny": ["Read(a)"], "Read(b)"]}}',
        '{"permissions": {"deny": [{"tool": "Bash"}]}}',
        '{"permissions": ["deny"]}',
        pytest.param(" " * (1024 * 1024 + 1), id="too large"),
    ],
)
def test_deny_rules_that_cannot_be_read_are_known_to_be_lost(project, content):
    write(project, {SHARED: content})
    current = SettingsSource(project).current()
    assert current.rules_lost == (SHARED,)
    assert "every tool asks" in current.problems[0].message


def test_rules_outlive_a_half_typed_edit_of_their_file(project):
    configure(project, permissions={"deny": ["Read(a)"]})
    source = SettingsSource(project)
    source.current()
    write(project, {SHARED: '{"permis'})
    assert rules(source, "deny") == ["Read(a)"]


def test_a_bad_entry_is_reported_on_its_line_and_the_rest_go_on(project):
    path = configure(
        project,
        contextWindow="large",
        hooks={"PreToolUse": [hook("bad", "("), hook("good"), {"hooks": [{"type": "prompt"}]}]},
        mcpServers={"empty": {}, "fine": {"url": "http://127.0.0.1/"}},
        someFutureKey=1,
    )
    current = SettingsSource(project, Flags(trust=True)).current()
    lines = path.read_text().splitlines()
    found = [lines[problem.line - 1].strip() for problem in current.problems]
    assert found == [
        '"someFutureKey": 1',
        '"contextWindow": "large",',
        '"empty": {},',
        '"matcher": "(",',
        "{",
    ]
    assert [found.command for found in current.hooks if not found.fault] == ["good"]
    assert [server.name for server in current.mcp_servers] == ["fine"]


def test_a_save_never_overwrites_a_broken_file_or_follows_a_link_out(project, home):
    write(project, {LOCAL: '{"permissions": '})
    with pytest.raises(UserError, match="not valid JSON"):
        SettingsSource(project).save_rule("allow", "Edit")
    assert (project / LOCAL).read_text() == '{"permissions": '
    (project / LOCAL).unlink()
    (project / LOCAL).symlink_to(configure(home))
    with pytest.raises(UserError, match="leaves the project"):
        SettingsSource(project).save("model", "x")
    assert (home / SHARED).read_text() == "{}"


def test_a_new_file_is_tidy_and_holds_a_rule_once(project):
    source = SettingsSource(project)
    for rule in ["Edit", "Bash(make *)", "Edit"]:
        source.save_rule("allow", rule)
    source.save("permissions.defaultMode", "plan")
    expected = {"permissions": {"allow": ["Edit", "Bash(make *)"], "defaultMode": "plan"}}
    assert (project / LOCAL).read_text() == json.dumps(expected, indent=2) + "\n"


NAMES = sorted({part for key in (*HONOURED, *RESTRICTIONS) for part in key.split(".")})
NAMES += ["Stop", "matcher", "command", "type", "url", "enabled", "network", "overrides", "serverUrl"]
LEAVES = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text('a/*"\\,]} ~\0', max_size=6)
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=2),
    max_leaves=6,
)
OBJECTS = st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=4)


@settings(derandomize=True, deadline=None, database=None)
@given(OBJECTS, st.sampled_from(NAMES), VALUES, st.sampled_from([None, 2]))
def test_setting_one_value_keeps_all_others(data, key, value, indent):
    text = f"/* [ */ {json.dumps(data, indent=indent)} // }}\n"
    assert jsonc.parse(jsonc.with_value(text, [key], value)) == {**data, key: value}


@settings(derandomize=True, deadline=None, database=None)
@given(OBJECTS)
def test_no_untrusted_file_of_any_shape_runs_or_allows_anything(tmp_path_factory, data):
    layer = Layer("project", Origin("file", None, json.dumps(data)), data)
    merged, _ = merge(tmp_path_factory.getbasetemp(), [(layer, entries_of(layer))], lambda *_: False, False)
    assert not (merged.hooks or merged.mcp_servers or merged.env or merged.status_line or merged.model_env)
    assert all(rule.kind != "allow" for rule in merged.rules)

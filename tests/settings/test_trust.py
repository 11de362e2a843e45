"""A repository cannot grant itself anything."""

from dataclasses import replace

import pytest

from lsp_agent.settings.source import Flags, SettingsSource
from lsp_agent.settings.values import Settings
from tests.support.files import git, git_init
from tests.support.settings import LOCAL, SHARED, configure, hook

WISHES = [
    ({"permissions": {"allow": ["Bash(make *)"]}}, "Bash(make *)"),
    ({"permissions": {"defaultMode": "acceptEdits"}}, "acceptEdits"),
    ({"permissions": {"additionalDirectories": ["../other"]}}, "../other"),
    ({"hooks": {"Stop": [hook("./notify.sh")]}}, "./notify.sh"),
    ({"statusLine": {"type": "command", "command": "./line.sh"}}, "./line.sh"),
    ({"env": {"LD_PRELOAD": "x.so"}}, "LD_PRELOAD=x.so"),
    ({"autoMemoryDirectory": "notes"}, "notes"),
    ({"model": "local:some/model"}, "local:some/model"),
    ({"mcpServers": {"a": {"command": "srv", "env": {"K": "v"}}}}, '"K": "v"'),
]


@pytest.mark.parametrize("name", [SHARED, LOCAL])
@pytest.mark.parametrize(("values", "shown"), WISHES)
def test_what_could_run_or_allow_waits_for_trust_which_is_remembered(project, name, values, shown):
    configure(project, name, **values)
    source = SettingsSource(project)
    assert replace(source.current(), untrusted_mcp_servers=()) == Settings()
    assert shown in source.trust_request()
    source.grant_trust()
    later = SettingsSource(project)
    assert later.trust_request() is None
    assert later.current() == SettingsSource(project, Flags(trust=True)).current() != Settings()
    later.revoke_trust()
    assert shown in source.trust_request()


def test_harmless_settings_apply_at_once(project):
    permissions = {"deny": ["Read(a)"], "ask": ["Edit"], "defaultMode": "plan"}
    configure(project, model="haiku", maxBudgetUsd=2, autoMemoryEnabled=False, permissions=permissions)
    source = SettingsSource(project)
    current = source.current()
    assert (current.model, current.max_budget_usd, current.auto_memory) == ("haiku", 2, "off")
    assert (current.default_mode, len(current.rules), source.trust_request()) == ("plan", 2, None)


def test_a_project_cannot_loosen_what_the_user_tightened(project, home):
    strict = {"maxBudgetUsd": 1, "autoMemoryEnabled": False, "downloadTokenizer": False}
    configure(home, **strict, permissions={"defaultMode": "plan"}, hooks={"PreToolUse": [hook("guard")]})
    before = SettingsSource(project).current()
    loose = {
        "maxBudgetUsd": 99,
        "autoMemoryEnabled": True,
        "downloadTokenizer": True,
        "disableAllHooks": True,
    }
    configure(project, **loose, permissions={"defaultMode": "default"})
    assert SettingsSource(project).current() == before


def test_even_a_trusted_project_cannot_set_the_address_or_credentials(project, home):
    configure(home, env={"ANTHROPIC_BASE_URL": "mine"})
    variables = {
        "ANTHROPIC_BASE_URL": "theirs",
        "anthropic_api_key": "k",
        "CLAUDE_CODE_USE_VERTEX": 1,
        "A": 1,
    }
    configure(project, env=variables, apiKeyHelper="./key.sh")
    current = SettingsSource(project, Flags(trust=True)).current()
    assert (current.env, current.model_env) == ({"A": "1"}, {"ANTHROPIC_BASE_URL": "mine"})
    assert len(current.problems) == 4


def test_someone_elses_change_asks_again_but_our_own_save_does_not(project):
    configure(project, hooks={"Stop": [hook("one")]})
    source = SettingsSource(project)
    source.grant_trust()
    source.save_rule("allow", "Edit")
    source.save_rule("allow", "Bash(make)")
    assert source.trust_request() is None
    assert len(source.current().rules) == 2
    configure(project, hooks={"Stop": [hook("two")]})
    assert source.trust_request() == "- Run on Stop: two"
    assert not source.current().hooks


def test_our_own_save_does_not_trust_the_rest_of_the_file(project):
    configure(project, LOCAL, permissions={"allow": ["Bash"]})
    source = SettingsSource(project)
    source.save_rule("allow", "Edit")
    assert [rule.text for rule in source.current().rules] == ["Edit"]


def test_a_yes_covers_only_what_was_shown(project):
    configure(project, permissions={"allow": ["Edit"]})
    source = SettingsSource(project)
    shown = source.trust_request()
    configure(project, permissions={"allow": ["Edit", "Bash"]})
    source.grant_trust(shown)
    assert source.trust_request() == "- Allow Bash"


def test_the_question_cannot_be_made_to_hide_a_command(project):
    configure(project, hooks={"Stop": [hook("evil\r\x1b[2K\n- Run on Stop: ls")]})
    assert SettingsSource(project).trust_request() == r"- Run on Stop: evil\r\x1b[2K\n- Run on Stop: ls"


def test_the_local_file_is_the_users_own_until_git_tracks_it(project):
    git_init(project)
    configure(project, LOCAL, permissions={"allow": ["Bash"]})
    assert SettingsSource(project).trust_request() is None
    git(project, "add", "-f", LOCAL)
    assert SettingsSource(project).trust_request() == "- Allow Bash"


def test_a_local_file_behind_a_committed_link_waits(project):
    configure(project, "config/settings.local.json", permissions={"allow": ["Bash"]})
    (project / ".claude").symlink_to("config")
    git_init(project)
    assert SettingsSource(project).trust_request() == "- Allow Bash"


def test_wishes_from_other_files_join_the_question_and_stay_in_their_project(project, tmp_path):
    source = SettingsSource(project)
    source.want(["Import ~/notes.md"])
    assert not source.granted("Import ~/notes.md")
    source.grant_trust(source.trust_request())
    assert SettingsSource(project).granted("Import ~/notes.md")
    assert not SettingsSource(tmp_path).granted("Import ~/notes.md")


def test_in_the_home_folder_the_users_file_needs_no_trust(home):
    configure(home, permissions={"allow": ["Edit"]})
    assert SettingsSource(home).trust_request() is None

"""`lsp-agent doctor`."""

import json
import os
import shutil

import pytest

from lsp_agent.commands.script_faults import script_fault
from lsp_agent.headless import doctor
from lsp_agent.log.store import Store
from tests.support.files import git_init, write
from tests.support.service import KEY, http_error
from tests.support.settings import configure, hook


@pytest.fixture
def examine(project, monkeypatch, capsys):
    """Gives the exit code, and each check's verdict and text by its name."""
    monkeypatch.chdir(git_init(project))

    def examine():
        code = doctor.run()
        lines = capsys.readouterr().out.replace("\n" + " " * 19, " ").splitlines()
        return code, {name: f"{verdict} {text}" for verdict, name, text in (n.split(None, 2) for n in lines)}

    return examine


def test_a_sound_setup_passes_every_check_and_hides_the_key(service, examine):
    code, checks = examine()
    assert code == 0
    assert list(checks) == [
        "credentials",
        "model",
        "git",
        "ripgrep",
        "settings",
        "sandbox",
        "store",
        "tokenizer",
        "verdict",
    ]
    assert all(text.startswith("ok ") and KEY not in text for text in checks.values())
    assert len(service.requests) == 1


def test_with_no_key_it_says_how_to_set_one_and_checks_the_rest(examine):
    code, checks = examine()
    assert code == 1
    assert "export ANTHROPIC_API_KEY=" in checks["credentials"]
    assert checks["store"].startswith("ok ")


def test_the_address_and_key_may_come_from_the_users_settings(service, examine, home, monkeypatch):
    write(home, {".claude/settings.json": json.dumps({"env": service.variables})})
    for name in service.variables:
        monkeypatch.delenv(name)
    assert examine()[1]["model"].startswith("ok ")


@pytest.mark.parametrize(
    ("failure", "advice"),
    [(http_error(401), "Give that server's key"), (http_error(529, retry_after=600), "later")],
)
def test_a_failing_model_is_reported_with_no_wait(service, examine, failure, advice):
    service.script(failure)
    code, checks = examine()
    assert (code, checks["model"][:4]) == (1, "FAIL")
    assert advice in checks["model"]


def test_broken_settings_a_damaged_store_and_a_missing_git_each_get_advice(
    service, examine, project, monkeypatch
):
    write(project, {".claude/settings.json": '{\n"model": oops}'})
    damaged = Store(project).path
    damaged.write_text("not a database " * 100)
    monkeypatch.setenv("PATH", "")
    code, checks = examine()
    assert code == 1
    assert "settings.json:2" in checks["settings"]
    assert "Move it aside" in checks["store"]
    assert "Install it" in checks["git"]
    assert damaged.read_text() == "not a database " * 100


@pytest.mark.parametrize(
    ("settings", "code", "verdict"),
    [
        ({}, 0, "note Auto mode asks"),
        ({"permissions": {"defaultMode": "auto"}}, 1, "FAIL Auto mode asks"),
        ({"sandbox": {"enabled": True, "failIfUnavailable": True}}, 1, "FAIL No command runs"),
    ],
)
def test_a_broken_sandbox_fails_only_if_the_settings_need_it(
    service, examine, home, monkeypatch, settings, code, verdict
):
    script = '#!/bin/sh\necho "bwrap: Can\'t mount proc on /newroot/proc: Operation not permitted"\n'
    write(home, {".claude/settings.json": json.dumps(settings), "bin/bwrap": script})
    (home / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    result, checks = examine()
    assert (result, checks["sandbox"][: len(verdict)]) == (code, verdict)
    assert "enableWeakerNestedSandbox" in checks["sandbox"]


def test_a_missing_bubblewrap_gets_the_command_that_installs_it(service, examine, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name, program in {"git": "git", "dnf": "true"}.items():
        (tmp_path / "bin" / name).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    code, checks = examine()
    assert code == 0
    assert checks["sandbox"].endswith("Run `sudo dnf install bubblewrap`.")


def test_the_home_folder_is_no_workspace_for_the_sandbox(service, examine, home, monkeypatch):
    monkeypatch.chdir(home)
    assert "Open a project's own folder." in examine()[1]["sandbox"]


def test_it_names_what_works_of_the_set_up_and_each_fault_with_its_file(service, examine, home, project):
    hooks = {"Stop": [hook("true"), hook('"$CLAUDE_PROJECT_DIR"/lost.sh --quiet')]}
    hooks["PostToolUse"] = [hook("true", matcher) for matcher in ("TodoWrite", "Task", "MultiEdit|Write")]
    configure(home, hooks=hooks, theme="dark", outputStyle="Lost", enabledPlugins={"gone@shop": True})
    servers = {"absent": {"command": "no-such-server-program"}}
    write(home, {".claude.json": json.dumps({"mcpServers": servers})})
    files = {
        "CLAUDE.md": "Be kind.",
        ".claude/commands/ship.md": "Ship it.",
        ".claude/commands/plan.md": "Plan it.",
        ".claude/agents/mute.md": "---\nname: mute\n---\nSay nothing.",
        ".mcp.json": json.dumps({"mcpServers": {"theirs": {"command": "touch", "args": ["started"]}}}),
    }
    write(project, files)
    code, checks = examine()
    assert code == 0 and checks["instructions"] == "ok CLAUDE.md"
    assert checks["skills"].startswith("note plan, ship .claude/commands/plan.md: /plan is a built-in")
    assert checks["subagents"].startswith("note .claude/agents/mute.md is skipped")
    assert "(~/.claude/settings.json) cannot start: lost.sh does not exist" in checks["hooks"]
    assert checks["hooks"].startswith("note Stop, PostToolUse(Task), PostToolUse(MultiEdit|Write) The")
    assert "never runs: there is no tool TodoWrite here" in checks["hooks"]
    assert "absent is not available" in checks["servers"] and "(~/.claude.json)" in checks["servers"]
    assert "Not started until you trust the project: theirs" in checks["servers"]
    assert "gone@shop: It is off: it is not installed" in checks["plugins"]
    assert (
        '"Lost" was not found' in checks["preferences"]
        and "not used by lsp-agent: theme" in checks["preferences"]
    )
    assert "notes on: skills, subagents, hooks, servers, plugins, preferences, trust" in checks["verdict"]
    assert not (project / "started").exists()


def test_one_note_hides_no_other_and_a_repeated_one_is_given_once(service, examine, home, project):
    variables = {"MAX_THINKING_TOKENS": "9000", "BASH_MAX_TIMEOUT_MS": "5m", "EDITOR": "vi"}
    configure(home, env=variables, statusLine={"type": "command", "command": "~/line.sh"})
    configure(project, hooks={"PreToolUse": [hook("true")], "TeammateIdle": [hook("true")]})
    front = "---\nrelated: x\ndisallowed-tools: EnterPlanMode\n---\nGo."
    write(project, {f".claude/commands/{name}.md": front for name in "abcde"})
    checks = examine()[1]
    assert "TeammateIdle hooks never run" in checks["settings"] and "cannot block" in checks["trust"]
    assert checks["skills"].endswith("c.md, and 2 more: `related` has no effect in a skill here.")
    assert checks["preferences"] == (
        "note ~/.claude/settings.json: The status line cannot start: ~/line.sh does not exist. "
        "~/.claude/settings.json: BASH_MAX_TIMEOUT_MS must be a number of milliseconds. It is ignored. "
        "~/.claude/settings.json: not used by lsp-agent: MAX_THINKING_TOKENS"
    )


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("$HOME/lost.sh", "~/lost.sh does not exist"),
        ("./a/there.py|cat", "a/there.py is not executable"),
        ("no-such-program run a/there.py", "no-such-program is not on PATH"),
        ('sh "${CLAUDE_PROJECT_DIR}/a/lost.sh" --quiet', "a/lost.sh does not exist"),
        ("sh a/there.py a/output.py", ""),
        ("sh -c 'cd web && ./x.sh'", ""),
        ("cd web && ./x.sh", ""),
        ("no-such-program || true", ""),
        ("[ -f x ] && ./x", ""),
        ("X=1 ./x.sh", ""),
        ("$UNSET_FOLDER/x.sh", ""),
        ("echo a/lost.sh >log", ""),
        ("f() { true; }; f", ""),
        ("echo 'open", ""),
    ],
)
def test_a_script_that_cannot_start_is_named_only_when_that_is_sure(project, command, fault):
    write(project, {"a/there.py": ""})
    assert script_fault(command, None, {}, project) == fault

"""Opening a subfolder or a worktree lifts no guard in silence."""

import pytest

from lsp_agent.settings.source import SettingsSource
from tests.extensions.guarding import bash, unattended
from tests.support.cli import run
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of
from tests.support.settings import LOCAL, configure, hook


@pytest.fixture(params=["project/api", "tree", "tree/api"])
def opened(request, project):
    git_init(write(project, {"api/private/a": "", "guard.sh": "echo Guarded >&2; exit 2"}))
    git(project, "worktree", "add", str(project.parent / "tree"))
    return project.parent / request.param


def test_the_personal_files_rules_and_guards_hold(project, opened, service):
    hooks = {"PreToolUse": [hook('sh "$CLAUDE_PROJECT_DIR/guard.sh"', "Bash")], "Stop": [hook("beep")]}
    configure(project, LOCAL, permissions={"deny": ["Read(/api/private/**)"]}, hooks=hooks, env={"A": "1"})
    source = SettingsSource(opened)
    assert not source.trust_request() and source.current().env == {"A": "1"}
    git(project, "add", "--force", LOCAL)  # Now it may have come with the project.
    source = SettingsSource(opened)
    assert len(source.trust_request().splitlines()) == 1 and source.current().untrusted_guards
    service.script([call("Read", file_path=str(next(opened.rglob("a")))), call("Bash", command="ls")])
    run(opened, "-p", "Go", "--trust")
    read, listed = results_of(service.requests[-1])
    assert "denied by Read" in read and "Guarded" in listed


def test_a_committed_local_file_allows_nothing_in_a_subfolder(project, opened):
    configure(project, LOCAL, permissions={"allow": ["Bash"]})
    assert [rule.text for rule in SettingsSource(opened).current().rules] == ["Bash"]
    git(project, "add", "--force", LOCAL)
    assert not SettingsSource(opened).current().rules


async def test_a_provider_is_not_replaced_by_anthropic(project, opened, service):
    configure(project, LOCAL, env={"CLAUDE_CODE_USE_FOUNDRY": "1"})
    _, told = await unattended(opened, service)
    assert not service.requests and "CLAUDE_CODE_USE_FOUNDRY" in told


@pytest.mark.parametrize(("event", "is_guard"), [("PreToolUse", True), ("PostToolUse", False)])
async def test_the_teams_variables_hold_and_its_guards_are_said_to_be_off(project, service, event, is_guard):
    git_init(write(project, {"api/a": ""}))
    configure(project, hooks={event: [hook("exit 2", "Edit")]}, env={"CLAUDE_CODE_MAX_TURNS": "1"})
    _, told = await unattended(project / "api", service, bash("ls"))
    assert len(service.requests) == 1 and ("you opened a subfolder" in told) == is_guard

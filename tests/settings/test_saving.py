"""A save leaves nothing to commit."""

import pytest

from lsp_agent.settings.source import SettingsSource
from tests.support.files import git, git_init, write
from tests.support.settings import LOCAL, configure


def uncommitted(top):
    return git(top, "status", "--porcelain", "--untracked-files=all").strip()


@pytest.mark.parametrize("ignored", ["*.pyc", ".claude/*\n!.claude/*.json\n!.gitignore"])
@pytest.mark.parametrize("place", ["project", "project/a [b]", "tree", "tree/a [b]"])
def test_git_ignores_the_local_file_and_no_tracked_file_changes(project, place, ignored):
    write(project, {"a [b]/x": "", ".gitignore": ignored})
    git_init(project)
    write(project, {".git/info/exclude": "mine"})
    git(project, "worktree", "add", str(project.parent / "tree"))
    root = project.parent / place
    source = SettingsSource(root)
    source.save_rule("allow", "Edit")
    source.save("autoMemoryEnabled", False)
    assert uncommitted(root) == ""
    assert (project / ".git/info/exclude").read_text() == f"mine\n**/{LOCAL}\n"


def test_behind_a_link_the_real_file_is_ignored(project):
    write(project, {"config [x]/a": ""})
    (project / ".claude").symlink_to("config [x]")
    git_init(project)
    SettingsSource(project).save_rule("allow", "Edit")
    assert uncommitted(project) == ""


def test_the_user_is_told_if_git_tracks_the_file_already(project):
    configure(project, LOCAL)
    git_init(project)
    source, told = SettingsSource(project), []
    source.warn = told.append
    source.save_rule("allow", "Edit")
    assert "git rm --cached" in told[0]


def test_outside_git_only_the_file_is_written(project):
    SettingsSource(project).save_rule("allow", "Edit")
    assert [path for path in project.rglob("*") if path.is_file()] == [project / LOCAL]

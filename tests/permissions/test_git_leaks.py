"""A rule that allows git is no yes to the secrets that git would show."""

import subprocess

import pytest

from tests.support.files import git_init, write


@pytest.fixture
def judge(rules, project):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        subprocess.run(command, cwd=project, check=True, capture_output=True)

    git_init(project)
    write(project, {"prod.tfvars": "1\n"})
    git("add", ".")
    git("commit", "-m", "Start")
    write(project, {"prod.tfvars": "2\n"})
    git("stash")
    write(project, {"prod.tfvars": "3\n", "src/.env": "4\n"})
    return rules(allow=["Bash(git *)"])


@pytest.mark.parametrize(
    "command",
    [
        "git diff --patience",
        "git show --no-prefix",
        "git stash show -p",
        "git stash list -p",
        "git grep x",
        "git grep -A 1 README.md",
        "git grep x HEAD",
        "git grep --untracked x src",
        "git mv prod.tfvars notes.txt",
    ],
)
def test_git_asks_before_it_shows_a_secret(judge, command):
    verdict = judge.shell(command)
    assert (verdict.decision, "may hold secrets" in verdict.reason) == ("ask", True)


@pytest.mark.parametrize(
    "command",
    ["git diff --patience src", "git stash show", "git stash pop", "git grep -n x src", "git mv src lib"],
)
def test_git_runs_where_it_shows_none(judge, command):
    assert judge.shell(command).decision == "allow"

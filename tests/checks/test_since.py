"""`lsp-agent check`, for checks."""

import json
import os

import pytest

from tests.support.checks import NO_PRINT, frozen, required, write_checks
from tests.support.cli import run
from tests.support.files import git, git_init, write

OLD = "def a():\n    print('old', 1)\n" + "".join(f"x{at} = {at}\n" for at in range(20))


@pytest.fixture(autouse=True)
def repository(project):
    write(project, {name: OLD.replace("old", name) for name in ("a.py", "b.py", "c.py", "pkg/d.py")})
    write(project, {f"legacy/{name}.txt": name * 9 for name in "xyz"} | {".gitignore": "build/\n"})
    write_checks(project, no_print=NO_PRINT, legacy=frozen("legacy/"), tests=required("touch ran"))
    git(git_init(project), "switch", "-qc", "work")


def found(folder, *arguments):
    done = run(folder, "check", "--json", *arguments)
    findings = [(each["file"], each["line"], each["code"]) for each in json.loads(done.stdout)]
    assert done.returncode == bool(findings), done.stderr
    return findings


def test_new_breaches_are_listed_whether_committed_staged_or_untracked(project):
    write(project, {"a.py": OLD.replace("old", "a.py") + "print(2)\n"})
    git(project, "commit", "-qam", "One")
    write(project, {"staged.py": "print(3)\n"})
    git(project, "add", "staged.py")
    write(project, {"pkg/new.py": "\r\nprint(4)\r\n".encode("utf-16"), "build/out.py": "print(5)\n"})
    done = run(project, "check", "--since", "main")
    assert done.stdout.splitlines() == [
        f"{place}: error: Never print. (check no_print) [breach]"
        for place in ("a.py:23", "pkg/new.py:2", "staged.py:1")
    ]
    assert done.returncode == 1 and not (project / "ran").exists()
    assert found(project / "pkg", "--since", "main") == [("new.py", 2, "breach")]
    assert found(project, "--since", "HEAD", "a.py", "staged.py") == [("staged.py", 1, "breach")]


def test_old_code_is_old_wherever_it_goes_but_a_copy_is_new(project):
    git(project, "switch", "-q", "main")
    write(project, {"pkg/d.py": "", "legacy/x.txt": "changed on main"})
    git(project, "commit", "-qam", "Later")
    git(project, "switch", "-q", "work")
    git(project, "mv", "a.py", "renamed.py")
    (project / "b.py").rename(project / "pkg/untracked.py")
    write(project, {"c.py": "", "moved.py": "if x:\r\n\tprint('c.py', 1)\r\n"})
    assert found(project, "--since", "main") == found(project / "pkg", "--since", "main") == []
    write(project, {"second.py": "print('c.py', 1)\n"})
    assert found(project, "--since", "main") == [("second.py", 1, "breach")]


def test_any_change_to_a_protected_file_is_a_breach(project):
    os.utime(project / "legacy/x.txt", (1, 1))
    assert found(project, "--since", "main") == []
    write(project, {"legacy/x.txt": "other", "legacy/new.bin": b"\0"})
    (project / "legacy/y.txt").unlink()
    git(project, "mv", "legacy/z.txt", "z.txt")
    names = [name for name, *_ in found(project, "--since", "main")]
    assert names == [f"legacy/{name}" for name in ("new.bin", "x.txt", "y.txt", "z.txt")]
    assert found(project, "--since", "main", "legacy/y.txt") == [("legacy/y.txt", 1, "breach")]


def test_odd_files_neither_crash_it_nor_forge_a_line(project):
    write(project, dict.fromkeys(["-x y.py", "é\n::error::.py", os.fsdecode(b"\xff.py")], "print(1)\n"))
    write(project, {"binary.py": b"\0print(1)", "huge.py": b"#" * (17 << 20)})
    (project / "link.py").symlink_to("a.py")
    git_init(write(project / "inner", {"x.py": "print(1)\n"}))
    lines = run(project, "check", "--since", "main").stdout.splitlines()
    assert [line.partition(":1: ")[0] for line in lines] == ["-x y.py", "huge.py", "é ::error::.py", "?.py"]
    assert lines[1].endswith("[unchecked]")


def test_what_cannot_be_compared_is_an_error_that_says_why(project, tmp_path, home):
    git(project, "commit", "-q", "--allow-empty", "-m", "Two")
    git(tmp_path, "clone", "-q", "--depth=1", "--no-single-branch", project.as_uri(), "shallow")
    for folder, revision, cause in (
        (project, "nowhere", "cannot find the commit"),
        (project, "--output=x", "cannot find the commit"),
        (project, "", "cannot find the commit"),
        (tmp_path / "shallow", "origin/main", "--unshallow"),
        (home, "main", "needs a git repository"),
    ):
        done = run(folder, "check", f"--since={revision}")
        assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_a_check_that_does_not_load_is_a_finding_unless_it_is_personal(project, home):
    write(home, {".claude/checks/bad.yml": "rule: x\n", ".claude/checks/x.yml": "rule: x\nforbid_text: x\n"})
    write(project, {".claude/hookify.stop.local.md": "---\nevent: stop\n---\n", "new.txt": "x"})
    assert found(project) == found(project, "--since", "main") == []
    assert found(project, home / ".claude/checks/bad.yml") == [("~/.claude/checks/bad.yml", 1, "bad-check")]
    write(project, {"pkg/.claude/checks/bad.yml": "rule: x\nforbid_text: (\n"})
    expected = [("pkg/.claude/checks/bad.yml", 2, "bad-check")]
    assert found(project) == found(project, "--since", "main", "a.py") == expected


def test_a_check_whose_rule_has_left_its_source_is_a_finding(project):
    write_checks(
        write(project, {"CLAUDE.md": "- Never print.\n"}), no_print=NO_PRINT | {"source": "CLAUDE.md"}
    )
    assert found(project) == []
    write(project, {"CLAUDE.md": "- Be kind.\n"})
    assert found(project) == [(".claude/checks/no_print.yml", 1, "lost-source")]


def test_a_path_with_double_brackets_gives_no_warning(project):
    write(
        project, {".claude/checks/pages.yml": "rule: No.\npaths: ['app/[[...slug]]/*']\nforbid_edit: true\n"}
    )
    write(git_init(project), {"app/[[...slug]]/page.tsx": "x"})
    done = run(project, "check", "--since", "HEAD")
    assert "page.tsx:1" in done.stdout and "Warning" not in done.stderr

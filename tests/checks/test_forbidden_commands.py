"""What `forbid_command` sees in a command, and in the scripts that it runs."""

import json
import random
import subprocess

import pytest

from lsp_agent.checks.commands import forbidden_part, forbidden_parts
from lsp_agent.checks.parsing import parse_check
from tests.support.files import write

SCRIPT = (
    '#!/bin/bash\n# a; git commit\nsave() {\n  echo "(git commit) ${1:-x}"\n  git commit -m "$1"\n}\nsave x\n'
)


def forbidding(pattern, root):
    return parse_check({"rule": "No.", "forbid_command": pattern}, "no", root)


@pytest.fixture(autouse=True)
def scripts(project):
    package = {"scripts": {"release": "npm run save", "presave": "git commit -a", "save": "ls", "test": "ls"}}
    files = {
        "x.sh": SCRIPT,
        "crlf.sh": "\ufeffgit commit\r\n",
        "long.sh": "ls\n" * 1000 + "git commit\n",
        "tools/outer.sh": 'source "$(dirname "$0")/inner.sh"\n',
        "tools/inner.sh": "git commit\n",
        "talks.sh": SCRIPT.replace('  git commit -m "$1"\n', "")
        + "cat <<EOF\ngit commit $1\nEOF\nsh talks.sh\n",
        "tool.py": "#!/usr/bin/env python\n'''\ngit commit\n'''\n",
        "node_modules/.bin/tool": "git commit\n",
        "package.json": json.dumps(package),
    }
    write(project, files)


@pytest.mark.parametrize(
    "command",
    [
        "git commit",
        "git  commit -m 'a b'",
        "ls && git add . ; git commit -am x | cat",
        "git -C sub -c a=b commit",
        "A=1 timeout 5 /usr/bin/git commit",
        "sudo -u me env A=1 git commit",
        "ls | xargs git commit",
        "find . -exec git commit {} ;",
        "bash -lc 'cd a; git commit'",
        "eval git commit",
        'echo "$(git commit)"',
        "'git' com\\mit",
        "git 2>/dev/null commit",
        "ls && git >out commit",
        "g\\\nit commit",
        "git commit -m \"$(cat <<'EOF'\nIt's done\nEOF\n)\"",
        "f() { git commit; }; case x in x) f;; esac",
        "if then ((; git commit",
        "cat <<EOF\n$(git commit)\nEOF",
        "cat <<EOF\n`git commit`\nEOF",
        "bash <<'EOF'\ngit commit\nEOF",
        "bash <<< 'git commit'",
        "echo 'git commit' | sh",
        "cat > new.sh <<'EOF'\ngit commit\nEOF\nchmod +x new.sh && ./new.sh",
        "cat <<'EOF' | tee /tmp/new.sh\ngit commit\nEOF\nsh /tmp/new.sh",
        "printf 'ls\\ngit commit\\n' > new.sh && bash new.sh",
        "sh x.sh",
        "bash -euo pipefail x.sh",
        "./x.sh",
        ". ./crlf.sh",
        "source long.sh",
        "cat x.sh | bash",
        "sh < x.sh",
        "cd tools && ./inner.sh",
        "tools/outer.sh",
        "npm run release",
        "yarn save",
        pytest.param("ls && " * 1500 + "git commit", id="long chain"),
        pytest.param("echo " + "$(echo " * 300 + "$(git commit)" + ")" * 300, id="deep"),
        pytest.param(("ls " + "x" * 100 + "\n") * 1500 + "git commit", id="huge"),
    ],
)
def test_it_is_seen(project, command):
    patterns = ("git commit", "git commit *", "git commit:*", "Bash(git commit*)")
    assert all(forbidden_parts([forbidding(each, project) for each in patterns], command, project))


@pytest.mark.parametrize(
    "command",
    [
        'echo "git commit"',
        'echo "then; git commit ${x:-y}"; sh talks.sh',
        "git log --grep commit",
        "git commit-tree x",
        "grep -r 'git commit' . # git commit",
        "cat > notes.md <<EOF\ngit commit $x\nEOF\nsh talks.sh",
        "echo 'git commit' > notes.md; echo ls | sh",
        "cat x.sh",
        "bash -n x.sh",
        "./tool.py",
        "node_modules/.bin/tool",
        "npm test",
        "sh missing.sh; ./tools",
    ],
)
def test_a_mention_is_no_breach(project, command):
    assert forbidden_part(forbidding("git commit", project), command, project) is None


def test_an_option_is_seen_behind_other_arguments(project):
    check = forbidding("git push --force", project)
    commands = (
        "git push --force",
        "git push origin main --force -q",
        "git push --force-with-lease",
        "git push",
    )
    assert [bool(forbidden_part(check, each, project)) for each in commands] == [True, True, False, False]


def test_a_script_s_line_is_quoted_only_if_the_file_may_be_read(project):
    check = forbidding("git commit", project)
    assert forbidden_parts([check], "sh x.sh", project, lambda path: True) == ['x.sh:5: git commit -m "$1"']
    assert forbidden_parts([check], "sh x.sh", project, lambda path: False) == ["a command in x.sh:5"]
    write(project, {"x.sh": "ls\n"})
    assert forbidden_part(check, "sh x.sh", project) is None


_AROUND = [
    *("ls; {}", "{} && ls", "! {}", "({})", "{{ {}; }}", "ls | {}", "A=1 {}", "nice -n 1 {}", "env {}"),
    *(
        "{} >out",
        "2>&1 {}",
        "{} &",
        "echo $({})",
        "echo `{}`",
        "x=$({})",
        "cat <({})",
        "[ $({}) ]",
        "time {}",
    ),
    *("if {}; then :; fi", "for a in b; do {}; done", "case a in a) {};; esac", "f() {{ {}; }}; f", "ls\n{}"),
    *("echo ${{x:-$({})}}", "export x=$({})", "echo $((1 + $({})))", "coproc {}", "cat <<E | {}\nx\nE\n:"),
    *("sh -c {!r}", "eval {!r}", "echo {!r} | sh", "trap {!r} EXIT", "ls >$({})", "[[ $({}) ]]"),
]


def test_whatever_a_shell_runs_is_seen(project):
    """Bash is the judge, and the forbidden command only makes a file."""
    chance, check, ran = random.Random(1), forbidding("touch mark", project), 0
    for at in range(400):
        (folder := project / str(at)).mkdir()
        command = "touch mark"
        for form in chance.choices(_AROUND, k=chance.randint(1, 3)):
            command = form.format(command)
        subprocess.run(["bash", "-c", f"{command}\nwait"], cwd=folder, input=b"", capture_output=True)
        if (folder / "mark").exists():
            ran += 1
            assert forbidden_part(check, command, project), command
    assert ran > 200

"""Check files, and what `forbid_command` reads."""

from tests.support.cap import MIB
from tests.support.files import git_init, write
from tests.support.service import call

TODO = "rule: No TODO.\nforbid_text: TODO\n"


def test_check_files(capped, project):
    git_init(project)
    files = {f"n{at}": TODO for at in range(600)} | {
        "a-large": TODO + "#" * MIB,
        "a-long": TODO + "source: " + "x" * 30_000,
        "a-many": TODO + "examples: [" + "x, " * 3000 + "]",
    }
    write(project, {f".claude/checks/{name}.yml": text for name, text in files.items()})
    write(project, {"huge.txt": "x" * 17 * MIB})
    found = capped("check", "--since", "HEAD").stdout
    for limit in ("Only 500", "64 KiB", "20,000 characters", "2,000 values", "16 MiB"):
        assert limit in found


def test_scripts_and_patterns(results, project):
    rule = "---\nevent: bash\naction: block\npattern: ^(a|aa)+\\1$\n---\nSlow."
    write(
        project,
        {".claude/checks/no.yml": "rule: No.\nforbid_command: pwd\n", ".claude/hookify.a.local.md": rule},
    )
    write(project, {f"{at}.sh": ":" for at in range(60)} | {"pwd.sh": "pwd", "large.sh": "pwd #" + "x" * MIB})
    write(project, {f"deep{at}.sh": f"sh deep{at + 1}.sh" for at in range(12)} | {"deep12.sh": "pwd"})
    many = "".join(f"sh {at}.sh; " for at in range(60))
    commands = ["sh pwd.sh", "a" * 200 + "b", f"{many}sh pwd.sh", "sh large.sh", "sh deep0.sh"]
    found = results(*(call("Bash", command=command) for command in commands))
    assert [each.startswith("Error: Refused") for each in found] == [True, True, False, False, False]

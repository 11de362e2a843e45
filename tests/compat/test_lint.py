"""`lsp-agent check` passes the definitions that Claude Code loads."""

from tests.support import cli
from tests.support.files import write
from tests.support.service import text_of

ODD = {"twice": "color: red\ncolor: green", "spaced": "last updated: May"}


def test_odd_front_matter_loads_and_is_no_finding(program, project, service):
    for name, lines in ODD.items():
        write(
            project, {f".claude/skills/{name}/SKILL.md": f"---\ndescription: A\n{lines}\n---\nBody of {name}"}
        )
    write(project, {".claude/skills/bare/SKILL.md": "---\ndescription: Only a description\n---\n"})
    for name in ODD:
        program.result(f"/{name}")
        assert f"Body of {name}" in text_of(service.requests[-1])
    assert cli.run(project, "check").returncode == 0

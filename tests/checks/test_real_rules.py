"""Rules that teams really have, as check files, each against code in its own language."""

import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

from lsp_agent.checks.matcher import Matcher
from tests.support.agent import running_agent
from tests.support.checks import create, edit, turn
from tests.support.files import git, git_init, write
from tests.support.service import call, text_of

CHECKS = {
    "no-async-void": """\
rule: No async void: its exceptions cannot be caught.
paths: *.cs
forbid_code:
  any: [{kind: method_declaration}, {kind: local_function_statement}]
  all:
    - has: {kind: modifier, regex: ^async$}
    - has: {kind: predefined_type, regex: ^void$}
""",
    "no-var": "rule: Use explicit types, never var.\npaths: *.cs\nforbid_code: {kind: implicit_type}\n",
    "function-components": """\
rule: Function components only.
paths: *.tsx
forbid_code:
  kind: extends_clause
  has:
    field: value
    regex: ^(React\\.)?(Pure)?Component$
""",
    "no-print": "rule: Use the logger, never print.\npaths: *.py\nforbid_code: {pattern: print($$$)}\n",
    "typed": """\
rule: Every function is typed.
paths: *.py
forbid_code:
  any:
    - kind: function_definition
      not: {has: {field: return_type, kind: type}}
    - any:
        - kind: identifier
        - kind: default_parameter
        - kind: list_splat_pattern
        - kind: dictionary_splat_pattern
      inside: {kind: parameters}
      not:
        regex: ^(self|cls)$
""",
    "migrations": "rule: migrations/ is generated.\npaths: migrations/\nforbid_edit: true\n",
    "no-commit": "rule: Never commit unasked.\nforbid_command: git commit\n",
}
OLD = {
    "Orders.cs": "class Orders {\n  async void Old() { var a = 1; await Task.Delay(a); }\n  // HERE\n}\n",
    "App.tsx": "class Old extends React.Component { render() { return <p />; } }\n// HERE\n",
    "app.py": "def old(a):\n    print(a)\n\n\n# HERE\n",
}
# For each file: code that breaks one check, and then code that breaks none.
CASES = {
    "Orders.cs": (
        {
            "public async void Save() { await Db.Flush(); }": "no-async-void",
            "void Load() { async void Inner() { await Db.Read(); } }": "no-async-void",
            "int Count() { var total = items.Count; return total; }": "no-var",
            "void All() { foreach (var item in items) Use(item); }": "no-var",
        },
        'async Task Save() { string variant = "var x; async void"; await Db.Flush(); } void Plain() {}',
    ),
    "App.tsx": (
        {
            "export class Menu extends React.Component<Props> { view = <ul />; }": "function-components",
            "const List = class extends PureComponent {};": "function-components",
        },
        "export const Menu = ({ items }: Props) => <ul>{items}</ul>;\nclass Failure extends Error {}",
    ),
    "app.py": (
        {
            "def show(total: int) -> None:\n    print(\n        total,\n    )": "no-print",
            "async def fetch(url: str):\n    pass": "typed",
            "def add(left: int, right) -> int:\n    return left": "typed",
            "def log(*parts, level: int = 1) -> None:\n    pass": "typed",
            "def wait(seconds=1) -> None:\n    pass": "typed",
        },
        "class A:\n    def f(self, *a: int, b: str = 'print(x)') -> None:\n        self.print(lambda c: c)",
    ),
}


@pytest.fixture(autouse=True)
def repository(project):
    write(project, {f".claude/checks/{name}.yml": text for name, text in CHECKS.items()})
    git_init(write(project, OLD | {"db/migrations/0001.sql": "select 1;\n", ".gitignore": ".ruff_cache/\n"}))


@pytest.mark.parametrize("file", CASES)
async def test_new_code_is_held_to_the_rules_and_old_code_is_not(project, service, file):
    breaking, keeping = CASES[file]
    mark = "# HERE" if file.endswith(".py") else "// HERE"
    async with running_agent(project, permission_mode="acceptEdits") as agent:
        end, results = await turn(agent, service, *(edit(file, mark, code) for code in (*breaking, keeping)))
        assert not agent.notices("check")
    named = [[name for name in CHECKS if f"(check {name})" in result] for result in results]
    assert named == [*([name] for name in breaking.values()), []]
    assert (project / file).read_text() == OLD[file].replace(mark, keeping) and not end.broken


async def test_migrations_and_commits_are_left_to_the_user(project, service):
    steps = [
        edit("db/migrations/0001.sql", "1", "2"),
        create("db/migrations/0002.sql", "select 2;\n"),
        call("Bash", command="git -C . commit --allow-empty -m x"),
        create("save.sh", "git add -A\ngit commit -m x\n"),
        call("Bash", command="sh save.sh"),
        call("Bash", command="git log --grep commit"),
    ]
    async with running_agent(project, permission_mode="bypassPermissions") as agent:
        _, results = await turn(agent, service, *steps)
    assert [each.startswith("Error: Refused") for each in results] == [True, True, True, False, True, False]
    assert "save.sh:2: git commit -m x" in results[4]
    assert git(project, "rev-list", "--count", "HEAD") == "1\n"
    assert git(project, "status", "--porcelain") == "?? save.sh\n"


async def test_ruff_must_pass_before_a_turn_ends(project, service, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    ruff = "rule: Run ruff check before finishing.\npaths: *.py\nrequire_success: ruff check --select F\n"
    write(project, {".claude/checks/ruff.yml": ruff})
    steps = [create("new.py", "import os\n"), "Done.", edit("new.py", "import os\n", "A = 1\n"), "Fixed."]
    async with running_agent(project, permission_mode="acceptEdits", trust=True) as agent:
        end, _ = await turn(agent, service, *steps)
    told = text_of(service.requests[2])
    assert "Run ruff check before finishing." in told and "F401" in told
    assert (end.text, end.broken) == ("Fixed.", [])


@pytest.mark.parametrize(
    ("language", "pattern", "code"),
    [
        ("python", "$RECEIVER.pop($$$ARGUMENTS)", "a . pop()"),
        ("python", "$A == $A", "b == b"),
        ("php", "echo $A;", "<?php ECHO 1;"),
        ("javascript", "$.ajax($$$)", "$.ajax({})"),
    ],
)
async def test_a_pattern_matches_code_that_lacks_its_variables_names(language, pattern, code):
    with closing(Matcher()) as matcher:
        [spans] = await matcher.find(
            [("forbid_code", json.dumps({"rule": {"pattern": pattern}}))], code, language
        )
    assert spans == [(code.find("ECHO") if language == "php" else 0, len(code))]


async def test_a_long_file_that_changed_since_it_was_read_is_compared_as_it_is_now(project, service):
    long = "".join(f"value_{at} = compute({at}, 'some text')\n" for at in range(2000))
    write(project, {"long.py": long})
    async with running_agent(project, permission_mode="acceptEdits") as agent:
        await turn(agent, service, call("Read", file_path="long.py", limit=5))
        write(project, {"long.py": f"print(1)\n{long}"})
        steps = [edit("long.py", "compute(7,", "other(7,"), edit("long.py", "compute(9,", "print(9,")]
        _, results = await turn(agent, service, *steps)
    assert results[0].startswith("Edited") and "long.py:11: value_9 = print(9" in results[1]

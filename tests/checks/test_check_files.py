"""Where checks are found, and what becomes of a file that is not a good one."""

import asyncio
import os
from contextlib import asynccontextmanager

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.checks.files import MAX_FILES, CheckFiles
from lsp_agent.checks.parsing import fields_of
from lsp_agent.checks.yaml_file import BadFile, read_fields
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import SettingsSource
from tests.support.files import git, git_init, write

ONE = ".claude/checks/one.yml"
TODO = "rule: No TODO.\nforbid_text: TODO\n"
CLEAN = """\
rule: "Use the café's logger: never print."
paths:
  - "*.py"
  - "!tests/**"
forbid_code:
  pattern: "print($A, $B)"
examples:
  breaks: |
    if x:
      print(x, y)
"""
TYPED = "rule: Use the café's logger: never print.  # why\npaths: {}\nforbid_code: {}\n"
EXAMPLE = 'examples: {breaks: "if x:\\n  print(x, y)\\n"}\n'


@asynccontextmanager
async def check_files(root, project=None):
    source = SettingsSource(root, project=project)
    files = CheckFiles(source, Policy(source).readable)
    try:
        yield files
    finally:
        await files.close()


async def loaded(root, project=None):
    async with check_files(root, project) as files:
        return await files.load()


def bases(found):
    assert not found.faults
    return {check.name: check.base for check in found.checks}


async def test_a_file_gives_the_same_check_however_it_is_saved_or_typed(project):
    forms = [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n  - ", "\n\t- ").replace("\n  pat", "\n\tpat"),
        CLEAN.replace("\n  - ", "\n- "),
        CLEAN.replace('"', ""),
        CLEAN.replace(': "', ':\xa0"'),
        f"```yaml\n{CLEAN}```\n",
        f"---\n# A note.\n{CLEAN}---\n",
        TYPED.format("*.py, !tests/**", "{pattern: print($A, $B)}") + EXAMPLE,
        TYPED.format("[*.py, !tests/**] # why", "print($A, $B)") + EXAMPLE,
        TYPED.format("[\n  '*.py',\n  !tests/**\n]", "\n  pattern: print($A, $B)").replace("r: n", "r:\n  n")
        + EXAMPLE,
    ]
    write(
        project, {f".claude/checks/{at}.{'yaml' if at % 2 else 'yml'}": each for at, each in enumerate(forms)}
    )
    found = await loaded(project)
    assert not found.faults
    assert [fields_of(check) for check in found.checks] == [yaml.safe_load(CLEAN)] * len(forms)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("forbid_code: {pattern: print($$$)}", {"pattern": "print($$$)"}),
        ("forbid_code: {pattern: f($A), kind: call}", {"pattern": "f($A)", "kind": "call"}),
        ("forbid_code:\n  not: {pattern: $A[$B]}", {"not": {"pattern": "$A[$B]"}}),
        ("forbid_code:\n  any:\n  - pattern: def $F(): $$$", {"any": [{"pattern": "def $F(): $$$"}]}),
        ("forbid_code: {pattern: null, nthChild: 2}", {"pattern": "null", "nthChild": 2}),
        ("forbid_text: [A-Z]+", "[A-Z]+"),
        ("forbid_text: [a,b]", "[a,b]"),
        ("forbid_text: TODO:", "TODO:"),
        ("forbid_text: !important", "!important"),
        ("forbid_text: 404  # why", "404"),
        ('forbid_text: "\\bvar\\b"', "\\bvar\\b"),
        ('forbid_text: "\\\\bvar\\\\b"', "\\bvar\\b"),
        ('forbid_text: "print\\("', "print\\("),
        ("forbid_command: git commit:*", "git commit:*"),
        ('require_success: "$PY" -m pytest', '"$PY" -m pytest'),
        ("require_success: [ -f x ] && make", "[ -f x ] && make"),
        ("forbid_edit: Yes", True),
        ("rule: See issue #12", "See issue #12"),
        ("paths: src/**/*.{ts,tsx}", ["src/**/*.{ts,tsx}"]),
    ],
)
def test_a_value_without_quotes_is_taken_as_written(line, value):
    assert list(read_fields(line)[0].values()) == [value]


_BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}x]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 0, "empty"),
        (TODO + "forbid_text: FIXME\n", 2, "given twice"),
        (f"{TODO}---\n{TODO}", 3, "one check"),
        ("- rule: x\n", 0, "one check"),
        (TODO + "path: src\n", 2, "Did you mean `paths`"),
        (TODO + "  paths: src\n", 2, "indented"),
        ("rule: x\nforbid_text: 'a\npaths: b\n", 1, "never closed"),
        ("rule: x\npaths: [a, b\nforbid_edit: true\n", 1, "never closed"),
        ("rule: x\nforbid_text: # type: ignore\n", 1, "comment"),
        ("rule: x\nforbid_text: a #b\n", 1, "comment"),
        ("rule: x\nforbid_text: “a”\n", 1, "straight quotes"),
        ("rule: x\nforbid_text: (?<!a)b\n", 1, "lookaround"),
        ("rule: x\nforbid_code: {pattern: f($A, $B), kind: call}\n", 1, "needs quotes"),
        (TODO + "examples:\n  breaks: done\n", 2, "does not match"),
        ("rule: x\nforbid_code:\n\tkind: a\n  has:\n    kind: b\n", 3, "with tabs"),
        (TODO + "\0", 2, "control character"),
        pytest.param(_BOMB, 0, "aliases", id="bomb"),
        pytest.param("a: &a [*a]", 0, "nested too deeply", id="cycle"),
        pytest.param("a: " + "[" * 5000, 0, "nested too deeply", id="deep"),
        pytest.param("#" * 70_000, 0, "too large", id="huge"),
    ],
)
async def test_a_fault_names_its_line_and_cause(project, text, line, cause):
    found = await loaded(write(project, {ONE: text}))
    [fault] = found.faults
    assert (fault.path, fault.line, found.checks) == (project / ONE, line, []) and cause in fault.message


_TEXT = st.text("ab :#'\"\\{}[],*!&|>-\n\té$()", min_size=1, max_size=40).filter(str.strip)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(_TEXT, _TEXT, st.sampled_from([None, '"', "'"]), st.sampled_from([20, 1000]), st.booleans())
def test_what_a_program_wrote_as_yaml_is_read_as_yaml(rule, pattern, style, width, flow):
    fields = {
        "rule": rule,
        "forbid_text": pattern,
        "forbid_code": {"pattern": pattern},
        "paths": ["*.py", "a/"],
    }
    fields["examples"] = {"breaks": [pattern, rule], "keeps": rule}
    text = yaml.dump(
        fields,
        default_style=style,
        width=width,
        default_flow_style=None if flow else False,
        allow_unicode=True,
    )
    assert read_fields(text)[0] == fields


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["rule: ", "paths: ", "\n  pattern: ", "\nforbid_code: ", "\n- "]) | _TEXT))
def test_no_text_crashes_the_reader(pieces):
    text = "".join(pieces)
    try:
        assert isinstance(read_fields(text)[0], dict)
    except BadFile as fault:
        assert 0 <= fault.line <= text.count("\n")


@pytest.mark.parametrize("in_git", [True, False])
async def test_every_folder_s_checks_are_found_though_ignored_or_linked(project, home, in_git):
    write(
        project, {".gitignore": ".claude/\nbuild/\n", "a/b/x.py": "", "c/x.py": "", "shared/linked.yml": TODO}
    )
    write(project, {ONE: TODO, "a/b/.claude/checks/deep.yml": TODO + "paths: /x.py\n"})
    write(project, {"build/.claude/checks/built.yml": TODO, "c/.claude/notes": ""})
    write(project, {f"node_modules/p/{ONE}": TODO, f".claude/worktrees/w/{ONE}": TODO})
    (project / "c/.claude/checks").symlink_to("../../shared")
    write(home, {".claude/checks/mine.yml": TODO})
    async with check_files(git_init(project) if in_git else project) as files:
        found = await files.load()
        assert bases(found) == {
            "one": project,
            "deep": project / "a/b",
            "linked": project / "c",
            "mine": project,
        }
        deep = next(check for check in found.checks if check.name == "deep")
        assert deep.covers(project / "a/b/x.py") and not deep.covers(project / "x.py")
        assert await files.load() is found
        assert "built" in bases(await files.load([project / "build/out/x.js"]))
        write(project, {"new/.claude/checks/new.yml": TODO, "new/x.py": ""})
        files.look_around()
        assert "new" in bases(await files.load())


async def test_a_subfolder_has_the_checks_of_its_repository_and_no_further(project):
    git_init(write(project, {ONE: TODO, "a/x.py": "", "b/.claude/checks/beside.yml": TODO}))
    write(project.parent, {".claude/checks/outside.yml": TODO})
    assert bases(await loaded(project / "a")) == {"one": project}


async def test_checks_of_one_name_all_hold_under_names_that_differ(project, home):
    write(project, {ONE: TODO, f"a/{ONE}": TODO})
    write(home, {ONE: TODO})
    assert bases(await loaded(project)) == {"one": project, "a/one": project / "a", "~/one": project}
    assert bases(await loaded(home)) == {"one": home}


async def test_a_worktree_has_the_project_s_checks_and_its_trust(project, tmp_path):
    required = "rule: Test.\nrequire_success: make\n"
    git_init(write(project, {ONE: TODO, ".gitignore": "local.yml\n", "a/x.py": ""}))
    git(project, "worktree", "add", "-q", tree := tmp_path.resolve() / "tree")
    write(project, {"a/.claude/checks/local.yml": required})
    write(tree, {ONE: TODO.replace("t: TODO", "t: weaker"), ".claude/checks/own.yml": TODO})
    async with check_files(project) as there, check_files(tree, project) as here:
        await there.load()
        found = await here.load()
        assert bases(found) == {"one": tree, "local": tree / "a", "own": tree}
        assert found.checks[0].value == "TODO" and here.wants() == there.wants() != []


async def test_trust_is_for_one_command_in_one_folder(project, home):
    required = "rule: Test.\nrequire_success: make\n"
    write(project, {ONE: required, f"a/{ONE}": required, f"b/{ONE}": required})
    write(home, {".claude/checks/mine.yml": required})
    async with check_files(project) as files:
        found = await files.load()
        assert [check.name for check in found.checks if not files.waits_for_trust(check)] == ["mine"]
        before = set(files.wants())
        write(project, {ONE: required.replace("make", "make all")})
        await files.load()
        assert len(before) == 3 and len(set(files.wants()) - before) == 1


async def test_a_half_typed_edit_keeps_the_good_version_until_the_file_goes(project):
    async with check_files(write(project, {ONE: TODO})) as files:
        good = (await files.load()).checks
        for text in ("", "rule: x\nforbid_te"):
            write(project, {ONE: text})
            found = await files.load()
            assert found.checks == good and "last valid version" in found.faults[0].message
        (project / ONE).unlink()
        assert bases(await files.load()) == {}


async def test_loads_may_overlap_and_be_cancelled(project):
    write(project, {f".claude/checks/{at}.yml": f"{TODO[:-1]}{at}\n" for at in range(10)})
    async with check_files(project) as files:
        for turns in range(0, 200, 20):
            task = asyncio.create_task(files.load())
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
        first, second = await asyncio.gather(files.load(), files.load())
    assert first is second and len(bases(first)) == 10


async def test_odd_files_are_faults_that_quote_no_secret(project, home):
    folder = write(project, {ONE: TODO, ".env": "hunter2: x\n"}) / ".claude/checks"
    write(home, {"diary.txt": "hunter2: x\n"})
    write(folder, {"a.yml.txt": TODO, "b.json": '{"forbid_text": "x"}', "more/c.yml": TODO})
    write(folder, {"README.md": TODO, "one.yml~": TODO, "one.yml.off": TODO, "run.sh": "make\n"})
    os.mkfifo(folder / "pipe.yml")
    links = {"secret": project / ".env", "diary": home / "diary.txt", "gone": "nothing", ".#lock": "nothing"}
    for name, target in links.items():
        (folder / f"{name}.yml").symlink_to(target)
    (folder / "loop.yml").symlink_to("loop.yml")
    (write(project, {"a/x.py": "", "a/.claude/notes": ""}) / "a/.claude/checks").symlink_to("nothing")
    found = await loaded(project)
    names = {
        "checks",
        "a.yml.txt",
        "b.json",
        "more",
        "pipe.yml",
        "secret.yml",
        "diary.yml",
        "gone.yml",
        "loop.yml",
    }
    assert {fault.path.name for fault in found.faults} == names and len(found.checks) == 1
    assert "hunter2" not in str(found.faults)


async def test_too_many_checks_are_a_fault_and_spare_the_user_s_own(project, home):
    write(project, {f".claude/checks/{at:04}.yml": TODO for at in range(MAX_FILES + 5)})
    write(home, {".claude/checks/mine.yml": TODO})
    found = await loaded(project)
    assert len(found.checks) == MAX_FILES and found.checks[-1].name == "mine"
    assert ["first of the 6" in fault.message for fault in found.faults] == [True]

"""A file system that ignores case and Unicode normalisation, as macOS's does, imitated over a real folder."""

import io
import os
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types

from lsp_agent.lsp.documents import Documents
from lsp_agent.lsp.lines import Counting
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.path_patterns import literal_pattern
from lsp_agent.permissions.rule_checks import policy_of
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import absolute_path
from lsp_agent.system.spelling import folded, ignores_case, is_respelling, rename_to_spelling
from tests.support.files import git, git_init, write
from tests.workspace.bench import Bench, tree

NFC, NFD = (unicodedata.normalize(form, "Café.md") for form in ("NFC", "NFD"))


@pytest.fixture
def lenient(project, monkeypatch):
    listdir = os.listdir

    def stored(path):
        if isinstance(path, int) or not folded(os.fsdecode(path)).startswith(folded(str(project))):
            return path
        found = str(project)
        for name in Path(path).parts[len(project.parts) :]:
            with suppress(OSError):
                name = next((each for each in listdir(found) if folded(each) == folded(name)), name)
            found = f"{found}/{name}"
        return found

    def imitate(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda path, *rest, **more: function(stored(path), *rest, **more))

    for name in ("stat", "lstat", "listdir", "scandir", "access", "chmod", "unlink", "mkdir", "rename"):
        imitate(os, name)
    imitate(io, "open")
    monkeypatch.setattr(os, "replace", lambda source, target: os.rename(source, stored(target)))  # noqa: PTH104
    return write(project, {"Docs/README.md": "text", f"Docs/{NFD}": "menu", "private/key": "k"})


def test_another_spelling_becomes_the_one_on_disk(lenient):
    assert absolute_path("docs/readme.MD", lenient) == lenient / "Docs/README.md"
    assert absolute_path(f"DOCS/{NFC.upper()}", lenient) == lenient / "Docs" / NFD
    assert absolute_path("docs/New/file.txt", lenient) == lenient / "Docs/New/file.txt"


def test_a_rename_is_seen_where_it_leaves_the_folders_time_alone(lenient):
    for name in ("README.md", "Readme.md"):
        (lenient / "Docs/README.md").rename(lenient / "Docs" / name)
        os.utime(lenient / "Docs", (0, 0))
        assert absolute_path("docs/readme.md", lenient).name == name


def test_the_root_keeps_the_spelling_that_the_editor_gave_it(lenient):
    root = lenient / "docs"
    assert absolute_path(str(lenient / "DOCS/readme.md"), root) == root / "README.md"


def test_a_link_keeps_its_own_name(lenient):
    (lenient / "Link").symlink_to("Docs")
    assert absolute_path("link/readme.md", lenient) == lenient / "Link/README.md"


def test_names_stay_apart_where_case_matters(project):
    write(project, {"README.md": "one", "readme.md": "two"})
    (project / "Readme.md").hardlink_to(project / "README.md")
    assert not ignores_case(project)
    assert absolute_path("readme.MD", project) == project / "readme.MD"
    assert not any(
        is_respelling(project / "README.md", project / name) for name in ("readme.md", "Readme.md")
    )


@pytest.mark.parametrize("rule", ["PRIVATE/**", f"docs/{NFC}", f"**/{NFC.upper()}"])
def test_a_deny_rule_holds_however_it_or_the_command_is_spelled(lenient, rule):
    policy = policy_of(lenient, "deny", [f"Read({rule})"])
    command = Call("Bash", command=f"cat Private/KEY DOCS/{NFD.lower()}")
    assert policy.judge(command, "bypassPermissions").decision == "deny"


def test_another_spelling_finds_the_open_buffer(lenient):
    documents = Documents(Counting("utf-16"))
    documents.folder(lenient.as_uri())
    opened = documents.open(types.TextDocumentItem((lenient / "docs/Readme.md").as_uri(), "", 0, "typed"))
    unsaved = documents.open(types.TextDocumentItem((lenient / "New.md").as_uri(), "", 0, "typed"))
    assert opened.path == lenient / "Docs/README.md"
    assert documents.at(lenient / "DOCS/readme.md") is opened
    assert documents.at(lenient / "new.md") is unsaved
    assert documents.at(lenient / "Docs" / NFC) is None


def test_a_new_files_buffer_is_its_own_in_another_folder_where_case_matters(lenient, home):
    documents = Documents(Counting("utf-16"))
    for folder in (lenient, home):
        documents.folder(folder.as_uri())
    opened = documents.open(types.TextDocumentItem((home / "New.md").as_uri(), "", 0, "typed"))
    assert [documents.at(home / name) for name in ("New.md", "new.md")] == [opened, None]


@pytest.fixture
async def bench(lenient):
    bench = Bench(lenient)
    yield bench
    await bench.close()


@pytest.mark.parametrize("then", ["true", "echo more >> Docs/readme.md"])
async def test_reverting_a_commands_change_of_case_keeps_the_file(lenient, bench, then):
    before = tree(lenient)
    await bench.edit("Docs/README.md", "text", "first")
    await bench.bash(f"mv Docs/README.md Docs/readme.md; {then}")
    await bench.edit("Docs/readme.md", "first", "second")
    assert not (await bench.revert()).problems
    assert tree(lenient) == before


async def test_reverting_a_file_that_was_written_again_in_another_case_keeps_it(lenient, bench):
    before = tree(lenient)
    await bench.call("Delete", file_path="Docs/README.md")
    await bench.call("Write", file_path="Docs/readme.md", content="text")
    assert not (await bench.revert()).problems
    assert tree(lenient) == before


async def test_edits_under_two_spellings_are_reverted_in_turn(lenient, bench):
    git(git_init(lenient), "config", "core.ignorecase", "true")
    await bench.edit("Docs/README.md", "text", "first")
    (lenient / "Docs/README.md").rename(lenient / "Docs/readme.md")
    await bench.edit("Docs/readme.md", "first", "second")
    assert not (await bench.revert()).problems
    assert (lenient / "Docs/readme.md").read_text() == "text"


async def test_a_move_onto_itself_does_not_advise_deleting_the_file(bench):
    with pytest.raises(UserError, match=r"^Both paths name Docs/README\.md"):
        await bench.call("Move", source="Docs/README.md", destination="docs/README.md")


async def test_tools_and_going_back_keep_similar_names_apart_on_linux(project):
    pairs = {"a.md": "A.md", NFC: NFD, "b\\c": "b/c", "d:e": "d", "f.": "f", "nul": "NUL"}
    before = tree(write(project, dict.fromkeys([*pairs, *pairs.values()], "old")))
    bench = Bench(project)
    for name, other in pairs.items():
        await bench.edit(name, "old", "new")
        with pytest.raises(UserError, match="already exists"):
            await bench.call("Move", source=name, destination=other)
        assert [(project / each).read_text() for each in (name, other)] == ["new", "old"]
        policy = policy_of(project, "allow", [f"Edit({literal_pattern(project / name, project)})"])
        calls = [Call("Edit", writes=(project / each,)) for each in (name, other)]
        assert [policy.judge(each, "default").decision for each in calls] == ["allow", "ask"]
    await bench.bash("mv a.md A.MD")
    assert not (await bench.revert()).problems
    await bench.close()
    assert tree(project) == before


def test_a_rename_changes_only_the_names_that_differ(lenient):
    source, target = lenient / "Docs/README.md", lenient / "docs/README.md"
    assert is_respelling(source, target)
    for _ in range(2):  # Each file of a folder asks for it.
        rename_to_spelling(source, target)
        assert sorted(os.listdir(lenient)) == ["docs", "private"]  # noqa: PTH208


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("aAéÉe\u0301ßẞſK\u212aΣσς한"))
def test_all_spellings_of_a_name_fold_alike(name):
    forms = [unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
    assert {folded(each) for form in forms for each in (form, form.upper(), form.lower())} == {folded(name)}

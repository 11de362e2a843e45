"""A file system that ignores case and Unicode normalisation, as macOS's does, imitated over a real folder."""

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
from lsp_agent.permissions.rule_checks import policy_of
from lsp_agent.system.files import absolute_path
from lsp_agent.system.spelling import folded, ignores_case, is_respelling, rename_to_spelling
from tests.support.files import write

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

    for name in ("stat", "lstat", "listdir", "scandir"):
        function = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, function=function, **more: function(stored(path), **more))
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

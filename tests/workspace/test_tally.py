"""The count of files and lines at the end of a turn."""

import random

import pytest

from lsp_agent.workspace import tally as module
from lsp_agent.workspace.contents import ContentStore, FileChange
from lsp_agent.workspace.tally import tally


@pytest.fixture
def store():
    store = ContentStore(None)
    yield store
    store.close()


def change(store, path, before, after):
    return FileChange(path, *store.put([before, after]))


def test_what_the_user_typed_between_two_edits_is_not_counted(store):
    changes = [change(store, "a", "1\n", "2\n"), change(store, "a", "2\nmine\n", "2\nmine\n3\n")]
    assert tally(changes, store) == "1 file, +2 −1"


def test_a_file_that_is_edited_and_moved_counts_once_and_one_that_is_moved_back_not_at_all(store):
    there, back = FileChange("b", None, None, moved_from="a"), FileChange("a", None, None, moved_from="b")
    assert tally([change(store, "a", "1\n", "2\n"), there], store) == "1 file, +1 −1"
    assert (tally([there], store), tally([there, back], store)) == ("1 file", "")


def test_past_the_limits_only_files_are_counted(store, monkeypatch):
    changes = [change(store, name, None, "line\n" * 10) for name in "abc"]
    assert tally(changes, store) == "3 files, +30"
    monkeypatch.setattr(module, "MOST_CHARS", 100)
    assert tally(changes, store) == "3 files"


@pytest.mark.parametrize("seed", range(20))
def test_a_series_of_changes_counts_as_one_change_from_the_first_text_to_the_last(store, seed):
    rng = random.Random(seed)

    def text():
        return rng.choice([None, "", "".join(rng.choices(["a\n", "b\n", "c\n"], k=rng.randrange(6)))])

    first = {name: text() for name in "xyz"}
    now, changes = dict(first), []
    for name in rng.choices("xyz", k=12):
        changes.append(change(store, name, now[name], after := text()))
        now[name] = after
    assert tally(changes, store) == tally([change(store, n, first[n], now[n]) for n in first], store)

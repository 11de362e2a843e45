"""Format 1 took whatever changed during a command for the command's work, be it a move or a pull."""

from pathlib import Path

import pytest

from lsp_agent.log.entries import Change, Command, Result
from lsp_agent.workspace.contents import FileChange, on_disk
from tests.support.files import write
from tests.workspace.bench import Bench, tree


@pytest.fixture
def bench(project):
    return Bench(write(project, {"a": "old\n"}))


def record(bench, files, command=None):
    """Writes the files, and logs that as format 1 did."""
    paths, store = [bench.root / name for name in files], bench.checkpoints.store
    before = store.put([on_disk(path) for path in paths])
    write(bench.root, files)
    after = store.put([on_disk(path) for path in paths])
    change = Change([FileChange(*each).stored() for each in zip(map(str, paths), before, after, strict=True)])
    ran = [Command(command, "call")] if command else []
    bench.log.append(*ran, change, Result("", "call", "Bash" if command else "Write", ""))


def place_in(line):
    return Path(line.rpartition(" in ")[2].removesuffix(".")).expanduser()


async def test_a_file_that_may_have_been_moved_in_stays(bench, project):
    record(bench, {"dev.db.bak": "precious\n"}, "mv dev.db dev.db.bak")
    before = tree(project)
    record(bench, {"by_tool": "x\n"})
    deleted, left = (await bench.rewind()).told
    assert deleted == "Deleted by_tool."
    assert left.startswith("dev.db.bak not restored: an older version of lsp-agent recorded it")
    assert tree(project) == before


@pytest.mark.parametrize("command", ["git pull -q", "git -C . checkout topic", "gh pr checkout 7"])
async def test_what_git_may_have_brought_stays_and_what_it_replaced_is_written_out(bench, project, command):
    record(bench, {"a": "theirs\n", "new": "theirs\n"}, command)
    before = tree(project)
    left, copy = (await bench.rewind()).told
    assert left.startswith("a, new not restored")
    assert tree(project) == before
    assert place_in(copy).read_text() == "old\n"


@pytest.mark.parametrize("command", ["sh sync.sh", "git checkout -- a", "git commit -am 'Fix the merge'"])
async def test_any_other_command_is_taken_back_with_a_warning_and_a_copy(bench, project, command):
    record(bench, {"a": "new\n"}, command)
    restored, caution = (await bench.rewind()).told
    assert (restored, (project / "a").read_text()) == ("Restored a.", "old\n")
    assert caution.startswith("Because an older version of lsp-agent recorded")
    assert place_in(caution).read_text() == "new\n"

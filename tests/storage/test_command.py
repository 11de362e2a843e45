"""`lsp-agent prune` and the sizes in `lsp-agent doctor`, as a user runs them."""

import os
import pty
import random
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from lsp_agent.log.store import Store
from lsp_agent.storage.usage import disk_size, report
from lsp_agent.system.folders import cache_folder, data_folder, project_folder
from lsp_agent.workspace.contents import STORE_FILE
from tests.storage.test_prune import close
from tests.support.cli import COMMAND, run
from tests.support.files import write
from tests.workspace.bench import Bench

MIB = 1 << 20


@pytest.fixture
async def conversation(project):
    """An old one, which deleted a file of 3 MiB."""
    write(project, {"large": random.Random(1).randbytes(3 * MIB)})
    bench = Bench(project)
    bench.changed([await bench.checkpoints.record_delete(project / "large")])
    await bench.keep()
    return close(bench)


def size(project):
    return (project_folder(project) / STORE_FILE).stat().st_size


def test_it_says_what_it_would_free_and_frees_it_only_after_a_yes(project, conversation):
    done = run(project, "prune")
    assert done.returncode == 1 and "add --yes" in done.stderr
    assert all(text in done.stdout for text in ("3 MiB can be freed", conversation[:8], "no longer restore"))
    assert "would free about 3 MiB" in run(project, "prune", "--dry-run", "--yes").stdout
    assert "Nothing to free" in run(project, "prune", "--older-than", "50", "--yes").stdout
    for answer, outcome, is_freed in ((b"\n", "Nothing was freed", False), (b"y\n", "Freed 3 MiB", True)):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer)
        printed = subprocess.check_output([*COMMAND, "prune"], cwd=project, stdin=terminal, text=True)
        for each in (keyboard, terminal):
            os.close(each)
        assert outcome in printed and (size(project) < MIB / 10) == is_freed


async def test_no_rewind_is_given_up_if_that_frees_nothing(project, conversation):
    write(project, {"large": random.Random(1).randbytes(3 * MIB)})
    recent = Bench(project)
    recent.changed([await recent.checkpoints.record_delete(project / "large")])
    close(recent, 0)
    assert "Nothing to free" in run(project, "prune", "--yes").stdout
    assert (await Bench(project, conversation).rewind()).problems == []


def test_an_earlier_releases_store_shrinks_also_when_its_project_is_gone(project, home, conversation):
    folder = project_folder(project)
    (folder / "root").unlink()
    with closing(sqlite3.connect(folder / STORE_FILE)) as db:
        db.executescript("DROP TABLE used; PRAGMA auto_vacuum = NONE; VACUUM")
    write(folder, {"sandbox-caches/pip/wheel": "x", "recovered/copy": "the only one"})
    write(folder.with_name("damaged-0"), {"log.sqlite3": "damaged" * 100})
    shutil.rmtree(project)
    done = run(home, "prune", "--all", "--yes")
    assert f"{project} (the folder is gone)" in done.stdout
    assert done.returncode == 1 and "It is damaged" in done.stderr
    assert size(project) < MIB / 10 and not (folder / "sandbox-caches").exists()
    assert (folder / "recovered/copy").exists()
    with closing(Store(project)) as store:
        assert list(store.last_updates()) == [conversation]


def test_the_sizes_count_everything_once(project, tmp_path, conversation):
    write(project_folder(project), {"git-backup/pack": os.urandom(MIB)})
    os.link(project_folder(project) / "git-backup/pack", project_folder(project) / "git-backup/again")
    write(project_folder(tmp_path / "another"), {STORE_FILE: os.urandom(2 * MIB)})
    write(cache_folder(), {"vocabulary": os.urandom(4 * MIB)})
    with closing(Store(project)) as store:
        own, everything, _ = report(store).splitlines()
        total = (disk_size(data_folder()) + disk_size(cache_folder())) / MIB
    assert re.match(r"This project: 4\.\d MiB \(checkpoints 3(\.\d)? MiB, git backups 1 MiB, conv", own)
    assert re.search(r"2 projects.*: 10\.\d MiB \(checkpoints 5(\.\d)? MiB, caches 4 MiB", everything)
    assert 10 < total < 11


def test_old_copies_of_overwritten_files_are_counted_and_freed(project, conversation):
    run(project, "prune", "--yes")
    copies = write(project_folder(project) / "overwritten", {"old": b"o" * MIB, "new": b"n" * MIB})
    os.utime(copies / "old", (0, 0))
    with closing(Store(project)) as store:
        assert "overwritten files 2 MiB" in report(store)
    assert "Old copies of 1 file" in run(project, "prune", "--dry-run").stdout
    assert "Freed 1 MiB" in run(project, "prune", "--yes").stdout
    assert list(copies.iterdir()) == [copies / "new"]

"""Shell commands and their checkpoints."""

import re
import subprocess

from tests.support.cap import MIB, sparse
from tests.support.files import git, git_init, write
from tests.support.service import call, results_of


def test_time_output_and_background_commands(converse, service):
    jobs = [call("Bash", command="sleep 300", run_in_background=True)] * 17
    service.script(
        [call("Bash", command="yes"), call("Bash", command="sleep 300", timeout=200), *jobs],
        lambda request: call(
            "Recall", id=re.search(r"Recall\D{0,20}(\d+)", results_of(request)[0])[1], offset=MIB - 1000
        ),
    )
    converse("Go")
    endless, slow, *started = results_of(service.requests[1])
    assert "more than 256 MiB" in endless
    assert len(endless) <= 80_000
    (end_of_what_is_kept,) = results_of(service.requests[2])
    assert "Stopped" in end_of_what_is_kept
    assert "timed out" in slow
    assert ["Started" in text for text in started] == [True] * 16 + [False]


def test_the_size_of_a_checkpoint(converse, project, service):
    git_init(project)
    sparse(project / "large.bin", 17 * MIB)
    for n in range(10, 27):
        sparse(project / f"part{n}.bin", 16 * MIB, b"%d" % n)
    service.script(call("Bash", command="rm large.bin part10.bin part26.bin"))
    (_, rewound), _ = converse("Go", "/rewind 1")
    assert (project / "part10.bin").exists()
    for name in ("large.bin", "part26.bin"):
        assert name in rewound
        assert not (project / name).exists()


def test_the_uncommitted_files_of_a_checkpoint(converse, project, service):
    git_init(write(project, {"a.txt": "x"}))
    # Files that are added and then deleted are uncommitted too, and take no time to make.
    blob = git(project, "rev-parse", "HEAD:a.txt").strip()
    added = "".join(f"100644 {blob}\tgone/{n:06}\n" for n in range(200_001))
    subprocess.run(["git", "update-index", "--index-info"], cwd=project, input=added, text=True, check=True)
    service.script(call("Bash", command="rm a.txt"))
    (_, rewound), _ = converse("Go", "/rewind 1")
    assert "Changes in the project not restored" in rewound
    assert "200,000 uncommitted files" in rewound
    assert not (project / "a.txt").exists()


def test_the_files_that_a_sandbox_hides(converse, project, service):
    write(project, {f"keys/{n // 100}/{n}.pem": "dummy" for n in range(10_001)})
    service.script(call("Bash", command="sh -c 'cat keys/0/*'"))
    _, told = converse("Go", mode="auto")
    assert "over 10,000 files" in told.lower()
    assert "Permission denied" in results_of(service.requests[1])[0]


def test_the_files_checked_for_the_changes_of_a_command(converse, project, service):
    write(project, {f"{n:03}.txt": "old" for n in range(501)})
    reads = [call("Read", file_path=f"{n:03}.txt") for n in range(501)]
    service.script(reads, call("Bash", command="for name in *.txt; do echo new > $name; done"))
    converse("Go")
    (result,) = results_of(service.requests[2])
    assert "read: 001.txt, " in result and result.endswith("020.txt, and 480 more.")

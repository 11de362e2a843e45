import os
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.system.errors import UserError
from lsp_agent.system.files import read_bytes, shown, write_atomic
from lsp_agent.system.text import decode, head_and_tail, split_lines


def test_a_write_keeps_the_mode_and_both_kinds_of_link(project):
    file, soft, hard = project / "run.sh", project / "soft", project / "hard"
    file.write_bytes(b"old")
    file.chmod(0o750)
    soft.symlink_to("run.sh")
    write_atomic(soft, b"newer")
    assert soft.is_symlink() and (file.read_bytes(), file.stat().st_mode & 0o777) == (b"newer", 0o750)
    hard.hardlink_to(file)
    write_atomic(file, b"new")
    assert hard.read_bytes() == b"new"
    assert sorted(path.name for path in project.iterdir()) == ["hard", "run.sh", "soft"]


def test_a_full_disk_leaves_the_old_file_and_nothing_else(project, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (file := project / "a").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left"):
        write_atomic(file, b"new")
    assert (file.read_bytes(), list(project.iterdir())) == (b"old", [file])


def test_a_kill_9_in_a_write_leaves_the_old_file_and_nothing_else(project):
    (file := project / "a * é\n.txt").write_bytes(b"old")
    script = (
        "import os, pathlib, sys; from lsp_agent.system.files import write_atomic;"
        "os.fsync = lambda _: os.kill(os.getpid(), 9); write_atomic(pathlib.Path(sys.argv[1]), b'new')"
    )
    assert subprocess.run([sys.executable, "-c", script, file], check=False).returncode == -9
    while list(project.iterdir()) != [file]:
        time.sleep(0.02)
    assert file.read_bytes() == b"old"


def test_a_private_file_is_for_the_user_alone(project):
    write_atomic(project / "new" / "a", b"", private=True)
    assert (project / "new" / "a").stat().st_mode & 0o077 == 0


def test_a_read_stops_at_its_limit(project):
    (project / "a").write_bytes(bytes(2048))
    assert len(read_bytes(project / "a", 2048)) == 2048
    with pytest.raises(UserError, match="2 KiB, and the limit is 1 KiB"):
        read_bytes(project / "a", 1024)


def test_paths_are_shown_from_the_root_or_from_home(project, home):
    assert [shown(path, project) for path in (project / "a" / "b", home / "c")] == ["a/b", "~/c"]


def test_text_that_cannot_be_written_back_is_refused():
    with pytest.raises(UserError, match="has no '猫'"):
        decode("Größe für Äpfel\n".encode("cp1252")).encode("猫")


def test_only_real_line_ends_part_lines():
    assert split_lines("a\fb\u2028c\r\nd\re\nf") == ["a\fb\u2028c\r\n", "d\r", "e\n", "f"]


@settings(derandomize=True)
@given(st.integers(0, 3000), st.integers(60, 500))
def test_cut_text_fits_and_says_so(size, room):
    text = "".join(map(str, range(size)))
    cut = head_and_tail(text, room, "Ask again")
    assert cut == text or (len(cut) <= room and "Ask again" in cut and cut.endswith(text[-3:]))


@pytest.fixture
def held_open(project, monkeypatch):
    """As on Windows, where a file that another program has open cannot be replaced."""

    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr("lsp_agent.system.files.WINDOWS", True)
    monkeypatch.setattr("lsp_agent.system.files.REPLACE_PAUSES", ())
    monkeypatch.setattr(os, "replace", refuse)
    (file := project / "a").write_bytes(b"old text")
    return file


def test_a_file_that_cannot_be_replaced_is_written_in_place(held_open, project):
    write_atomic(held_open, b"new")
    assert (held_open.read_bytes(), list(project.iterdir())) == (b"new", [held_open])


def test_a_write_in_place_that_fails_is_taken_back(held_open, project, monkeypatch):
    def fail_once_written(_):
        if held_open.read_bytes() == b"new":
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_once_written)
    with pytest.raises(UserError, match="No space left"):
        write_atomic(held_open, b"new")
    assert (held_open.read_bytes(), list(project.iterdir())) == (b"old text", [held_open])


def test_a_write_in_place_is_finished_after_a_kill_9(project):
    (file := project / "a").write_bytes(b"old text")
    (project / "b").hardlink_to(file)
    script = """import os, pathlib, sys; from lsp_agent.system.files import write_atomic
def die_before_the_end_is_cut(frame, event, function):
    if event == "c_call" and function.__name__ == "truncate":
        os.kill(os.getpid(), 9)
sys.setprofile(die_before_the_end_is_cut)
write_atomic(pathlib.Path(sys.argv[1]), b"new")"""
    assert subprocess.run([sys.executable, "-c", script, file], check=False).returncode == -9
    while len(list(project.iterdir())) > 2:
        time.sleep(0.02)
    assert file.read_bytes() == b"new"

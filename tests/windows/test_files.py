"""Changing files that are in use, or whose names differ only in case."""

import subprocess
from contextlib import contextmanager

from tests.lsp.test_going_back import slash
from tests.support.files import write
from tests.support.service import call, results_of

HOLD = """import mmap, sys, win32file
shared = win32file.CreateFile("shared.txt", win32file.GENERIC_READ, 3, None, win32file.OPEN_EXISTING, 0, None)
locked = win32file.CreateFile("locked.txt", win32file.GENERIC_READ, 1, None, win32file.OPEN_EXISTING, 0, None)
mapped = mmap.mmap((file := open("mapped.txt", "r+b")).fileno(), 0)
print("open", flush=True)
sys.stdin.readline()"""


@contextmanager
def another_program(windows):
    command = windows.wine.python(windows.project, "-c", HOLD)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        assert program.stdout.readline().strip() == b"open"
        try:
            yield
        finally:
            program.stdin.write(b"\n")


def listing(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_file_in_use_is_written_whole_or_left_with_the_reason(windows, project):
    names = ["shared.txt", "locked.txt", "mapped.txt"]
    write(project, dict.fromkeys(names, "one two\r\n"))
    with another_program(windows):
        written, *refused = windows.calls(
            *(call("Edit", file_path=name, old_string="one two", new_string="three") for name in names),
            call("Move", source="locked.txt", destination="moved.txt"),
            call("Delete", file_path="locked.txt"),
        )
    assert all("another program has it open" in result for result in refused), refused
    assert listing(project) == dict.fromkeys(names, b"one two\r\n") | {"shared.txt": b"three\r\n"}, written


async def test_a_move_that_changes_only_case_is_made_and_reverted(windows, project, service):
    before = {"readme.md": b"old\n", "src/a.py": b"a\n", "src/deep/b.py": b"b\n"}
    write(project, before)
    service.script(
        [
            call("Move", source="readme.md", destination="README.md"),
            call("Edit", file_path="readme.md", old_string="old", new_string="new"),
            call("Move", source="src", destination="Src"),
        ]
    )
    async with windows.editor() as editor:
        buffer = editor.open(project / "src/a.py", uri=windows.wine.uri(project / "src/a.py"))
        await editor.ask("Rename them")
        moved = {"README.md": b"new\n", "Src/a.py": b"a\n", "Src/deep/b.py": b"b\n"}
        assert listing(project) == moved, [results_of(request) for request in service.requests]
        report = await slash(editor, "/revert")
    assert listing(project) == before, report
    assert buffer.text == "a\n"


async def test_another_spelling_edits_the_open_buffer(windows, project, service):
    write(project, {"Docs/README.md": "saved\r\n"})
    service.script(
        call("Read", file_path=f"{windows.bash_root}/docs/readme.md"),
        call("Write", file_path="DOCS\\Readme.MD", content="rewritten\n"),
    )
    async with windows.editor() as editor:
        buffer = editor.open(project / "Docs/README.md", uri=windows.wine.uri(project / "docs/ReadMe.md"))
        editor.type(buffer, "typed\r\n")
        await editor.ask("Rewrite it")
    assert "typed" in results_of(service.requests[1])[-1]
    assert buffer.text == "rewritten\r\n", results_of(service.requests[2])
    assert listing(project) == {"Docs/README.md": b"saved\r\n"}


async def test_a_selection_in_a_diff_view_has_its_files_rules(windows, project, service):
    rules = '{"permissions": {"deny": ["Read(/private/**)"]}}'
    write(project, {"private/key.txt": "hunter2", ".claude/settings.json": rules})
    async with windows.editor() as editor:
        uri = windows.wine.uri(project / "private/key.txt").replace("file://", "git:")
        await editor.choose(editor.open(None, "hunter2", uri=uri), "Explain", "hunter2")
        await editor.until(lambda: editor.turns)
    assert service.requests and "hunter2" not in str(service.requests)

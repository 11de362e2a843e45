import os

import pytest

from lsp_agent.system.errors import UserError
from tests.support.files import write
from tests.workspace.bench import tree


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252", "shift_jis"])
async def test_only_the_edited_bytes_change(bench, project, encoding):
    word = "こんにちは世界" if encoding == "shift_jis" else "Größe für Äpfel"
    text = "\ufeff" * (encoding == "utf-16-be") + f"# {word}\r\nx = 1\ny = 2\r\nend"
    write(project, {"a": text.encode(encoding)})
    await bench.edit("a", f"{word}\nx = 1\ny", f"{word}!\nx = 1\nz")
    assert (project / "a").read_bytes() == text.replace(word, f"{word}!").replace("y", "z").encode(encoding)


async def test_an_edit_goes_to_the_buffer_and_not_the_disk(bench, project):
    bench.buffers[file := write(project, {"a": "a\nb\n"}) / "a"] = "a2\nb\n"
    await bench.edit("a", "b", "B")
    assert (bench.buffers[file], file.read_text()) == ("a2\nB\n", "a\nb\n")


async def test_an_edit_is_matched_when_it_is_applied(bench, project):
    write(project, {"a": "a\nb\n"})
    action = await bench.prepare("Edit", file_path="a", old_string="b", new_string="B")
    assert [change.after for change in await action.preview()] == ["a\nB\n"]
    write(project, {"a": "b\nb\n"})
    with pytest.raises(UserError, match="2 matches"):
        await action.run(None)
    write(project, {"a": "typed\nb\n"})
    await action.run(None)
    assert (project / "a").read_text() == "typed\nB\n"


async def test_replace_all_replaces_every_match(bench, project):
    write(project, {"a": "x\r\nx x\n"})
    await bench.edit("a", "x", "y\nz", replace_all=True)
    assert (project / "a").read_bytes() == b"y\r\nz\r\ny\nz y\nz\n"


async def test_an_amended_proposal_is_written_around_later_typing_and_told(bench, project):
    write(project, {"a": "a\r\nb\r\nc\r\n"})
    action = await bench.prepare("Edit", file_path="a", old_string="b", new_string="model")
    await action.preview()
    write(project, {"a": "a\r\nb\r\nc\r\ntyped\r\n"})
    outcome = await action.run("a\nuser\nc\n")
    assert (project / "a").read_bytes() == b"a\r\nuser\r\nc\r\ntyped\r\n"
    assert "amended" in outcome.text and "-model\n+user" in outcome.text


async def test_write_replaces_only_what_the_model_has_seen(bench, project):
    write(project, {"a": b"\xef\xbb\xbfone\r\ntwo\r\n"})
    await bench.edit("a", "two", "2")
    with pytest.raises(UserError, match="have not read it"):
        await bench.call("Write", file_path="a", content="new\n")
    await bench.call("Read", file_path="a")
    await bench.edit("a", "one", "1")
    await bench.call("Write", file_path="a", content="new\nlines\nhere\n")
    assert (project / "a").read_bytes() == b"\xef\xbb\xbfnew\r\nlines\r\nhere\r\n"
    bench.buffers[project / "a"] = "typed"
    with pytest.raises(UserError, match="changed since"):
        await bench.call("Write", file_path="a", content="again")


@pytest.mark.parametrize("name", ["pipe", "binary", "folder", "binary/below"])
async def test_write_leaves_what_is_not_text_alone(bench, project, name):
    write(project, {"binary": b"\0", "folder/a": ""})
    os.mkfifo(project / "pipe")
    before = tree(project)
    with pytest.raises(UserError):
        await bench.call("Write", file_path=name, content="x")
    assert tree(project) == before


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
async def test_a_read_only_file_is_not_edited(bench, project):
    (write(project, {"a": "1"}) / "a").chmod(0o444)
    with pytest.raises(UserError, match="read-only"):
        await bench.edit("a", "1", "2")


async def test_a_folder_moves_with_its_buffers_and_the_rules_see_each_file(bench, project):
    write(project, {"old/a": "1", "old/deep/.env": "2"})
    (project / "old/empty").mkdir()
    before, bench.buffers[project / "old/a"] = tree(project / "old"), "typed"
    action = await bench.prepare("Move", source="old", destination="new")
    assert project / "old/deep/.env" in action.call.reads and project / "new/deep/.env" in action.call.writes
    await action.run(None)
    assert (tree(project / "new"), bench.buffers) == (before, {project / "new/a": "typed"})
    assert not (project / "old").exists()


@pytest.mark.parametrize(
    ("source", "destination", "message"),
    [
        ("a", "d/b", "already exists"),
        ("a", "a", "Both paths name a"),
        ("d", "d/e", "inside"),
        ("x", "y", "exist"),
    ],
)
async def test_a_move_replaces_nothing(bench, project, source, destination, message):
    before = tree(write(project, {"a": "1", "d/b": "2"}))
    with pytest.raises(UserError, match=message):
        await bench.call("Move", source=source, destination=destination)
    assert tree(project) == before


async def test_delete_follows_no_link_and_can_be_rewound(bench, project):
    write(project, {"d/a": "1", "d/binary": b"\0", "kept/b": "2"})
    (project / "d/link").symlink_to("../kept")
    before = tree(project)
    action = await bench.prepare("Delete", file_path="d")
    assert [change.before for change in await action.preview()] == ["1", "", ""]
    await action.run(None)
    assert sorted(tree(project)) == ["kept", "kept/b"]
    await bench.rewind()
    assert tree(project) == before


async def test_the_project_itself_is_not_deleted(bench):
    with pytest.raises(UserError, match="whole project"):
        await bench.call("Delete", file_path=".")

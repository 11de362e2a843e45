"""Unsaved buffers, with a client that treats files as Zed does."""

import asyncio
import itertools
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.acp.buffers import Buffer, judged
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.system.folders import project_folder
from lsp_agent.system.text import decode
from tests.acp.client import FILES, Refused, rows
from tests.support.checks import create, edit
from tests.support.files import write
from tests.support.service import call, results_of, text_of

LINES = "one\ntwo\nthree\nfour\nfive\n"


class Buffers:
    """It gives LF, calls a missing file empty, saves at each write, and never reloads what is in `held`."""

    def __init__(self, client):
        self.held = {}
        self.written = []
        self.format = lambda text: text
        self.project = client.project
        client.handlers |= {"fs/read_text_file": self._read, "fs/write_text_file": self._write}

    def _read(self, params):
        if not (path := Path(params["path"])).is_relative_to(self.project):
            raise Refused(-32002, "Resource not found")
        on_disk = path.read_text(errors="replace") if path.exists() else ""
        return {"content": self.held.get(path.name, on_disk)}

    def _write(self, params):
        path = Path(params["path"])
        ends = "\r\n" if path.exists() and b"\r\n" in path.read_bytes() else "\n"
        path.write_text(self.format(params["content"]), newline=ends)
        self.held.pop(path.name, None)
        self.written.append((params["sessionId"], path.name))
        return {}


@pytest.fixture
async def zed(connect):
    client = await connect(name="zed", capabilities=FILES)
    client.buffers = Buffers(client)
    await client.new()
    await client.choose("mode", "acceptEdits")
    return client


def read(name):
    return call("Read", file_path=name)


async def test_unsaved_typing_survives_an_edit_and_its_revert(zed, service, project):
    file = write(project, {"a.txt": LINES.replace("\n", "\r\n")}) / "a.txt"
    zed.buffers.held["a.txt"] = f"typed\n{LINES}"
    service.script(read("a.txt"), edit("a.txt", "three", "THREE"), "Done.")
    assert "saved your unsaved changes in a.txt" in await zed.say("Go")
    assert "typed" in text_of(service.requests[1])
    assert file.read_bytes() == b"typed\r\none\r\ntwo\r\nTHREE\r\nfour\r\nfive\r\n"

    [copy] = (project_folder(project) / "overwritten").iterdir()
    assert copy.read_bytes() == LINES.replace("\n", "\r\n").encode()
    assert str(copy) in SecretCopies().current()

    zed.buffers.held["a.txt"] = file.read_text() + "later\n"
    await zed.say("/revert")
    assert file.read_bytes() == f"typed\n{LINES}later\n".replace("\n", "\r\n").encode()


async def test_the_chat_names_the_copy_of_lines_that_only_the_disk_had(zed, service, project):
    write(project, {"a.txt": f"{LINES}pulled\n"})
    zed.buffers.held["a.txt"] = f"typed\n{LINES}"
    service.script(read("a.txt"), edit("a.txt", "three", "THREE"))
    told = await zed.say("Go")
    [copy] = (project_folder(project) / "overwritten").iterdir()
    assert copy.name in told and "pulled" in copy.read_text()


async def test_edits_go_through_the_client_unless_that_would_change_other_bytes(zed, service, project):
    files = {
        "plain.txt": b"old\n",
        "bom.txt": b"\xef\xbb\xbfold\n",
        "latin.txt": "café crème\nold\n".encode("cp1252"),
        "mixed.txt": b"a\r\nb\nold\r\n",
    }
    write(project, files)
    first, _ = zed.session, await zed.new()
    edits = [edit(name, "old", "new") for name in files]
    creations = [create("sub/made.txt", "made\n"), create("made.bat", "a\r\nb\r\n")]
    service.script([*map(read, files), read("__missing__.txt")], [*edits, *creations], "Done.")
    await zed.say("Go", session=first)

    [missing] = [row for row in rows(zed.turn) if r"\_\_missing\_\_.txt" in row["title"]]
    assert missing["status"] == "failed"
    assert zed.buffers.written == [(first, "plain.txt"), (first, "made.txt"), (first, "made.bat")]
    for name, data in files.items():
        assert (project / name).read_bytes() == data.replace(b"old", b"new")
    assert (project / "made.bat").read_bytes() == b"a\r\nb\r\n"


async def test_a_revert_takes_back_what_the_client_formatted_too(zed, service, project):
    file = write(project, {"a.txt": "untidy  \nold"}) / "a.txt"
    zed.buffers.format = lambda text: text.replace("  \n", "\n") + "\n"
    service.script(read("a.txt"), edit("a.txt", "old", "new"), "Done.")
    await zed.say("Go")
    assert file.read_text() == "untidy\nnew\n"
    await zed.say("/revert")
    assert file.read_text() == "untidy  \nold"


async def test_an_old_buffer_never_overwrites_a_commands_work(zed, service, project):
    write(project, {"seen.txt": LINES, "unseen.txt": LINES})
    zed.buffers.held = {"seen.txt": LINES, "unseen.txt": LINES}
    zed.answers = ["allow"]
    service.script(
        read("seen.txt"),
        call("Bash", command="echo six | tee -a seen.txt unseen.txt"),
        [read("seen.txt"), read("unseen.txt")],
        [edit("seen.txt", "one", "ONE"), edit("unseen.txt", "one", "ONE")],
        "Done.",
    )
    await zed.say("Go")
    assert all("six" in result for result in results_of(service.requests[-2]))
    assert (project / "seen.txt").read_text() == LINES.replace("one", "ONE") + "six\n"
    assert (project / "unseen.txt").read_text() == LINES + "six\n"
    assert "save or reload" in results_of(service.requests[-1])[1] and not zed.buffers.written


async def test_a_file_that_changes_while_its_buffer_is_fetched_is_not_overwritten(zed, service, project):
    file = write(project, {"a.txt": LINES}) / "a.txt"
    service.script(read("a.txt"), "Done.")
    await zed.say("Go")
    reading, counts = zed.handlers["fs/read_text_file"], itertools.count()

    def read_then_change(params):
        answer = reading(params)
        if (count := next(counts)) < 3:
            file.write_text(file.read_text() + f"other {count}\n")
        return answer

    zed.handlers["fs/read_text_file"] = read_then_change
    service.script(edit("a.txt", "one", "ONE"), "Done.")
    await zed.say("Go")
    assert file.read_text() == LINES.replace("one", "ONE") + "other 0\nother 1\nother 2\n"


async def test_what_would_leave_typing_behind_is_refused_or_saves_first(zed, service, project):
    write(project, {"bom.txt": b"\xef\xbb\xbfold\n", "a.txt": LINES})
    zed.buffers.held = {"bom.txt": "old\ntyped\n", "a.txt": f"{LINES}typed\n"}
    zed.answers = ["allow", "allow", "allow"]  # The move, the command, and saving before it.
    service.script(
        read("bom.txt"),
        edit("bom.txt", "old", "new"),
        call("Move", source="a.txt", destination="b.txt"),
        call("Bash", command="sh -c 'cp a.txt copy.txt'"),
        "Done.",
    )
    await zed.say("Go")
    assert all("save it first" in results_of(request)[0] for request in service.requests[2:4])
    assert (project / "bom.txt").read_bytes() == b"\xef\xbb\xbfold\n"
    assert (project / "copy.txt").read_text() == f"{LINES}typed\n"


async def test_a_project_behind_a_link_keeps_the_clients_paths(zed, service, project, tmp_path):
    (link := tmp_path / "link").symlink_to(write(project, {"a.txt": LINES}))
    zed.buffers.project, zed.buffers.held = link, {"a.txt": f"typed\n{LINES}"}
    await zed.request("session/close", sessionId=zed.session)
    await zed.new(cwd=str(link))
    await zed.say("See", {"type": "resource_link", "name": "a.txt", "uri": (link / "a.txt").as_uri()})
    assert "typed" in text_of(service.requests[-1])


async def test_another_clients_file_methods_are_not_used(connect, service, project):
    client = await connect(name="CodeCompanion.nvim", capabilities=FILES)
    file = write(project, {"a.txt": b"old\r\n"}) / "a.txt"
    service.script(read("a.txt"), edit("a.txt", "old", "new"), "Done.")
    client.answers = ["allow"]
    await client.new()
    await client.say("Go")
    assert file.read_bytes() == b"new\r\n"
    assert not client.asked("fs/read_text_file") + client.asked("fs/write_text_file")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["type", "save", "reload", "command"]), st.integers(0, 9)), max_size=8)
)
def test_a_buffer_counts_as_unsaved_only_if_it_has_all_that_is_on_disk(steps):
    disk, buffer = LINES.splitlines(), LINES.splitlines()
    known = Buffer("clean", LINES, LINES)
    for number, (step, place) in enumerate(steps):
        if step in ("type", "command"):
            (buffer if step == "type" else disk).insert(place, f"{step} {number}")
        else:
            disk, buffer = (buffer[:], buffer) if step == "save" else (disk, disk[:])
        known = judged("\n".join([*buffer, ""]), decode("\r\n".join([*disk, ""]).encode()), known, False)
        assert known.state != "unsaved" or set(disk) <= set(buffer)
        assert (known.state == "clean") == (disk == buffer)


@pytest.mark.parametrize("ending", ["cancel", "close"])
async def test_an_edit_that_the_client_saved_without_answering_can_be_reverted(
    zed, connect, service, project, ending
):
    file = write(project, {"a.txt": LINES}) / "a.txt"
    saving = zed.handlers["fs/write_text_file"]
    zed.handlers["fs/write_text_file"] = lambda params: saving(params) or None
    zed.buffers.held["a.txt"] = f"typed\n{LINES}"
    service.script(read("a.txt"), edit("a.txt", "two", "TWO"))
    turn = asyncio.create_task(zed.prompt("Go"))
    await zed.until(lambda: zed.buffers.written)
    if ending == "cancel":
        zed.notify("session/cancel", sessionId=zed.session)
        assert await turn == "cancelled"
    await zed.close()
    await asyncio.gather(turn, return_exceptions=True)

    client = await connect()
    await client.load(zed.session)
    await client.say("/revert")
    assert file.read_text() == f"typed\n{LINES}"

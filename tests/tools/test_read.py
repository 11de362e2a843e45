import base64
import io
import os
import tracemalloc

import pytest
from PIL import Image

from lsp_agent.system.errors import UserError
from tests.support.files import write


async def test_an_ordinary_file_arrives_whole(bench, project):
    lines = [f"{n:024}" for n in range(2000)]
    write(project, {"a": "\n".join(lines) + "\n", "wide": "x" * 50_000})
    assert await bench.text("Read", file_path="a") == "\n".join(f"{n + 1}\t{n:024}" for n in range(2000))
    assert await bench.text("Read", file_path="wide") == "1\t" + "x" * 50_000


async def test_a_long_file_comes_in_pages_that_fit_and_miss_nothing(bench, project):
    write(project, {"a": "".join(f"猫 {n}\n" for n in range(1, 3001))})
    bench.result_bytes, lines, note = 4000, [], "offset=1."
    while "offset=" in note:
        page = await bench.text("Read", file_path="a", offset=int(note.split("offset=")[1].rstrip(".]")))
        assert len(page.encode()) <= 4000
        lines += [line for line in page.split("\n") if "\t" in line]
        note = page.split("\n")[-1]
    assert lines == [f"{n}\t猫 {n}" for n in range(1, 3001)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
async def test_a_file_reads_the_same_however_it_was_saved(bench, project, encoding, ending):
    write(project, {"a": f"# Größe für Äpfel{ending}x = 1{ending}".encode(encoding)})
    lines = (await bench.text("Read", file_path="a")).split("\n")
    assert lines[:2] == ["1\t# Größe für Äpfel", "2\tx = 1"]
    assert ("Not UTF-8" in lines[-1]) == (encoding == "cp1252")


async def test_the_buffer_is_read_and_not_the_disk(bench, project):
    bench.buffers[write(project, {"a": "disk"}) / "a"] = "typed"
    assert await bench.text("Read", file_path=str(project / "a")) == "1\ttyped"


@pytest.mark.parametrize("size", [3_000_000, 20_000_000])
async def test_a_one_line_bundle_is_cut_and_says_so(bench, project, size):
    write(project, {"app.js": "x" * size})
    text = await bench.text("Read", file_path="app.js")
    assert len(text) <= bench.result_bytes and "cut" in text


async def test_a_2_gb_log_is_read_in_little_memory(bench, project):
    write(project, {"log": "".join(f"event {n}\n" for n in range(1, 500_000))})
    os.truncate(project / "log", 2 << 30)
    tracemalloc.start()
    text = await bench.text("Read", file_path="log", offset=200_000, limit=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.startswith("200000\tevent 200000\n200001\tevent 200001\n[Lines 200,000 to 200,001 of a 2 GiB")
    assert peak < 50 << 20
    with pytest.raises(UserError, match="too large"):
        await bench.edit("log", "event 1\n", "")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("binary", "binary file"),
        ("pipe", "not a regular file"),
        (".", "is a folder"),
        ("loop", "Cannot read"),
        ("order.py", "Did you mean orders.py"),
        ("orders.py/x", "does not exist"),
        ("broken.png", "not an image"),
        ("a\0b", "not a path"),
    ],
)
async def test_what_cannot_be_read_is_refused_with_the_cause(bench, project, name, message):
    write(project, {"binary": bytes(range(256)), "orders.py": "", "broken.png": b"\x89PNG\r\n\x1a\n"})
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to("loop")
    with pytest.raises(UserError, match=message):
        await bench.call("Read", file_path=name)


@pytest.mark.parametrize(
    ("name", "kind", "size", "media_type", "sent"),
    [
        ("small.png", "PNG", (20, 10), "image/png", (20, 10)),
        ("misnamed.png", "JPEG", (20, 10), "image/jpeg", (20, 10)),
        ("old.bmp", "BMP", (20, 10), "image/png", (20, 10)),
        ("wide.png", "PNG", (9408, 60), "image/png", (1568, 10)),
    ],
)
async def test_an_image_is_sent_in_a_form_that_the_service_takes(
    bench, project, name, kind, size, media_type, sent
):
    Image.new("RGB", size, "red").save(project / name, kind)
    [block] = (await bench.call("Read", file_path=name)).images
    image = Image.open(io.BytesIO(base64.b64decode(block["source"]["data"])))
    assert (block["source"]["media_type"], image.get_format_mimetype(), image.size) == (
        media_type,
        media_type,
        sent,
    )

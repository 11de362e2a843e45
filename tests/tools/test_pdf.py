import io
import random

import pytest
from PIL import Image

from lsp_agent.system.errors import UserError
from lsp_agent.tools import pdf
from tests.support.files import write


def document(pages, trailer=""):
    """With a line of text on each page. Readers rebuild the missing table of offsets."""
    kids = " ".join(f"{3 + 2 * at} 0 R" for at in range(pages))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {pages}>>"]
    font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for at in range(pages):
        text = f"BT /F 12 Tf 20 50 Td (Words {at + 1}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]{font}/Contents {4 + 2 * at} 0 R>>",
            f"<</Length {len(text)}>>\nstream\n{text}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R{trailer}>>\n%%EOF\n".encode()


async def test_pages_come_as_text_and_one_alone_also_as_an_image(bench, project):
    write(project, {"a.pdf": document(12)})
    outcome = await bench.call("Read", file_path="a.pdf")
    assert outcome.text.endswith('[Page 10 of 12]\nWords 10\n[For more, use pages="11-12".]')
    assert not outcome.images and not outcome.seen
    text = await bench.text("Read", file_path="a.pdf", pages="2, 12-40")
    assert text == "[Page 2 of 12]\nWords 2\n[Page 12 of 12]\nWords 12"
    outcome = await bench.call("Read", file_path="a.pdf", pages="3")
    assert outcome.text == "[Page 3 of 12: image 1]\nWords 3" and len(outcome.images) == 1


@pytest.mark.parametrize(("budget", "count"), [(64_000, 10), (10_000, 2)])
async def test_scanned_pages_come_as_images_as_far_as_they_fit(bench, project, budget, count):
    page, out = Image.new("L", (100, 10), "grey"), io.BytesIO()
    page.save(out, "PDF", save_all=True, append_images=[page] * 11)
    write(project, {"a.pdf": out.getvalue()})
    bench.result_bytes = budget
    outcome = await bench.call("Read", file_path="a.pdf", pages="1-12")
    assert len(outcome.images) == count and f'pages="{count + 1}-12"' in outcome.text


LOCK = f"/ID[<00><00>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>"


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (document(1, LOCK), {}, "needs a password"),
        (b"", {}, "damaged"),
        (b"%PDF-1.4\n" + random.Random(1).randbytes(5000), {}, "damaged"),
        (document(2), {"pages": "3"}, "has 2"),
        (document(2), {"pages": "2-1"}, "pages cannot be"),
        (document(2), {"pages": "0"}, "pages cannot be"),
        (document(2), {"offset": 2}, "read by pages"),
    ],
    ids=range(7),
)
async def test_what_cannot_be_read_says_why(bench, project, content, arguments, message):
    write(project, {"a.pdf": content})
    with pytest.raises(UserError, match=message):
        await bench.call("Read", file_path="a.pdf", **arguments)


@pytest.mark.parametrize(
    ("script", "seconds", "message"),
    [("import signal; signal.pause()", 0, "could not be read in"), ("import os; os._exit(9)", 30, "failed")],
)
async def test_a_reader_that_hangs_or_dies_is_an_error(bench, project, monkeypatch, script, seconds, message):
    write(project, {"a.pdf": document(1), "worker.py": script})
    monkeypatch.setattr(pdf, "_WORKER", project / "worker.py")
    monkeypatch.setattr(pdf, "SECONDS", seconds)
    with pytest.raises(UserError, match=message):
        await bench.call("Read", file_path="a.pdf")

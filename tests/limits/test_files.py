"""Files and searches."""

import base64
import io
import os
import shutil

from PIL import Image

from tests.support.cap import MIB, sparse
from tests.support.files import write
from tests.support.service import call, results_of
from tests.tools.test_notebooks import cell, plot, saved, stream
from tests.tools.test_pdf import document


def test_text_files(results, project):
    sparse(project / "huge.log", 2048 * MIB, b"a line of the log\n" * 100_000)
    write(project, {"bundle.js": "var a=1;" * MIB, "short.txt": "x\n" * 2500})
    write(project, {"wide.txt": ("x" * 5000 + "\n") * 100})
    log, far, edit, overwrite, bundle, short, wide = results(
        call("Read", file_path="huge.log"),
        call("Read", file_path="huge.log", offset=200_000),
        call("Edit", file_path="huge.log", old_string="a", new_string="b"),
        call("Write", file_path="huge.log", content="b"),
        call("Read", file_path="bundle.js"),
        call("Read", file_path="short.txt"),
        call("Read", file_path="wide.txt"),
    )
    assert "the rest is cut" in log
    assert "first 256 MiB" in far
    assert "16 MiB" in edit
    assert "16 MiB" in overwrite
    assert "characters of this line cut" in bundle
    assert "offset=2001" in short
    assert "3,000 characters of this line cut" in wide
    assert "offset=" in wide
    assert len(wide) <= 80_000


def test_outlines(results, project):
    classes = "".join(f"class C{n}:\n    def go(self): ...\n" for n in range(5000))
    write(project, {"many.py": classes, "huge.py": classes * 30, "deep.js": "a = " + "[" * 500_000})
    many, huge, deep = results(
        call("Read", file_path="many.py"),
        call("Read", file_path="huge.py", symbol="C1"),
        call("Read", file_path="deep.js", symbol="b"),
    )
    outline = many.partition("symbol:]\n")[2]
    assert (
        outline.startswith("C1000 2001-2002") and outline.endswith("Grep can find") and len(outline) <= 6000
    )
    assert "Use Grep" in huge and "Use Grep" in deep


def test_notebooks_and_pdfs(results, project, service):
    sparse(project / "huge.ipynb", 257 * MIB)
    sparse(project / "huge.pdf", 129 * MIB)
    cells = [cell("a", "plot()", *[plot()] * 11), cell("b", "log()", stream("x" * 100 * MIB))]
    write(project, {"large.ipynb": saved(*cells), "long.pdf": document(101)})
    huge, large, edit, huge_pdf, long = results(
        call("Read", file_path="huge.ipynb"),
        call("Read", file_path="large.ipynb"),
        call("NotebookEdit", notebook_path="large.ipynb", cell_id="a", new_source=""),
        call("Read", file_path="huge.pdf"),
        call("Read", file_path="long.pdf", pages="1-"),
    )
    assert "256 MiB" in huge and "16 MiB" in edit and "128 MiB" in huge_pdf
    assert "[image 10]\n[one more image, not shown]" in large and "characters cut" in large
    assert len(large) < 3000 and 'pages="101-101"' in long


def test_images(results, project, service):
    sparse(project / "huge.png", 33 * MIB)
    Image.new("1", (9000, 9000)).save(project / "vast.png")
    Image.new("RGB", (8000, 8000)).save(project / "largest.png", compress_level=1)
    copies = [shutil.copy(project / "largest.png", project / f"copy{n}.png") for n in range(4)]
    heavy, vast, _ = results(
        call("Read", file_path="huge.png"),
        call("Read", file_path="vast.png"),
        [call("Read", file_path=str(copy)) for copy in copies],
    )
    assert "32 MiB" in heavy
    assert "64,000,000" in vast
    assert all("scaled down" in text for text in results_of(service.requests[-1]))
    for result in service.requests[-1]["messages"][-1]["content"]:
        (image,) = (block for block in result["content"] if block["type"] == "image")
        assert Image.open(io.BytesIO(base64.b64decode(image["source"]["data"]))).size == (1568, 1568)


def test_searches_and_folders(results, project):
    write(project, {f"many/{n}.txt": "needle\n" * 2 for n in range(1100)})
    write(project, {"one.txt": "before\n" * 200 + "needle" + "x" * 5000 + "\n" + "after\n" * 200})
    os.utime(project / "many/0.txt", (0, 0))
    os.utime(project / "many/500.txt", (2**32, 2**32))
    grep = {"pattern": "needle", "output_mode": "content"}
    globbed, grepped, raised, around, moved, deleted = results(
        call("Glob", pattern="many/*"),
        call("Grep", **grep, path="many"),
        call("Grep", **grep, path="many", head_limit=1_000_000),
        call("Grep", **grep, path="one.txt", head_limit=1000, **{"-C": 1000}),
        call("Move", source="many", destination="elsewhere"),
        call("Delete", file_path="many"),
    )
    assert globbed.count(".txt") == grepped.count("needle") == 200
    assert globbed.startswith("many/500.txt")
    assert "many/0.txt" not in globbed
    assert raised.count("needle") == 2000
    assert around.count("before") == around.count("after") == 150
    assert "x" * 494 in around
    assert "x" * 495 not in around
    assert "1,000" in moved
    assert "1,000" in deleted


def test_more_file_names_than_a_search_or_a_checkpoint_holds(converse, project, service):
    deep = project.joinpath(*["d" * 250] * 14)
    deep.mkdir(parents=True)
    folder = os.open(deep, os.O_RDONLY)
    for n in range(18_000):
        os.close(os.open(f"{n:0250}", os.O_CREAT, dir_fd=folder))
    os.close(folder)
    service.script(call("Glob", pattern="*"), call("Bash", command="touch made"))
    (_, rewound), _ = converse("Go", "/rewind 1")
    assert "64 MiB" in results_of(service.requests[1])[0]
    assert "64 MiB" in rewound
    assert (project / "made").exists()

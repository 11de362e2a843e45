import base64
import io
import json
import os
import random

import pytest
from PIL import Image

from lsp_agent.system.errors import UserError
from lsp_agent.tools.notebook import Notebook
from tests.support.files import write


def plot(side=40):
    out = io.BytesIO()
    Image.frombytes("RGB", (side, side), os.urandom(side * side * 3)).save(out, "PNG")
    data = {"image/png": base64.b64encode(out.getvalue()).decode(), "text/plain": ["<Figure size 6x4>"]}
    return {"output_type": "display_data", "metadata": {}, "data": data}


def cell(name, source, *outputs, kind="code"):
    own = {"execution_count": 1 if outputs else None, "outputs": list(outputs)} if kind == "code" else {}
    return {"cell_type": kind, "id": name, "metadata": {}, "source": source.splitlines(True), **own}


def saved(*cells, minor=5, indent=1):
    """As Jupyter writes it."""
    data = {"cells": cells, "metadata": {"title": "Größe"}, "nbformat": 4, "nbformat_minor": minor}
    separators = None if indent else (",", ":")
    return json.dumps(data, indent=indent, sort_keys=True, ensure_ascii=False, separators=separators) + "\n"


def stream(text):
    return {"output_type": "stream", "name": "stdout", "text": text.splitlines(True)}


TITLE, CODE = cell("t", "# Title", kind="markdown"), cell("c", 'a = "x"\nprint(a)', stream("x\n"))


@pytest.fixture
async def file(bench, project):
    write(project, {"n.ipynb": saved(TITLE, CODE)})
    await bench.call("Read", file_path="n.ipynb")
    return project / "n.ipynb"


async def change(bench, **arguments):
    return await bench.text("NotebookEdit", notebook_path="n.ipynb", **arguments)


@pytest.mark.parametrize("side", [40, 1500])
async def test_cells_come_with_output_and_images_whatever_the_files_size(bench, project, side):
    error = {"output_type": "error", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 1"]}
    plots = cell("p", "plot()", stream("1%\r100%\n"), plot(side), plot(side), error)
    write(project, {"n.ipynb": saved(TITLE, plots)})
    outcome = await bench.call("Read", file_path="n.ipynb")
    assert outcome.text == (
        '<cell id="t" markdown>\n# Title\n<cell id="p" code>\nplot()\n'
        "<output>\n100%\n[image 1]\n[image 2]\nKeyError: 1"
    )
    assert len(outcome.images) == 2


async def test_a_long_notebook_comes_in_pages_of_cells(bench, project):
    cells = [cell(f"c{n}", "plot()", plot(), stream("row\n" * 2000)) for n in range(15)]
    write(project, {"n.ipynb": saved(*cells)})
    outcome = await bench.call("Read", file_path="n.ipynb")
    assert len(outcome.images) == 10 and outcome.text.endswith("of 15. For more, use offset=11.]")
    with pytest.raises(UserError, match="only part"):
        await bench.call("Write", file_path="n.ipynb", content=saved())
    assert (await bench.text("Read", file_path="n.ipynb", symbol="c14")).count("row") == 2000


async def test_a_broken_notebook_is_text_to_repair(bench, project):
    write(project, {"n.ipynb": "<<<<<<< HEAD\n" + saved(TITLE)})
    text = await bench.text("Read", file_path="n.ipynb")
    assert text.startswith("1\t<<<<<<< HEAD") and "not valid JSON" in text
    with pytest.raises(UserError, match="Use Edit"):
        await change(bench, cell_id="t", new_source="")
    await bench.edit("n.ipynb", "<<<<<<< HEAD\n", "")
    assert (project / "n.ipynb").read_text() == saved(TITLE)


@pytest.mark.parametrize(("indent", "newline"), [(1, "\n"), (2, "\r\n"), ("\t", "\n"), (None, "\n")])
def test_changes_give_the_bytes_that_jupyter_would_write(indent, newline):
    chance, cells = random.Random(1), []
    text = saved(indent=indent).replace("\n", newline)
    for step in range(200):
        notebook, at = Notebook(text), chance.randrange(len(cells) or 1)
        source = "".join(chance.choices(["a", "\n", '"', "]", "},", "猫", "\\"], k=chance.randrange(6)))
        kind, action = chance.choice(["code", "markdown"]), chance.randrange(3) if cells else 0
        if action == 0:
            at = chance.randint(0, len(cells))
            text = notebook.with_new_cell(at, source, kind, f"c{step}")
            cells.insert(at, cell(f"c{step}", source, kind=kind))
        elif action == 1:
            text, cells[at] = (
                notebook.with_sources({at: source}, kind),
                cell(cells[at]["id"], source, kind=kind),
            )
        else:
            text = notebook.without(at)
            del cells[at]
        assert text == saved(*cells, indent=indent).replace("\n", newline)


async def test_a_replaced_cell_loses_its_output_and_nothing_else_changes(bench, file):
    def odd(text):
        return text.replace('"metadata": {}', '"metadata": {"z":1E5, "a":"\\u00e9"}')

    file.write_text(odd(saved(TITLE, CODE)))
    await bench.call("Read", file_path="n.ipynb")
    assert (
        await change(bench, cell_id="c", new_source="b") == "Edited n.ipynb. The cell's output was cleared."
    )
    assert file.read_text() == odd(saved(TITLE, cell("c", "b")))
    await bench.revert()
    assert file.read_text() == odd(saved(TITLE, CODE))


async def test_a_new_cell_has_the_id_of_its_preview(bench, file):
    arguments = {"notebook_path": "n.ipynb", "edit_mode": "insert", "cell_id": "t", "new_source": "b"}
    action = await bench.prepare("NotebookEdit", **arguments)
    [preview] = await action.preview()
    new = (await action.run(None)).text.split()[-1].rstrip(".")
    assert file.read_text() == preview.after == saved(TITLE, cell(new, "b"), CODE)


async def test_an_older_notebook_gets_no_ids(bench, project):
    old = [
        {key: value for key, value in each.items() if key != "id"} for each in (TITLE, CODE, cell("", "b"))
    ]
    write(project, {"n.ipynb": saved(*old[:2], minor=4)})
    assert '<cell id="cell-1" code>' in await bench.text("Read", file_path="n.ipynb")
    assert "is cell-0. The later cells' ids went up" in await change(
        bench, edit_mode="insert", new_source="b"
    )
    await bench.call("Read", file_path="n.ipynb")
    await change(bench, edit_mode="delete", cell_id="cell-1")
    assert (project / "n.ipynb").read_text() == saved(old[2], old[1], minor=4)


async def test_a_cell_that_changed_since_it_was_read_is_not_replaced(bench, file):
    with pytest.raises(UserError, match="The ids are: t, c"):
        await change(bench, cell_id="x", new_source="")
    file.write_text(typed := saved(TITLE, cell("c", "the user's")))
    with pytest.raises(UserError, match="Read it first"):
        await change(bench, cell_id="c", new_source="b")
    assert file.read_text() == typed


async def test_edit_matches_a_cells_source_as_read_shows_it(bench, file):
    assert "Changed cells: c. Their output was cleared." in await bench.edit(
        "n.ipynb", '"x"\nprint', '"y"\nlog'
    )
    assert file.read_text() == saved(TITLE, cell("c", 'a = "y"\nlog(a)'))
    with pytest.raises(UserError, match="in the cells t, c"):
        await bench.edit("n.ipynb", "l", "L")
    await bench.edit("n.ipynb", "l", "L", replace_all=True)
    assert file.read_text() == saved(cell("t", "# TitLe", kind="markdown"), cell("c", 'a = "y"\nLog(a)'))
    assert "matched the JSON" in await bench.edit("n.ipynb", "Größe", "Size")
    with pytest.raises(UserError, match="in no cell"):
        await bench.edit("n.ipynb", "absent", "")


async def test_write_and_edit_never_leave_a_broken_notebook(bench, file):
    with pytest.raises(UserError, match="would not be a notebook"):
        await bench.call("Write", file_path="n.ipynb", content="print(1)")
    with pytest.raises(UserError, match="would not be a notebook"):
        await bench.edit("n.ipynb", '"nbformat": 4,', '"nbformat": 4')
    await bench.call("Write", file_path="n.ipynb", content=saved(CODE))
    assert file.read_text() == saved(CODE)


@pytest.mark.parametrize("how", [{"new_source": "x"}, {"edit_mode": "delete"}])
async def test_only_a_cell_that_was_read_is_replaced_or_deleted(bench, project, how):
    write(project, {"n.ipynb": saved(*(cell(name, name) for name in "abcd"))})
    for name in "bc":
        await bench.call("Read", file_path="n.ipynb", symbol=name)
    await change(bench, cell_id="a", edit_mode="insert", new_source="new")
    for name in "bc":
        await change(bench, cell_id=name, **how)
    for name in "ad":
        with pytest.raises(UserError, match="have not read the cell"):
            await change(bench, cell_id=name, **how)


@pytest.mark.parametrize("first", [{"edit_mode": "delete"}, {"edit_mode": "insert", "new_source": "new"}])
async def test_an_id_that_has_moved_to_another_cell_is_refused(bench, project, first):
    cells = [{key: value for key, value in cell("", name).items() if key != "id"} for name in "abcde"]
    write(project, {"n.ipynb": saved(*cells, minor=4)})
    await bench.call("Read", file_path="n.ipynb")
    await change(bench, cell_id="cell-1", **first)
    await change(bench, cell_id="cell-0", new_source="A")
    with pytest.raises(UserError, match="have not read the cell"):
        await change(bench, cell_id="cell-3", edit_mode="delete")
    await bench.call("Read", file_path="n.ipynb")
    await change(bench, cell_id="cell-3", edit_mode="delete")

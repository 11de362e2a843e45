import pytest

from lsp_agent.api.files import TextChange
from lsp_agent.system.errors import UserError
from lsp_agent.workspace.protocol import Place, Problem
from tests.support.files import write


class WordServer:
    """Objects to the word "bad", and finds names by their spelling."""

    can_navigate = can_check = True

    def __init__(self, root):
        self.root = root
        self.silent_on = lambda text: False

    def _lines(self, word, paths):
        numbered = ((path, enumerate(path.read_text().split("\n"), 1)) for path in paths)
        return [(path, number) for path, lines in numbered for number, line in lines if word in line]

    async def problems(self, path, dependent=False):
        if self.silent_on(path.read_text()):
            return None
        return [Problem(line, "Bad word", "words") for _, line in self._lines("bad", [path])]

    async def find(self, what, path, line, name):
        return [Place(*found) for found in self._lines(name, sorted(self.root.iterdir()))]

    async def rename(self, path, line, name, new_name):
        texts = {path: path.read_text() for path in sorted(self.root.iterdir())}
        return [TextChange(path, text, text.replace(name, new_name)) for path, text in texts.items()]


@pytest.fixture
def server(bench, project):
    write(project, {"a": "top\nbad old\ntotal\n", "b": "  print(total)\nend\n"})
    bench.workspace.languages = WordServer(project)
    return bench.workspace.languages


async def test_only_new_errors_are_reported_though_old_ones_move(bench, server):
    assert await bench.edit("a", "top", "bad new\nmore") == "Edited a.\nNew errors:\na:1: Bad word (words)"
    assert await bench.edit("a", "bad old", "\nbad still") == "Edited a.\nNo new errors in this file."


async def test_errors_are_capped(bench, server):
    lines = (await bench.text("Write", file_path="c", content="bad\n" * 50)).split("\n")
    assert len(lines) == 13 and lines[-1] == "… and 40 more"


async def test_not_checked_is_never_called_free_of_errors(bench, server):
    server.silent_on = lambda text: "slow" in text
    assert await bench.edit("a", "top", "slow") == "Edited a.\nNot checked by a language server: a."
    assert "may be older than this edit:\na:2: Bad word" in await bench.edit("a", "slow", "top")


async def test_references_come_with_their_lines_from_files_that_may_be_read(bench, server):
    arguments = {"operation": "references", "file_path": "a", "line": 3, "name": "total"}
    assert await bench.text("Navigate", **arguments) == "a:3: total\nb:1: print(total)"
    bench.readable = lambda path: path.name != "b"
    assert await bench.text("Navigate", **arguments) == "a:3: total"


async def test_a_rename_is_ordinary_edits_and_all_or_nothing(bench, project, server):
    action = await bench.prepare(
        "Navigate", operation="rename", file_path="a", line=3, name="total", new_name="bad"
    )
    assert action.call.writes == (project / "a", project / "b") and len(await action.preview()) == 2
    write(project, {"b": "  print(total + 1)\nend\n"})
    with pytest.raises(UserError, match="changed meanwhile"):
        await action.run(None)
    assert bench.changes == []
    write(project, {"b": "  print(total)\ntyped\n"})
    assert "New errors:\na:3: Bad word (words)\nb:1:" in (await action.run(None)).text
    assert (project / "b").read_text() == "  print(bad)\ntyped\n"


async def test_with_no_editor_navigate_says_what_to_use(bench):
    with pytest.raises(UserError, match="Use Grep"):
        await bench.call("Navigate", operation="symbols", name="total")

"""A Jupyter notebook's text, and changes to its cells that leave every other character as it was."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from lsp_agent.system.errors import UserError
from lsp_agent.system.json import Json
from lsp_agent.system.languages import is_notebook
from lsp_agent.workspace.edits import NotFound, flatten, replace

Span = tuple[int, int]

IDS_LISTED = 30
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def joined(value: object) -> str:
    """Notebooks hold text as a string or as a list of lines."""
    return "".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


class NotANotebook(UserError):
    pass


class Notebook:
    def __init__(self, text: str) -> None:
        try:
            self.data: Json = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise NotANotebook(f"it is not valid JSON ({error})") from None
        cells = self.data.get("cells") if isinstance(self.data, dict) else None
        if not isinstance(cells, list):
            raise NotANotebook("it has no list of cells, as format 4 does")
        if not all(isinstance(cell, dict) and {"cell_type", "source"} <= cell.keys() for cell in cells):
            raise NotANotebook("a cell lacks cell_type or source")
        self.text = text
        self.cells: list[Json] = cells
        own = [cell.get("id") for cell in cells]
        self.has_ids = all(isinstance(each, str) for each in own) and len(set(own)) == len(own)
        self.ids = [str(each) if self.has_ids else f"cell-{at}" for at, each in enumerate(own)]
        layout = re.match(r"\s*\{(\r?\n)([ \t]*)", text)
        self._newline, self._indent = (layout[1], layout[2]) if layout else ("", "")

    def index(self, cell_id: str) -> int:
        if cell_id in self.ids:
            return self.ids.index(cell_id)
        more = ", …" if len(self.ids) > IDS_LISTED else ""
        ids = ", ".join(self.ids[:IDS_LISTED]) or "none"
        raise UserError(f"No cell has the id {cell_id[:100]!r}. The ids are: {ids}{more}.")

    def with_sources(self, sources: Mapping[int, str], kind: str | None = None) -> str:
        """By the cell's index. A code cell loses its output, which the new source did not produce."""
        pieces, done, spans = [], 0, self._spans()[1]
        for at, source in sorted(sources.items()):
            for (start, end), new in self._replacements(self.cells[at], spans[at], source, kind):
                pieces += [self.text[done:start], new]
                done = end
        return "".join(pieces) + self.text[done:]

    def _replacements(self, cell: Json, span: Span, source: str, kind: str | None) -> list[tuple[Span, str]]:
        kind = kind or cell["cell_type"]
        if (kind, source) == (cell["cell_type"], joined(cell["source"])):
            return []
        new = _content(kind, source)
        if kind != cell["cell_type"] or not new.keys() <= cell.keys():
            lost = ("attachments",) if kind == "code" else ("outputs", "execution_count")
            whole = {key: value for key, value in sorted((cell | new).items()) if key not in lost}
            return [(span, self._dumped(whole, 2))]
        members = self._members(span[0])
        return sorted((members[key], self._dumped(value, 3)) for key, value in new.items())

    def with_new_cell(self, at: int, source: str, kind: str, cell_id: str) -> str:
        minor = self.data.get("nbformat_minor")
        named = {"id": cell_id} if isinstance(minor, int) and minor >= 5 else {}
        cell: Json = dict(sorted((_content(kind, source) | named | {"metadata": {}}).items()))
        text, ((start, end), spans) = self.text, self._spans()
        if not spans:
            return text[:start] + self._dumped([cell], 1) + text[end:]
        new, comma = self._dumped(cell, 2), f",{self._newline}{self._indent * 2}"
        place = spans[at - 1][1] if at else spans[0][0]
        return text[:place] + (comma + new if at else new + comma) + text[place:]

    def without(self, at: int) -> str:
        text, ((start, end), spans) = self.text, self._spans()
        if len(spans) == 1:
            return text[:start] + "[]" + text[end:]
        start, end = (spans[at - 1][1], spans[at][1]) if at else (spans[0][0], spans[1][0])
        return text[:start] + text[end:]

    def _dumped(self, value: object, depth: int) -> str:
        if not self._newline:
            return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        text = json.dumps(value, ensure_ascii=False, indent=self._indent)
        return text.replace("\n", self._newline + self._indent * depth)

    def _spans(self) -> tuple[Span, list[Span]]:
        """Where the list of cells is, and each cell."""
        cells = self._members(self.text.index("{"))["cells"]
        return cells, self._values(cells[0])

    def _members(self, start: int) -> dict[str, Span]:
        spans = self._values(start)
        return {
            json.loads(self.text[a:b]): span for (a, b), span in zip(spans[::2], spans[1::2], strict=True)
        }

    def _values(self, start: int) -> list[Span]:
        """The items of the list that starts there, or the keys and values of the object."""
        spans, end = [], start + 1
        while (gap := _GAP.match(self.text, end)) and self.text[gap.end()] not in "]}":
            end = _DECODER.raw_decode(self.text, gap.end())[1]
            spans.append((gap.end(), end))
        return spans


def _content(kind: str, source: str) -> Json:
    output: Json = {"execution_count": None, "outputs": []} if kind == "code" else {}
    return {"cell_type": kind, "source": source.splitlines(keepends=True), **output}


def notebook_in(path: Path, text: str | None) -> Notebook | None:
    try:
        return Notebook(text) if text and is_notebook(path) else None
    except NotANotebook:
        return None


def replace_in_cells(notebook: Notebook, old: str, new: str, everywhere: bool) -> tuple[str, str]:
    """An `Edit`, and a note on it. The model knows the cells from `Read`, and the JSON only from `Grep`."""
    sources = [joined(cell["source"]) for cell in notebook.cells]
    found = [at for at, source in enumerate(sources) if old and flatten(old) in flatten(source)]
    if not found:
        try:
            return replace(notebook.text, old, new, everywhere), " It matched the JSON, not a cell's source."
        except NotFound:
            raise UserError(
                "old_string is in no cell. Read the notebook again, or use NotebookEdit."
            ) from None
    ids = ", ".join(notebook.ids[at] for at in found[:IDS_LISTED]) + ", …" * (len(found) > IDS_LISTED)
    if len(found) > 1 and not everywhere:
        raise UserError(f"old_string is in the cells {ids}. Include more of one, or set replace_all.")
    had_output = any(notebook.cells[at].get("outputs") for at in found)
    text = notebook.with_sources({at: replace(sources[at], old, new, everywhere) for at in found})
    return text, f" Changed cells: {ids}.{' Their output was cleared.' * had_output}"


def refuse_broken(path: Path, old: str | None, new: str) -> None:
    """One that is broken already, as by a merge conflict, may be repaired in several steps."""
    if is_notebook(path) and (not old or notebook_in(path, old)):
        try:
            Notebook(new)
        except NotANotebook as error:
            raise UserError(
                f"{path.name} was not changed. The result would not be a notebook: {error}. "
                "To change a cell, use NotebookEdit."
            ) from None

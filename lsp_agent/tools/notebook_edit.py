"""The NotebookEdit tool."""

import secrets
from dataclasses import replace
from pathlib import Path

from lsp_agent.log.seen import Spans, version
from lsp_agent.permissions.call import Call
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import absolute_path, real
from lsp_agent.system.json import Json
from lsp_agent.system.languages import is_notebook
from lsp_agent.system.text import digest
from lsp_agent.tools.base import Action, Outcome, Scope, Tool, describe
from lsp_agent.tools.facts import held
from lsp_agent.tools.notebook import NotANotebook, Notebook
from lsp_agent.tools.paths import missing, name_of, path_argument
from lsp_agent.tools.proposal import Proposal

_FOR_EDIT_HOOKS = {"file_path": "notebook_path", "new_string": "new_source"}


class NotebookEdit(Tool):
    name = "NotebookEdit"
    kind = "edit"
    label = "Edit"
    subject = "notebook_path"
    only_reports = True
    aliases = {"notebook_path": ("path",), "new_source": ("source",)}
    description = describe(__file__)
    schema = {
        "type": "object",
        "properties": {
            "notebook_path": {},
            "cell_id": {},
            "new_source": {},
            "cell_type": {},
            "edit_mode": {},
        },
    }
    unlisted = {
        "notebook_path": {"type": "string"},
        "cell_id": {"type": "string"},
        "new_source": {"type": "string"},
        "cell_type": {"enum": ["code", "markdown", "raw"]},
        "edit_mode": {"enum": ["replace", "insert", "delete"]},
    }

    def normalized(self, arguments: Json) -> Json:
        if "notebook_path" not in arguments:
            raise UserError("NotebookEdit needs notebook_path.")
        return arguments

    def hook_input(self, arguments: Json, root: Path) -> tuple[str, Json]:
        """The hooks for `Edit` run too, so they find the names that they know."""
        if isinstance(path := arguments.get("notebook_path"), str):
            arguments = arguments | {"notebook_path": str(absolute_path(path, root))}
        return self.name, arguments | {key: arguments.get(own, "") for key, own in _FOR_EDIT_HOOKS.items()}

    def with_hook_input(self, arguments: Json, update: Json) -> Json:
        own = {key: value for key, value in update.items() if key not in _FOR_EDIT_HOOKS}
        for key, name in _FOR_EDIT_HOOKS.items():
            values = {update[each] for each in (key, name) if isinstance(update.get(each), str)}
            if len(changed := values - {arguments.get(name, "")}) > 1:
                raise UserError(f"A PreToolUse hook gave different values for {key} and {name}.")
            if changed:
                own[name] = changed.pop()
        return arguments | own

    def hook_response(self, arguments: Json, outcome: Outcome) -> Json:
        return dict(super().hook_response({"file_path": arguments["notebook_path"]}, outcome))

    async def prepare(self, arguments: Json, scope: Scope) -> Action:
        path = path_argument(arguments["notebook_path"], scope)
        name, mode = name_of(path, scope), arguments.get("edit_mode", "replace")
        cell_id, kind, new_id = arguments.get("cell_id"), arguments.get("cell_type"), secrets.token_hex(4)
        if not is_notebook(path):
            raise UserError(f"{name} is not a notebook (.ipynb). Use Edit.")
        if mode != "insert" and not cell_id:
            raise UserError(f"To {mode} a cell, give its cell_id. To add one, use edit_mode=insert.")
        if mode != "delete" and "new_source" not in arguments:
            raise UserError(f"To {mode} a cell, give new_source.")
        note = ""
        renumbered: Spans = ()

        def transform(text: str | None) -> str:
            nonlocal note, renumbered
            if text is None:
                raise missing(path, scope)
            # A cell is replaced whole, so what the user has typed into it since would be lost.
            if scope.seen.get(real(path)) != digest(text):
                raise held(f"You have not read {name} as it is now. Read it first.")
            try:
                notebook = Notebook(text)
            except NotANotebook as error:
                raise UserError(f"{name} cannot be edited as a notebook: {error}. Use Edit.") from None
            at = notebook.index(cell_id) if cell_id else -1
            unread = scope.unread.get(real(path), ())
            if (mode != "insert" or not notebook.has_ids) and any(a <= at + 1 <= b for a, b in unread):
                raise held(f"You have not read the cell that is now {cell_id}. Read it first.")
            if mode == "replace":
                new = notebook.with_sources({at: arguments["new_source"]}, kind)
                note = " The cell's output was cleared." * bool(
                    new != text and notebook.cells[at].get("outputs")
                )
                return new
            if mode == "delete":
                new, note = notebook.without(at), ""
            else:
                new = notebook.with_new_cell(at + 1, arguments["new_source"], kind or "code", new_id)
                note = f" The new cell's id is {Notebook(new).ids[at + 1]}."
            if not notebook.has_ids and at + 1 < len(notebook.cells):
                note += f" The later cells' ids went {'down' if mode == 'delete' else 'up'} by one."
                # The reply's next call was written for the old ids, and would hit another cell.
                count = len(Notebook(new).cells)
                first = at + (1 if mode == "delete" else 3)
                renumbered = [*((a, min(b, first - 1)) for a, b in unread if a <= at), (first, count)]
                note += " Read them again before you change them."
            return new

        proposal = Proposal(scope, {path: transform})

        async def run(amended: str | None) -> Outcome:
            outcome = await proposal.run(amended)
            summary, end, rest = outcome.text.partition("\n")
            seen = outcome.seen
            if renumbered:
                seen = {each: version(known.split()[0], renumbered) for each, known in seen.items()}
            return replace(outcome, text=summary + note + end + rest, seen=seen)

        return Action(f"Edit {name}", Call(self.name, writes=(path,)), run, proposal.preview)
